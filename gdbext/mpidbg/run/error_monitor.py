"""Looks for errors in a job that runs on, as often as it can afford.

The supervisor shares a CPU with a rank, and slowing one rank slows them all. So there are three
steps: a sample of a few counters of each rank, a comparison of the ranks that looks up no source
line, and a full reading only once there is something to say.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from ..analysis import analyse
from ..cluster.changes import ChangeCounts
from ..cluster.cluster import Cluster
from ..cluster.node import Node, cpu_seconds
from ..model import Finding, Job, kinds
from ..model.arguments import FortranCall, GivenOutput
from ..model.observations import GivenBuffer, UncaughtException
from ..snapshot.reading import finish_job
from .hang_detector import HangDetector
from .notes import blind_spots_of

_log = logging.getLogger(__name__)

# Shares of one core: for comparisons that nothing prompts, for those that news prompts, and for
# looking up variables. The last two begin with some seconds in hand.
_ROUTINE_SHARE = 0.002
_NEWS_SECONDS, _NEWS_SHARE = 0.5, 0.002
_NEW_LINE_CREDIT = 1.0  # in seconds more: a program has only so many lines, but tags without end
_VARIABLES_SECONDS, _VARIABLES_SHARE = 0.3, 0.001
_VARIABLES_DELAY = 15.0  # seconds, so that a short job has its other buffers looked up only once
_SECONDS_PER_RANK, _SECONDS_PER_RECORD = 1e-3, 1e-5  # a guess, until a comparison has been timed
_SHORTEST_ROUTINE = 1.0
_SETTLING_SECONDS = 0.5
_PAUSES_PER_READING = 4
_HANG_SECONDS = 1.0

Answer = TypeVar("Answer")


class _Budget:
    def __init__(self, seconds: float, share: float) -> None:
        self._seconds, self._share, self._began = seconds, share, time.monotonic()

    @property
    def left(self) -> float:
        return self._seconds + self._share * (time.monotonic() - self._began)

    def spend(self, seconds: float) -> None:
        self._seconds -= seconds


def _timed(action: Callable[[], Answer]) -> tuple[Answer, float]:
    before = cpu_seconds()
    return action(), cpu_seconds() - before


def _is_ending(job: Job) -> bool:
    return any(rank.died or rank.aborted or rank.observed(UncaughtException) for rank in job.ranks)


class ErrorMonitor:
    """Of one world."""

    def __init__(self, cluster: Cluster, world: str, hang_detector: HangDetector) -> None:
        self._cluster, self._world, self._hang_detector = cluster, world, hang_detector
        self._news = _Budget(_NEWS_SECONDS, _NEWS_SHARE)
        self._variables = _Budget(_VARIABLES_SECONDS, _VARIABLES_SHARE)
        self._counts = ChangeCounts()
        self._began = self._compared_at = time.monotonic()
        self._sites = 0  # at the latest comparison
        self._owed = 0  # comparisons, for the latest news
        self._cost = self._guess = 0.0  # of the latest comparison, and what we had guessed
        self._reported = 0  # of the shim's own findings, at the latest full reading
        self._next_reading = 0.0
        self._examined: set[object] = set()
        self._given: set[object] = set()
        self._buffer_errors = 0

    def _estimate(self) -> float:
        guess = _SECONDS_PER_RANK * self._counts.ranks + _SECONDS_PER_RECORD * self._counts.records
        return guess * (self._cost / self._guess if self._guess else 1)

    def _errors(self, job: Job) -> list[Finding]:
        """Those that hold whatever the ranks do next.

        How the job ends is told when it does, and HangDetector has hangs of all ranks.
        """
        errors = (f for f in job.findings if f.severity == "error" and f.kind not in kinds.ENDINGS)
        still = self._hang_detector.stillness()
        return [
            found
            for found in errors
            if found.kind not in kinds.CYCLES
            or (not job.deadlocked and min(still.get(r, 0) for r in found.ranks) >= _HANG_SECONDS)
        ]

    def _has_misfit(self, job: Job) -> bool:
        """Only DWARF says what type and size a variable has. Arrays are worth a look at once."""
        given = {
            (one.site.place, one.role, one.buffer.elements, one.later and one.later.elements): (
                one.buffer.elements > 1 and (one.role == "send" or one.home_name == "stack")
            )
            for rank in job.ranks
            for one in rank.all_observed(GivenBuffer)
            if one.buffer and one.site.where and one.site.where.owner == "user"
        }
        for rank in job.ranks:
            for output in rank.all_observed(GivenOutput):
                given[output.site.place, "recv", output.items, output.position] = False
            for call in rank.all_observed(FortranCall):
                given[call.site.place, "recv", 0, call.position] = False
        is_late = time.monotonic() - self._began > _VARIABLES_DELAY
        is_due = any(is_late or given[key] for key in given.keys() - self._given)
        if not is_due or self._variables.left <= 0:
            return False
        self._given.update(given)
        answers = self._cluster.ask(Node.count_buffer_errors, self._world)
        self._variables.spend(max(cost for _, cost in answers))
        before, self._buffer_errors = self._buffer_errors, sum(count for count, _ in answers)
        return self._buffer_errors > before

    def _screen(self) -> Job:
        job = self._cluster.read(self._world, lines=False)
        job.findings, _, job.coverage, job.deadlocked, _ = analyse(job)
        return job

    def _read(self, suspects: Collection[Finding] = ()) -> Job | None:
        has_hang = any(found.kind in kinds.CYCLES for found in suspects)
        if has_hang:
            self._cluster.observe(self._world)
        job, cost = _timed(lambda: finish_job(self._cluster.read(self._world)))
        self._reported = self._counts.findings
        self._next_reading = time.monotonic() + _PAUSES_PER_READING * cost
        quiet = {rank.rank for rank in job.ranks if rank.quiet and has_hang}
        errors = [
            f for f in self._errors(job) if f.kind not in kinds.CYCLES or quiet.issuperset(f.ranks)
        ]
        job.findings = errors + [found for found in job.findings if found.severity != "error"]
        # What a job in motion has hidden this time gets another try.
        shown = {found.kind for found in (*job.findings, *job.suppressed)}
        if kinds.VARIABLE_MISMATCH in shown:  # which takes the place of the overrun that it causes
            shown.add(kinds.BUFFER_OVERRUN)
        self._examined.update(f.identity for f in suspects if f.kind in shown)
        return None if _is_ending(job) else job

    def _compare(self, blind_spots: Collection[str]) -> Job | None:
        self._cost = self._guess = 0
        guess = self._estimate()
        self._sites = self._counts.sites
        job, cost = _timed(self._screen)
        self._cost, self._guess, self._compared_at = cost, guess, time.monotonic()
        suspects = [f for f in self._errors(job) if f.identity not in self._examined]
        _log.debug("compared the ranks in %.3f s: %d suspects", cost, len(suspects))
        unsaid = blind_spots_of(job).keys() - {*blind_spots, *self._examined}
        if _is_ending(job) or not (suspects or unsaid or self._has_misfit(job)):
            return None
        self._examined |= unsaid
        return self._read(suspects)

    def check(self, counts: ChangeCounts, blind_spots: Collection[str]) -> Job | None:
        """The job, if it may have a blind spot, or an error that holds whatever it does next."""
        now, before, self._counts = time.monotonic(), self._counts, counts
        if counts != before:
            self._owed = 2  # the second, for the other side of a message
        # One sample later, so that a finding names all the ranks that meet it together.
        if before.findings > self._reported and now >= self._next_reading:
            return self._read()
        estimate, since = self._estimate(), now - self._compared_at
        if counts.sites == before.sites != self._sites:
            may_afford = self._news.left + _NEW_LINE_CREDIT > estimate
        else:
            is_owed = self._owed and counts == before and since >= _SETTLING_SECONDS
            may_afford = bool(is_owed) and self._news.left > estimate * (3 - self._owed)
        if may_afford:
            self._owed = max(self._owed - 1, 0)
            job = self._compare(blind_spots)
            self._news.spend(self._cost)
            return job
        is_due = since >= max(_SHORTEST_ROUTINE, estimate / _ROUTINE_SHARE)
        return self._compare(blind_spots) if is_due else None
