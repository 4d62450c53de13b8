"""Decides when a running job is worth a closer look, and takes it."""

from __future__ import annotations

import time

from ..model import Job
from ..read.activity import Progress
from ..snapshot import finish_job
from .fleet import Fleet
from .node import Beat, Stacks

# A rank that stands outside MPI may hang in a crash, and one that is gone is the launcher's affair.
_PATIENCE = 3.0
# A job of long collectives stands still all the time. Past this much CPU, it gets patience too.
_ALLOWED_SECONDS, _ALLOWED_SHARE = 1.0, 0.01
_LONGEST_BACKOFF = 30.0
_MOST_STALL_NOTES = 5


class Vigil:
    def __init__(self, fleet: Fleet, world: str) -> None:
        self._fleet, self._world = fleet, world
        self._progress: dict[int, Progress | None] = {}
        self._living: set[int] = set()
        self._began = self._moved = time.monotonic()
        self._spent = 0.0
        self._quiet = 0.0
        self._waiting_since: dict[int, float] = {}
        self._next_look = 0.0  # in seconds of quiet
        self._proof: Job | None = None
        self._stall_told = 0.0
        self._stall_notes = 0

    @property
    def is_still(self) -> bool:
        """All are inside MPI, where they have been since the look before the last."""
        return self._quiet > 0 and all(one and one.inside for one in self._progress.values())

    def _poll(self, beat: Beat) -> float:
        """Seconds since any rank moved."""
        now = time.monotonic()
        before, self._living = self._living, {pulse.rank for pulse in beat.ranks if pulse.alive}
        if before != self._living and not self._proof:  # the launcher may be ending them all
            self._moved, self._next_look = now, 0
        for pulse in beat.ranks:
            if pulse.rank not in self._progress or pulse.progress != self._progress[pulse.rank]:
                self._moved, self._next_look, self._proof = now, 0, None
                if not pulse.only_polls:  # a loop over several tests makes new calls all the time
                    self._waiting_since.pop(pulse.rank, None)
            if pulse.progress and (pulse.progress.inside or pulse.progress.polling):
                self._waiting_since.setdefault(pulse.rank, now)
            self._progress[pulse.rank] = pulse.progress
        self._quiet = now - self._moved
        return self._quiet

    def deadlock(self, beat: Beat) -> Job | None:
        """To be called at each poll."""
        quiet = self._poll(beat)
        if self._proof or quiet <= self._next_look:
            return self._proof
        allowed = _ALLOWED_SECONDS + _ALLOWED_SHARE * (time.monotonic() - self._began)
        is_urgent = self._spent < allowed and all(p.alive and p.is_inside for p in beat.ranks)
        if quiet < _PATIENCE and not is_urgent:
            return None
        self._next_look = quiet + min(max(quiet, 0.5), _LONGEST_BACKOFF)
        before = time.process_time()
        self._proof = self._prove(quiet)
        self._spent += time.process_time() - before
        return self._proof

    def _prove(self, quiet: float) -> Job | None:
        if not self._fleet.observe(self._world, quiet, then="none")[1]:
            return None
        job = self._fleet.read(self._world)
        # Only the ranks' own evidence makes a proof, whatever the tallies say.
        is_quiet = all(r.quiet if r.alive else r.rank not in self._living for r in job.ranks)
        return job if is_quiet and finish_job(job).deadlocked else None

    def _waited(self) -> float:
        return time.monotonic() - min(self._waiting_since.values(), default=time.monotonic())

    def stall(self, after: float) -> Job | None:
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
        return self.last_look("outside")

    def last_look(self, stacks: Stacks, interrupted: bool = False, is_ending: bool = False) -> Job:
        """With a `stall` note, if ranks are waiting and no deadlock is proven."""
        if not interrupted:
            self._fleet.observe(self._world)
        job = self._fleet.read(self._world, stacks)
        job.interrupted, job.is_ending = interrupted, is_ending
        if interrupted and not job.consistent:
            job.stalled_for = None
        elif not interrupted or self._waited() >= 1:
            job.stalled_for = self._waited()
        return finish_job(job)
