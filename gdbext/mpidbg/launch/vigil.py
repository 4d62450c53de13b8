"""Decides when a running job is worth a closer look, and takes it."""

from __future__ import annotations

import dataclasses
import time

from ..model import Job
from ..read.activity import Progress, observe, only_polls, progress_of
from ..read.discovery import LiveJob
from ..read.symbols import Symbols
from ..snapshot import finish_job, read_job
from .debugger import stopped_with_stacks

# A rank that stands outside MPI may hang in a crash, and one that is gone is the launcher's affair.
_PATIENCE_WITH_OTHERS = 3.0
_LONGEST_BACKOFF = 30.0
_MOST_STACKS = 16
_MOST_STALL_NOTES = 5


class Vigil:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._progress: dict[int, Progress | None] = {}
        self._since: dict[int, float] = {}  # when each rank last moved
        self._waiting_since: dict[int, float] = {}
        self._next_look = 0.0  # in seconds of quiet
        self._proof: Job | None = None
        self._stall_told = 0.0
        self._stall_notes = 0

    def _poll(self, live: LiveJob) -> float:
        """Seconds since any rank moved."""
        now = time.monotonic()
        for rank in live.ranks:
            progress = progress_of(rank.state)
            if rank.pid not in self._since or progress != self._progress[rank.pid]:
                self._since[rank.pid] = now
                self._next_look, self._proof = 0, None
                # A loop over several tests makes new calls, and still no progress.
                if not (progress and progress.polling and only_polls(rank.state)):
                    self._waiting_since.pop(rank.pid, None)
            if progress and (progress.inside or progress.polling):
                self._waiting_since.setdefault(rank.pid, now)
            self._progress[rank.pid] = progress
        return now - max(self._since.values())

    def deadlock(self, live: LiveJob) -> Job | None:
        """To be called at each poll."""
        quiet = self._poll(live)
        if self._proof or quiet <= self._next_look:
            return self._proof
        all_inside = all(progress and progress.inside for progress in self._progress.values())
        if quiet < _PATIENCE_WITH_OTHERS and not (all_inside and live.living == live.ranks):
            return None
        self._next_look = quiet + min(max(quiet, 0.5), _LONGEST_BACKOFF)
        evidence = observe(live.ranks, quiet)
        living = live.living
        seen = [evidence.get(rank.pid) for rank in living]
        if all(one and one.progress and (one.progress.inside or one.crashed) for one in seen):
            job = read_job(live, self._symbols, evidence=evidence)
            # Only the ranks' own evidence makes a proof, whatever the tallies say.
            if all(rank.quiet for rank in job.ranks if rank.alive):
                self._proof = job if finish_job(job, self._symbols).deadlocked else None
        return self._proof

    def _waited(self) -> float:
        return time.monotonic() - min(self._waiting_since.values(), default=time.monotonic())

    def stall(self, live: LiveJob, after: float) -> Job | None:
        """Once for each stretch in which a rank waits that long, and only for the first few."""
        began = min(self._waiting_since.values(), default=0)
        if (
            self._waited() < after
            or began == self._stall_told
            or self._stall_notes >= _MOST_STALL_NOTES
        ):
            return None
        self._stall_told = began
        self._stall_notes += 1
        return self.last_look(live, with_stacks=True)

    def last_look(self, live: LiveJob, with_stacks: bool, interrupted: bool = False) -> Job:
        """With a `stall` note, if ranks are waiting and no deadlock is proven."""
        evidence = {} if interrupted else observe(live.ranks)
        outside = [r for r in live.living if not getattr(self._progress.get(r.pid), "inside", ())]
        if with_stacks and outside:
            few = dataclasses.replace(live, ranks=outside[:_MOST_STACKS])
            with stopped_with_stacks(few) as (stacks, _):
                job = read_job(live, self._symbols, stacks, evidence)
        else:
            job = read_job(live, self._symbols, evidence=evidence)
        job.interrupted = interrupted
        if interrupted and not job.consistent:
            job.stalled_for = None
        elif not interrupted or self._waited() >= 1:
            job.stalled_for = self._waited()
        return finish_job(job, self._symbols)
