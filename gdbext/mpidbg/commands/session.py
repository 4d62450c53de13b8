"""The job that this gdb is attached to."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import gdb

from ..errors import MpidbgError, UsageError
from ..model import Job, Observation
from ..rankset import select_ranks
from ..read.activity import Evidence
from ..read.discovery import LiveJob, RankProcess, find_job
from ..read.rank import RankReader
from ..read.symbols import Symbols
from ..snapshot import read_job
from .inferiors import inferior_of, keeping_selection
from .stacks import stacks_of


class Session:
    def __init__(self, live: LiveJob) -> None:
        self.live = live
        self.symbols = Symbols()
        self.observations: list[tuple[int, Observation]] = []  # gdb's own, by rank
        self.evidence: dict[int, Evidence] = {}  # from just before we stopped the ranks
        self._readers: dict[int, RankReader] = {}

    def chosen(self, options: Mapping[str, str]) -> list[RankProcess]:
        """The ranks of the option -r, or all."""
        numbers = set(select_ranks(options.get("-r", "all"), (r.rank for r in self.live.ranks)))
        return [rank for rank in self.live.ranks if rank.rank in numbers]

    def selected(self) -> RankProcess | None:
        pid = gdb.selected_inferior().pid
        return next((rank for rank in self.live.ranks if rank.pid == pid), None)

    def one(self, ranks: str | None) -> RankProcess:
        """The one rank that `ranks` names, or else the current one."""
        chosen = self.chosen({"-r": ranks}) if ranks else list(filter(None, [self.selected()]))
        if len(chosen) != 1:
            raise UsageError("this needs one rank: choose it with `mpi rank N`")
        return chosen[0]

    def read(self, ranks: list[RankProcess], with_stacks: bool = False) -> Job:
        stacks = {}
        if with_stacks:
            with keeping_selection():
                inferiors = filter(None, (inferior_of(rank.pid) for rank in ranks))
                stacks = {inferior.pid: stacks_of(inferior) for inferior in inferiors}
        job = read_job(
            dataclasses.replace(self.live, ranks=ranks), self.symbols, stacks, self.evidence
        )
        for rank in job.ranks:
            rank.observations += [seen for number, seen in self.observations if number == rank.rank]
        return job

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
        return begin(find_job(gdb.selected_inferior().pid))
    raise UsageError("no MPI job is attached: use `mpi attach [PID]`")


def _on_motion(_: object) -> None:
    if _current:
        _current.forget_readers()


gdb.events.cont.connect(_on_motion)
gdb.events.stop.connect(_on_motion)
