"""What is cheap to know of a job's ranks, and is asked for many times a second."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import DamagedError
from ..model.contract import CONSTANTS, names_of
from ..read import procfs
from ..read.processes.activity import Progress, is_wedged, only_polls, progress_of
from ..read.processes.discovery import RankProcess

TERMINATION_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_ABORTS = {CONSTANTS["OBSERVED_ABORT"], CONSTANTS["OBSERVED_FATAL_ERROR"]}


class RankStatus(NamedTuple):
    rank: int
    pid: int
    alive: bool
    progress: Progress | None
    only_polls: bool
    held: bool  # at a guilty instruction
    crashing: bool  # it waits to be looked at
    wedged: bool  # it was let go after its crash, and will never die
    waiting: str  # for a debugger: before "main", in "init", or "none"
    size: int  # of its world, once that is known
    stopped: bool  # by a signal or a debugger
    ending: int  # the signal that has ended it, if it could tell and had not aborted the job
    is_killed: bool  # it is gone without a word, as after SIGKILL

    @property
    def is_inside(self) -> bool:
        return bool(self.progress and self.progress.inside)


class JobStatus(NamedTuple):
    """The ranks of one MPI_COMM_WORLD."""

    ranks: list[RankStatus]
    is_damaged: bool = False

    @property
    def is_over(self) -> bool:
        return not any(rank.alive for rank in self.ranks)

    @property
    def is_running(self) -> bool:
        """All are through MPI_Init, and none waits for us."""
        return all(
            rank.alive
            and rank.progress
            and rank.progress.phase == CONSTANTS["PHASE_RUNNING"]
            and not (rank.held or rank.crashing or rank.wedged)
            and rank.waiting == "none"
            for rank in self.ranks
        )

    @property
    def is_starting(self) -> bool:
        return any(
            r.progress and r.progress.phase == CONSTANTS["PHASE_STARTING"] for r in self.ranks
        )

    @property
    def was_signalled(self) -> bool:
        """All were ended from outside, and so none for another's failure."""
        return bool(self.ranks) and all(rank.ending in TERMINATION_SIGNALS for rank in self.ranks)

    @property
    def is_finalized(self) -> bool:
        phases = {rank.progress and rank.progress.phase for rank in self.ranks}
        return phases == {CONSTANTS["PHASE_FINALIZED"]}


def has_aborted(process: RankProcess) -> bool:
    with contextlib.suppress(DamagedError, OSError):
        records = process.state.records("observations") if process.state else ()
        return any(raw.kind in _ABORTS for _, raw in records)
    return False


def status_of(process: RankProcess) -> RankStatus:
    found = procfs.process(process.pid)
    alive = bool(process.core or (found and found.start_time == process.start_time))
    progress = progress_of(process.state)
    header = process.state.header if process.state and progress else None
    is_held = bool(progress and process.state and process.state.watch.held)
    ending = header.ending if header else 0
    if ending in TERMINATION_SIGNALS and has_aborted(process):
        ending = 0  # the launcher's answer has come before it could exit
    return RankStatus(
        process.rank,
        process.pid,
        alive,
        progress,
        bool(progress and progress.polling and only_polls(process.state)),
        alive and (is_held or any(overrun.raw.is_held for overrun in process.overruns)),
        alive and process.is_crashing,
        bool(alive and process.fault and not process.is_crashing and is_wedged(process)),
        names_of("start").get(header.waiting, "none") if header and alive else "none",
        header.size if header else 0,
        bool(found and found.state in "Tt"),
        ending,
        bool(header and not (alive or header.ending or header.exited or header.failed_at)),
    )


def with_shared_ending(ranks: Sequence[RankStatus], times: Mapping[int, float]) -> list[RankStatus]:
    """Once a signal has ended one rank of a node, Hydra kills the others before theirs can."""
    first = min((r for r in ranks if r.pid in times), key=lambda r: times[r.pid], default=None)
    if not first or first.ending not in TERMINATION_SIGNALS:
        return list(ranks)
    return [r._replace(ending=first.ending) if r.is_killed and r.pid in times else r for r in ranks]
