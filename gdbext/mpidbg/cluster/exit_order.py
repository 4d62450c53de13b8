"""Learns in which order processes end, although they are only looked at now and then."""

from __future__ import annotations

import ctypes
import os
import select
import time
from collections.abc import Iterable

from ..read import procfs
from ..read.cgroups import Cgroup, cgroup_of
from ..read.processes.discovery import RankProcess

_MOST_FOLLOWED = 256  # each takes a descriptor
_TICK = 1e-5
_LIBC = ctypes.CDLL(None)
_PIDFD_OPEN = 434  # conda builds its Pythons without os.pidfd_open()


class ExitOrder:
    """The launcher kills the other ranks within a millisecond, but epoll keeps events in order."""

    def __init__(self) -> None:
        self._events = select.epoll()
        self._followed: dict[int, int] = {}  # pids, by descriptor
        self._living: set[int] = set()
        self._oom_kills = procfs.oom_kills()
        self._cgroups: dict[int, Cgroup | None] = {}
        self.times: dict[int, float] = {}  # by pid
        self.out_of_memory: dict[int, int | None] = {}  # the limits of their cgroups, by pid

    def _follow(self, pid: int) -> None:
        self._living.add(pid)
        self._cgroups[pid] = cgroup_of(pid)
        self.times.pop(pid, None)
        # Before Linux 5.3 that fails, and polls must do.
        if len(self._followed) < _MOST_FOLLOWED and (fd := _LIBC.syscall(_PIDFD_OPEN, pid, 0)) >= 0:
            self._followed[fd] = pid
            self._events.register(fd, select.EPOLLIN)

    def update(self, living: Iterable[RankProcess]) -> None:
        pids = {process.pid for process in living}
        gone = []
        for fd, _ in self._events.poll(0):
            gone.append(self._followed.pop(fd))
            self._events.unregister(fd)
            os.close(fd)
        unordered = self._living - pids - {*gone, *self._followed.values()}
        if len(unordered) == 1 and not gone:
            gone += unordered
        now, kills = time.time(), procfs.oom_kills()
        self.times.update((pid, now + place * _TICK) for place, pid in enumerate(gone))
        if gone and kills > self._oom_kills:
            # The machine's count also has the victims of other users' jobs.
            cgroup = self._cgroups.get(gone[0])
            if not cgroup or cgroup.may_have_lost_a_process():
                self.out_of_memory[gone[0]] = cgroup.limit if cgroup else None
        for pid in gone:
            self._cgroups.pop(pid, None)
        # The kernel counts its victim at once, but a large process takes a while to end.
        if gone or not any(map(procfs.is_dying, pids if kills > self._oom_kills else ())):
            self._oom_kills = kills
        for pid in pids - self._living:
            self._follow(pid)
        self._living -= {*gone, *unordered}
