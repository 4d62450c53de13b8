"""Watches a live job for a moment, for the evidence that a snapshot cannot give.

A rank that is descheduled inside an eager send looks blocked. So a rank counts as quiet only once
its state has stood still through several rounds, in each of which every thread that is inside MPI,
on every rank, has been seen to run or to sleep.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...errors import DamagedError
from ...model.calls import kind_of
from ...model.contract import CONSTANTS
from .. import procfs
from ..state.file import State
from .discovery import RankProcess
from .wakers import Wakers

_ROUNDS = 3
_SHORTEST_SECONDS = 0.3
_LONGEST_SECONDS = 3.0
_SAMPLE_SECONDS = 0.02
_ENOUGH_SWITCHES = 5

_FUTEX = {"x86_64": 202, "aarch64": 98}.get(os.uname().machine)
_FUTEX_WAITS, _FUTEX_PRIVATE, _FUTEX_COMMAND = (0, 9), 128, 127


class Progress(NamedTuple):
    """Equal at two moments only if the rank did nothing in MPI in between, but poll in vain."""

    phase: int
    calls: tuple[
        tuple[int, int, bool], ...
    ]  # each thread's id, count of calls, and if it is in one
    polling: bool
    revision: int | None = 0  # of its requests and counts; None while they are changing

    @property
    def inside(self) -> list[int]:
        return [tid for tid, _, is_inside in self.calls if is_inside]


class Evidence(NamedTuple):
    progress: Progress | None  # that it holds for
    quiet: float = 0
    free_threads: bool = True
    crashed: bool = False
    may_escape: bool = False


def progress_of(state: State | None) -> Progress | None:
    if state is None:
        return None
    try:
        state.refresh()
        names = state.text(state.header.call_names).split()
        calls, polling = [], False
        for _, tid, latest in state.latest_calls():
            is_poll = latest.call < len(names) and kind_of(names[latest.call]) == "poll"
            in_vain = is_poll and latest.state != CONSTANTS["CALL_RETURNED"]
            polling |= in_vain
            inside = latest.state == CONSTANTS["CALL_RUNNING"] and not is_poll
            calls.append((tid, latest.number, inside))
        return Progress(state.header.phase, tuple(calls), polling, state.revision())
    except (DamagedError, OSError):
        return None


def only_polls(state: State | None) -> bool:
    """Whether all that a thread's history holds are polls that found nothing."""
    with contextlib.suppress(DamagedError, OSError):
        for thread in range(1, state.used("threads")) if state else ():
            states = [call.state for call in state.history(thread)[:-1]] if state else []
            if states and set(states) == {CONSTANTS["CALL_EMPTY"]}:
                return True
    return False


def sleeps_for_good(pid: int, tid: int, threads: Iterable[int]) -> bool:
    """In a wait without a timeout that only another thread of the process can end."""
    call = procfs.system_call(pid, tid)
    if len(call) < 5 or call[0] != _FUTEX:
        return False
    _, _, operation, value, timeout, *_ = call
    is_private = operation & _FUTEX_PRIVATE or value & 0xFFFFFFFF in threads  # pthread_join
    return operation & _FUTEX_COMMAND in _FUTEX_WAITS and bool(is_private) and not timeout


def is_wedged(process: RankProcess) -> bool:
    """Its crashed thread sleeps for good, as a handler does that needs a broken heap's lock."""
    threads = procfs.thread_ids(process.pid)
    return bool(process.fault and sleeps_for_good(process.pid, process.fault.tid, threads))


class _Watch:
    """One rank under observation."""

    def __init__(self, process: RankProcess, progress: Progress) -> None:
        self.process, self.progress = process, progress
        ours = memoryview(process.state.header.mpi_threads).cast("i") if process.state else ()
        self._tids = procfs.thread_ids(process.pid)
        self._others = {tid: self._sleeper(tid) for tid in self._tids - {*ours, *progress.inside}}
        self._before = {tid: procfs.task(process.pid, tid) for tid in progress.inside}

    def _sleeper(self, tid: int) -> procfs.Task | None:
        asleep = sleeps_for_good(self.process.pid, tid, self._tids)
        return procfs.task(self.process.pid, tid) if asleep else None

    def is_unchanged(self) -> bool:
        tasks = (procfs.task(self.process.pid, tid) for tid in self.progress.inside)
        is_stopped = any(task is None or task.state in "Tt" for task in tasks)
        return not is_stopped and progress_of(self.process.state) == self.progress

    def has_had_its_turn(self) -> bool:
        for tid, before in self._before.items():
            now = procfs.task(self.process.pid, tid)
            if not now or not before or now.state not in "RS":
                return False
            ran = now.ticks > before.ticks + 1 or now.switches > before.switches + _ENOUGH_SWITCHES
            if not ran and not now.state == before.state == "S":
                return False
        return True

    def begin_round(self) -> None:
        self._before = {tid: procfs.task(self.process.pid, tid) for tid in self._before}

    def evidence(self, quiet: float) -> Evidence:
        same_threads = procfs.thread_ids(self.process.pid) == self._tids
        idle = all(task and self._sleeper(tid) == task for tid, task in self._others.items())
        wakers = Wakers(self.process, self.progress.inside)
        is_free = not (idle and same_threads) or wakers.may_wake(self._others)
        crashed = idle and is_wedged(self.process)
        return Evidence(self.progress, quiet, is_free, crashed, wakers.may_escape())


def observe(
    ranks: Iterable[RankProcess],
    quiet_already: float = 0,
    meanwhile: Callable[[], None] = lambda: None,
) -> dict[int, Evidence]:
    """By pid, for the ranks that stood still. Returns at once if none is inside MPI."""
    began = time.monotonic()
    watches = [
        _Watch(rank, now)
        for rank in ranks
        if rank.alive and not rank.core and (now := progress_of(rank.state))
    ]
    deadline = time.monotonic() + _LONGEST_SECONDS
    rounds, watched = 0, len(watches)
    while rounds < _ROUNDS or time.monotonic() < began + _SHORTEST_SECONDS:
        time.sleep(_SAMPLE_SECONDS)
        watches = [watch for watch in watches if watch.is_unchanged()]
        if not any(w.progress.inside for w in watches) or time.monotonic() > deadline:
            return {}
        if all(watch.has_had_its_turn() for watch in watches):
            rounds += 1
            # Most jobs that only seemed to stand still have moved by now.
            if rounds == 1 and len(watches) == watched:
                meanwhile()
                deadline = time.monotonic() + _LONGEST_SECONDS
            for watch in watches:
                watch.begin_round()
    quiet = quiet_already + time.monotonic() - began
    return {watch.process.pid: watch.evidence(quiet) for watch in watches}
