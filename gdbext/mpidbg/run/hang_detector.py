"""Notices that a job's ranks have stopped making progress, and tries to prove a deadlock."""

from __future__ import annotations

import logging
import time
from dataclasses import replace

from ..analysis.coverage.limits import line_notes
from ..analysis.hangs.cut_short import cut_short_note, positions, stall_of
from ..analysis.memory.starvation import starves_for_good
from ..analysis.threads.levels import hangs_of_threads
from ..cluster.cluster import Cluster
from ..cluster.status import JobStatus
from ..model import Finding, Job, Rank, kinds
from ..read.processes.activity import Progress
from ..snapshot.reading import finish_job

_log = logging.getLogger(__name__)

# How long to wait unless all ranks are alive and inside MPI. One outside may be crashing, and the
# launcher is usually about to end a job that has lost a rank.
_PATIENCE = 3.0
# A job of long collectives seems still all the time. Once proofs have cost this much, we wait too.
_ALLOWED_SECONDS, _ALLOWED_SHARE = 1.0, 0.01
_PROOF_SECONDS = 1.0
_LONGEST_BACKOFF = 30.0
_MOST_STALL_NOTES = 5


def _replace_stall(job: Job, note: Finding) -> None:
    job.findings = [*(found for found in job.findings if found.kind != kinds.STALL), note]


def _may_break_level(rank: Rank) -> bool:
    """A thread that must not call MPI may yet do so, which would then be the finding."""
    return rank.alive and bool(rank.quiet) and rank.free_threads and not rank.calls_from_threads


class HangDetector:
    def __init__(self, cluster: Cluster, world: str) -> None:
        self._cluster, self._world = cluster, world
        self._progress: dict[int, Progress | None] = {}
        self._living: set[int] = set()
        self._began = self._moved = time.monotonic()
        self._spent = 0.0
        self._quiet = 0.0
        self._waiting_since: dict[int, float] = {}
        self._moved_at: dict[int, float] = {}
        self._next_attempt = 0.0  # in seconds of quiet
        self._proof: Job | None = None
        self._stall_told = 0.0
        self._stall_notes = 0

    @property
    def is_still(self) -> bool:
        """All are inside MPI, where they have been since the poll before the last."""
        return self._quiet > 0 and all(one and one.inside for one in self._progress.values())

    @property
    def may_soon_prove(self) -> bool:
        """All are inside MPI, and have not been for long."""
        return self.is_still and self._quiet < _PROOF_SECONDS

    def stillness(self) -> dict[int, float]:
        """For how many seconds, at least, each rank had not moved at the latest poll."""
        return {rank: self._moved + self._quiet - at for rank, at in self._moved_at.items()}

    def begin_again(self) -> None:
        """Time in which the job was stopped is no evidence of anything."""
        self._moved, self._quiet, self._next_attempt = time.monotonic(), 0, 0
        self._waiting_since.clear()
        self._moved_at = dict.fromkeys(self._moved_at, self._moved)

    def poll(self, status: JobStatus) -> float:
        """Seconds since any rank moved."""
        living = [process for process in status.ranks if process.alive]
        if living and all(process.stopped for process in living):
            self.begin_again()
        now = time.monotonic()
        if any(process.stopped for process in living):
            self._moved, self._next_attempt = now, 0
        before, self._living = self._living, {process.rank for process in living}
        if before != self._living and not self._proof:  # the launcher may be ending them all
            self._moved, self._next_attempt = now, 0
        for process in status.ranks:
            if (
                process.rank not in self._progress
                or process.progress != self._progress[process.rank]
            ):
                self._moved, self._next_attempt, self._proof = now, 0, None
                self._moved_at[process.rank] = now
                if not process.only_polls:  # a loop over several tests makes new calls all the time
                    self._waiting_since.pop(process.rank, None)
            if process.progress and (process.progress.inside or process.progress.polling):
                self._waiting_since.setdefault(process.rank, now)
            self._progress[process.rank] = process.progress
        self._quiet = now - self._moved
        return self._quiet

    def deadlock(self, status: JobStatus) -> Job | None:
        """To be called at each poll."""
        quiet = self.poll(status)
        if self._proof or quiet <= self._next_attempt:
            return self._proof
        allowed = _ALLOWED_SECONDS + _ALLOWED_SHARE * (time.monotonic() - self._began)
        is_urgent = self._spent < allowed and all(p.alive and p.is_inside for p in status.ranks)
        # All stand still in MPI_Init for a while.
        if quiet < _PATIENCE and (status.is_starting or not is_urgent):
            return None
        self._next_attempt = quiet + min(max(quiet, 0.5), _LONGEST_BACKOFF)
        before = time.process_time()
        self._proof = self._prove(quiet)
        if self._proof and quiet < _PATIENCE and any(map(_may_break_level, self._proof.ranks)):
            self._proof, self._next_attempt = None, _PATIENCE
        self._spent += time.process_time() - before
        _log.debug("no progress for %.1f s; deadlock proven: %s", quiet, bool(self._proof))
        return self._proof

    def _prove(self, quiet: float) -> Job | None:
        if not self._cluster.observe(self._world, quiet, then="none")[1]:
            return None
        job = self._cluster.read(self._world)
        # Only the ranks' own evidence makes a proof, whatever the counters say.
        is_quiet = all(r.quiet if r.alive else r.rank not in self._living for r in job.ranks)
        is_over = is_quiet and (
            finish_job(job).deadlocked or starves_for_good(job) or hangs_of_threads(job)
        )
        return job if is_over else None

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
        self._cluster.observe(self._world)
        job = self._cluster.read(self._world, "outside")
        job.stalled_for = self._waited()
        return finish_job(job)

    def final_snapshot(self, occasion: str, is_signalled: bool) -> Job:
        """With a note on where the ranks stand. After a signal it is quick, and stops no rank."""
        has_waited = self._waited() >= 1
        if not is_signalled and any(one and one.inside for one in self._progress.values()):
            self._cluster.observe(self._world)
        job = self._cluster.read(self._world, "none" if is_signalled else "outside")
        job.interrupted, job.is_ending = is_signalled, not is_signalled
        if has_waited and (job.consistent or not is_signalled):
            job.stalled_for = self._waited()
        finish_job(job)
        if note := cut_short_note(job, occasion, self.stillness()):
            _replace_stall(job, note)
            job.notes += line_notes((where.site for where in note.locations), job.line_problems)
        return job

    def add_stacks(self, job: Job, status: JobStatus) -> None:
        """Adds to a final snapshot the stacks of the ranks that have made no MPI call since."""
        outside = (process for process in status.ranks if process.alive and not process.is_inside)
        numbers = {p.rank for p in outside if p.progress == self._progress.get(p.rank)}
        note = stall_of(job)
        if not note or not numbers:
            return
        closer = {rank.rank: rank for rank in self._cluster.read(self._world, "outside").ranks}
        ranks = [rank for rank in job.ranks if rank.rank in numbers & closer.keys()]
        for rank in ranks:
            rank.threads = closer[rank.rank].threads
        more = positions([rank for rank in ranks if rank.stack.stack], {})
        _replace_stall(job, replace(note, locations=note.locations + more))
