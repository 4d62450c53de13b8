"""Learns in which order processes end, although they are only looked at now and then."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import struct
import time
import weakref
from collections.abc import Iterable, Iterator

from ..read import procfs
from ..read.cgroups import Cgroup, cgroup_of
from ..read.processes.discovery import RankProcess

_MOST_FOLLOWED = 256  # each takes a descriptor
_TICK = 1e-5
_LIBC = ctypes.CDLL(None)
_PIDFD_OPEN = 434  # conda builds its Pythons without os.pidfd_open()
_IN_CLOSE_WRITE, _IN_ONESHOT = 1 << 3, 1 << 31
_INOTIFY_EVENT = struct.Struct("i12x")  # its watch; only an event in a folder has a name


def _close_all(descriptors: Iterable[int]) -> None:
    for fd in descriptors:
        os.close(fd)


class _LauncherSockets:
    """Hydra kills the other ranks once a rank's socket closes, and they may be gone before it is.

    The kernel tells inotify of that close before it tells Hydra.
    """

    def __init__(self, events: select.epoll) -> None:
        self._events, self._fd = events, -1
        self._pids: dict[int, int] = {}  # by watch

    def watch(self, pid: int) -> None:
        number = procfs.environment(pid).get("PMI_FD", "")
        if not number.isdecimal():
            return
        if self._fd < 0 and (fd := _LIBC.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)) >= 0:
            self._fd = fd
            self._events.register(fd, select.EPOLLIN)
            weakref.finalize(self, os.close, fd)
        path, mask = f"/proc/{pid}/fd/{number}".encode(), _IN_CLOSE_WRITE | _IN_ONESHOT
        if (watch := _LIBC.inotify_add_watch(self._fd, path, ctypes.c_uint32(mask))) >= 0:
            self._pids[watch] = pid

    def closed(self) -> Iterator[int]:
        """The processes that have closed theirs since the last call, in that order."""
        with contextlib.suppress(BlockingIOError):
            while events := os.read(self._fd, 1 << 16):
                for (watch,) in _INOTIFY_EVENT.iter_unpack(events):
                    if watch in self._pids:
                        yield self._pids.pop(watch)


class ExitOrder:
    """The launcher kills the other ranks within a millisecond, but epoll keeps events in order."""

    def __init__(self) -> None:
        self._events = select.epoll()
        self._sockets = _LauncherSockets(self._events)
        self._followed: dict[int, int] = {}  # pids, by descriptor
        weakref.finalize(self, _close_all, self._followed)
        self._living: set[int] = set()
        self._oom_kills = procfs.oom_kills()
        self._cgroups: dict[int, Cgroup | None] = {}
        self.times: dict[int, float] = {}  # by pid
        self.out_of_memory: dict[int, int | None] = {}  # the limits of their cgroups, by pid

    def _follow(self, pid: int) -> None:
        self._living.add(pid)
        self._cgroups[pid] = cgroup_of(pid)
        self.times.pop(pid, None)
        self._sockets.watch(pid)
        # Before Linux 5.3 that fails, and polls must do.
        if len(self._followed) < _MOST_FOLLOWED and (fd := _LIBC.syscall(_PIDFD_OPEN, pid, 0)) >= 0:
            self._followed[fd] = pid
            self._events.register(fd, select.EPOLLIN)

    def _signs_of_ends(self) -> Iterator[int]:
        for fd, _ in self._events.poll(0):
            if fd in self._followed:
                self._events.unregister(fd)
                os.close(fd)
                yield self._followed.pop(fd)
            else:  # MPI_Finalize closes a socket too
                yield from filter(procfs.is_dying, self._sockets.closed())

    def update(self, living: Iterable[RankProcess]) -> None:
        pids = {process.pid for process in living}
        gone = [pid for pid in dict.fromkeys(self._signs_of_ends()) if pid in self._living]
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
            if not (pid in self.times and procfs.is_dying(pid)):  # or its pid has come round again
                self._follow(pid)
        self._living -= {*gone, *unordered}
