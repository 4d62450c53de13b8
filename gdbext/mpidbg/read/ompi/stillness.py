"""Watches ranks that have no shim for a moment, as activity.py does those that have one.

Open MPI counts every send and receive. So a rank whose structures are later found as they were
before its threads had their turns is not merely slow, nor in the middle of a step.
"""

from __future__ import annotations

import time
from collections.abc import Iterable

from ...model.internals import Stillness
from .. import procfs
from ..memory.space import LiveSpace
from .rank import read_internals

_ROUNDS = 3
_SHORTEST_SECONDS = 0.3
_LONGEST_SECONDS = 3.0
_SAMPLE_SECONDS = 0.02
_ENOUGH_SWITCHES = 5


def _has_had_its_turn(before: procfs.Task, now: procfs.Task) -> bool:
    ran = now.ticks > before.ticks + 1 or now.switches > before.switches + _ENOUGH_SWITCHES
    return ran or now.state == before.state == "S"


class _Turns:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._before = self._tasks()
        self.rounds = 0

    def _tasks(self) -> dict[int, procfs.Task]:
        tids = procfs.thread_ids(self._pid)
        return {tid: task for tid in tids if (task := procfs.task(self._pid, tid))}

    def sample(self) -> None:
        now = self._tasks()
        self._before = {
            tid: before
            for tid, before in self._before.items()
            if tid in now and not _has_had_its_turn(before, now[tid])
        }
        if now and not self._before:
            self.rounds, self._before = self.rounds + 1, now


def _is_running(pid: int) -> bool:
    found = procfs.process(pid)
    return found is not None and found.state not in "Tt"


def observe_stillness(pids: Iterable[int]) -> dict[int, Stillness]:
    """By pid. Call it before the ranks are stopped. Returns at once if none can be read."""
    first = {pid: read_internals(LiveSpace(pid)) for pid in filter(_is_running, pids)}
    turns = {pid: _Turns(pid) for pid, found in first.items() if not found.problem}
    began = time.monotonic()
    while turns and (seconds := time.monotonic() - began) < _LONGEST_SECONDS:
        if seconds > _SHORTEST_SECONDS and all(t.rounds >= _ROUNDS for t in turns.values()):
            break
        time.sleep(_SAMPLE_SECONDS)
        for watched in turns.values():
            watched.sample()
    seconds = time.monotonic() - began
    return {pid: Stillness(first[pid], seconds) for pid, t in turns.items() if t.rounds >= _ROUNDS}
