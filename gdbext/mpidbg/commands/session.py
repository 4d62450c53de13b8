"""The job that this gdb is attached to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import gdb

from ..cluster.cluster import Cluster
from ..cluster.gdb_stub import rank_of_stand_in
from ..cluster.node import Node, Stacks
from ..cluster.status import RankStatus
from ..cluster.targets import find_cluster
from ..errors import MpidbgError, UsageError
from ..model import Job, Observation
from ..rankset import name_ranks, select_ranks
from ..read.processes.discovery import LiveJob, RankProcess, find_job
from ..read.rank import RankReader
from ..snapshot.gdb_interface import Target, target_of
from ..snapshot.reading import finish_job
from ..wire import MethodCall, decode
from .ranks.inferiors import adopt_core, inferior_for
from .service import ThisGdb, module_of, sealed

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")
T = TypeVar("T")


class Session:
    """This gdb has the ranks of its own node. Each other node has a hidden gdb of its own."""

    def __init__(self, cluster: Cluster, world: str) -> None:
        self.cluster, self.world = cluster, world
        cluster.local.debugger = ThisGdb()
        self.live = cluster.local.jobs.get(world) or LiveJob([])
        self.symbols = cluster.local.symbols
        self.observations: list[tuple[int, Observation]] = []  # gdb's own, by rank
        self.only: int | None = None  # the one rank that this gdb has, as in a tmux pane
        self._readers: dict[int, RankReader] = {}

    def statuses(self) -> list[RankStatus]:
        status = self.cluster.statuses().get(self.world)
        return status.ranks if status else []

    def ranks_of_job(self, ranks: str | None = None) -> list[int]:
        """The ranks that a text such as "0-3,7" names, or else all."""
        return select_ranks(ranks or "all", {process.rank for process in self.statuses()})

    def rank_numbers(self, ranks: str | None = None) -> list[int]:
        """Those of `ranks_of_job` that gdb can act on, which in a pane is at most its own."""
        numbers = self.ranks_of_job(ranks)
        if self.only is not None and self.only not in numbers:
            raise UsageError(f"this gdb has only rank {self.only}, and not {name_ranks(numbers)}")
        return numbers if self.only is None else [self.only]

    def selected(self) -> RankProcess | None:
        inferior = gdb.selected_inferior()
        pid = inferior.pid
        for rank in self.live.ranks:
            if rank.pid == pid and (not rank.core or inferior_for(target_of(rank)) == inferior):
                return rank
        return None

    def selected_rank(self) -> int | None:
        """On this node or on another."""
        process = self.selected()
        return process.rank if process else rank_of_stand_in(gdb.selected_inferior().pid)

    def chosen_rank(self, ranks: str | None) -> int:
        """The one rank that `ranks` names, or else the selected one."""
        selected = self.selected_rank()
        chosen = self.ranks_of_job(ranks) if ranks else [] if selected is None else [selected]
        if len(chosen) != 1:
            raise UsageError("this needs one rank: choose it with `mpi rank N`")
        return chosen[0]

    def ask(
        self,
        function: Callable[Concatenate[Sequence[Target], P], T],
        ranks: Sequence[int],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> list[T]:
        """Calls a function of this package in every gdb, with those of the ranks that it has."""
        call = MethodCall.of(function, *arguments, **keywords)
        if not self.cluster.remotes.links:
            return self.cluster.local.run_in_gdb(self.world, ranks, module_of(function), call)
        nodes = self.cluster.ask(Node.run_in_gdb, self.world, ranks, *sealed(function, call))
        if self.cluster.errors:
            raise MpidbgError(self.cluster.errors[0])
        return [decode(answer) for answers in nodes for answer in answers]

    def ask_by_rank(
        self,
        function: Callable[Concatenate[Sequence[Target], P], Mapping[int, T]],
        ranks: Sequence[int],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> dict[int, T]:
        answers = self.ask(function, ranks, *arguments, **keywords)
        return {rank: answer for some in answers for rank, answer in some.items()}

    def read(self, with_stacks: bool = False, inside: bool = False, counters: bool = True) -> Job:
        statuses = self.statuses()
        needs_more = any(process.crashing or not process.progress for process in statuses)
        needs_stacks = with_stacks or needs_more or self.live.is_in_cores
        stacks: Stacks = "attached" if needs_stacks else "none"
        job = self.cluster.read(self.world, stacks, True, inside, counters=counters)
        for rank in job.ranks:
            rank.observations += [seen for number, seen in self.observations if number == rank.rank]
        return job

    def examine(self, with_stacks: bool = True, stalled_for: float | None = None) -> Job:
        """Reads the job and analyses it."""
        job = self.read(with_stacks, inside=True)
        job.stalled_for = stalled_for
        self.cluster.add_variables(self.world, finish_job(job))
        return job

    def reader(self, rank: RankProcess) -> RankReader:
        """Shared until the ranks run again, since a backtrace prints many handles."""
        if rank.state is None:
            raise MpidbgError(f"rank {rank.rank} has no recorded state: use `mpidbg run`")
        if rank.pid not in self._readers:
            self._readers[rank.pid] = RankReader(
                rank.state, self.symbols.resolved_site, counters=False
            )
        return self._readers[rank.pid]

    def forget_readers(self) -> None:
        self._readers.clear()


_current: Session | None = None


def begin(cluster: Cluster, world: str) -> Session:
    global _current
    if _current:
        _current.cluster.remotes.close()
    _current = Session(cluster, world)
    return _current


def current() -> Session | None:
    return _current


def required() -> Session:
    """The attached job, or else that of the rank or core that the user gave gdb by hand."""
    if _current:
        return _current
    if pid := gdb.selected_inferior().pid:
        return begin(*find_cluster([adopt_core() or str(pid)]))
    raise UsageError("no MPI job is attached: use `mpi attach [PID]`")


def job_named(words: Sequence[str]) -> Job | None:
    """For mpidbg.open(): this gdb's own job, which no other gdb could attach to."""
    if not words:
        return required().examine() if _current or gdb.selected_inferior().pid else None
    if _current and _current.live.living and not _current.live.is_in_cores and words[0].isdecimal():
        named = {rank.pid for rank in find_job(int(words[0])).ranks}
        if any(rank.pid in named for rank in _current.live.ranks):
            return _current.examine()
    return None


def _on_resume_or_stop(_: object) -> None:
    if _current:
        _current.forget_readers()


gdb.events.cont.connect(_on_resume_or_stop)
gdb.events.stop.connect(_on_resume_or_stop)
