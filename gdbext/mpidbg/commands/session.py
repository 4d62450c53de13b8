"""The job that this gdb is attached to."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gdb

from ..errors import MpidbgError, UsageError
from ..model import Job, Observation
from ..rankset import select_ranks
from ..read.activity import Evidence
from ..read.cores import job_of_cores
from ..read.discovery import LiveJob, RankProcess, find_job, jobs_in
from ..read.rank import RankReader
from ..read.symbols import Symbols
from ..snapshot import add_variables, finish_job, read_job, target_of
from .inferiors import adopt_core, evaluate, inferior_for, keeping_selection
from .stacks import look_at


class _Access(NamedTuple):
    process: RankProcess

    def evaluate(self, expression: str) -> Any:
        return evaluate(target_of(self.process), expression)

    def read(self, address: int, size: int) -> bytes:
        return self.process.space().read(address, size)


class Session:
    def __init__(self, live: LiveJob) -> None:
        self.live = live
        self.symbols = Symbols()
        self.observations: list[tuple[int, Observation]] = []  # gdb's own, by rank
        self.evidence: dict[int, Evidence] = {}  # from just before we stopped the ranks
        self._readers: dict[int, RankReader] = {}

    def refresh(self) -> None:
        """Ranks may have crashed since we attached."""
        for live in jobs_in(self.live.folder) if self.live.folder else ():
            fresh = {rank.pid: rank for rank in live.ranks}
            for rank in (rank for rank in self.live.ranks if rank.pid in fresh):
                rank.fault, rank.overruns = fresh[rank.pid].fault, fresh[rank.pid].overruns

    def chosen(self, options: Mapping[str, str]) -> list[RankProcess]:
        """The ranks of the option -r, or all."""
        numbers = set(select_ranks(options.get("-r", "all"), (r.rank for r in self.live.ranks)))
        return [rank for rank in self.live.ranks if rank.rank in numbers]

    def selected(self) -> RankProcess | None:
        inferior = gdb.selected_inferior()
        same = [rank for rank in self.live.ranks if rank.pid == inferior.pid]
        return next((r for r in same if not r.core or inferior_for(target_of(r)) == inferior), None)

    def one(self, ranks: str | None) -> RankProcess:
        """The one rank that `ranks` names, or else the current one."""
        chosen = self.chosen({"-r": ranks}) if ranks else list(filter(None, [self.selected()]))
        if len(chosen) != 1:
            raise UsageError("this needs one rank: choose it with `mpi rank N`")
        return chosen[0]

    def read(self, ranks: list[RankProcess], with_stacks: bool = False) -> Job:
        self.refresh()
        targets = {rank.rank: target_of(rank) for rank in ranks}
        with keeping_selection():
            wanted = (t for t in targets.values() if with_stacks or t.crash_place)
            looks = {target.rank: look for target in wanted if (look := look_at(target))}
        job = read_job(
            dataclasses.replace(self.live, ranks=ranks), self.symbols, looks, self.evidence
        )
        for rank, process in zip(job.ranks, ranks):
            rank.observations += [seen for number, seen in self.observations if number == rank.rank]
            rank.access = _Access(process)
        return job

    def examine(self, with_stacks: bool = True, stalled_for: float | None = None) -> Job:
        """All ranks, with findings."""
        job = self.read(self.live.ranks, with_stacks)
        job.stalled_for = stalled_for
        add_variables(job, self.symbols)
        return finish_job(job)

    def reader(self, rank: RankProcess) -> RankReader:
        """Shared until the ranks run again, since a backtrace prints many handles."""
        if rank.state is None:
            raise MpidbgError(f"rank {rank.rank} has no recorded state: use `mpidbg run`")
        if rank.pid not in self._readers:
            self._readers[rank.pid] = RankReader(rank.state, self.symbols)
        return self._readers[rank.pid]

    def forget_readers(self) -> None:
        self._readers.clear()


_current: Session | None = None


def begin(live: LiveJob) -> Session:
    global _current
    _current = Session(live)
    return _current


def current() -> Session | None:
    return _current


def required() -> Session:
    """A gdb that was attached to one rank by hand can show the whole job too."""
    if _current:
        return _current
    if gdb.selected_inferior().pid:
        core = adopt_core()
        return begin(job_of_cores([core]) if core else find_job(gdb.selected_inferior().pid))
    raise UsageError("no MPI job is attached: use `mpi attach [PID]`")


def job_named(words: Sequence[str]) -> Job | None:
    """For mpidbg.open(): this gdb's own job, which no other gdb could attach to."""
    if not words:
        return required().examine() if _current or gdb.selected_inferior().pid else None
    if _current and not _current.live.is_in_cores and words[0].isdecimal():
        named = {rank.pid for rank in find_job(int(words[0])).ranks}
        if any(rank.pid in named for rank in _current.live.ranks):
            return _current.examine()
    return None


def _on_motion(_: object) -> None:
    if _current:
        _current.forget_readers()


gdb.events.cont.connect(_on_motion)
gdb.events.stop.connect(_on_motion)
