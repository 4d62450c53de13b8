"""Stops processes at one moment, and keeps them there while gdb attaches to each in turn.

Only SIGSTOP can do that. A process has one tracer at a time, so one that we held with ptrace would
run on between our letting go and gdb's taking hold.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import resource
import signal
import time
from collections.abc import Iterable

from ..read import procfs

# The numbers of wait4() and waitid(), with the position of their options.
_WAITS = {"x86_64": {61: 3, 247: 4}, "aarch64": {260: 3, 95: 4}}.get(os.uname().machine, {})
LONGEST_DELAY = 1.0


def _waits_for_stops(pid: int) -> bool:
    """As a shell with job control does, which would take its terminal back."""
    call = procfs.system_call(pid, pid)
    return len(call) > 4 and call[0] in _WAITS and bool(call[_WAITS[call[0]]] & os.WUNTRACED)


def _can_stop_unnoticed(pid: int) -> bool:
    """One that somebody else has stopped must stay so, and a handler would see our SIGCONT."""
    found = procfs.process(pid)
    if not found or found.state in "Tt" or procfs.tracer(pid):
        return False
    is_caught = signal.SIGCONT in procfs.caught_signals(pid)
    is_stopping = signal.SIGSTOP in procfs.pending_signals(pid)
    return not (is_caught or is_stopping or _waits_for_stops(found.parent))


def _is_taken(pid: int) -> bool:
    tasks = (procfs.task(pid, tid) for tid in procfs.thread_ids(pid))
    return all(task.state in "tZ" for task in tasks if task)


def _continue_when_closed(pid: int) -> tuple[int, int]:
    """A pipe that makes the kernel send SIGCONT when it is closed, as it is if we are killed.

    Whichever end goes first, the other signals its owner. A watchdog process would not do, since
    Slurm kills all processes of a step together.
    """
    ends = os.pipe()
    try:
        if max(ends) > resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4:
            raise OSError("the other files are left for gdb")
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETOWN, pid)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGCONT)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    except OSError:
        for end in ends:
            os.close(end)
        raise
    return ends


def is_announced(pid: int) -> bool:
    """Whether a pause that holds the process has announced itself."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Pause:
    """It leaves out any process that it could harm, which then stops when gdb gets to it."""

    def __init__(self, pids: Iterable[int] = ()) -> None:
        """Does all that takes time, but stops nothing yet."""
        self._pipes: dict[int, tuple[int, int]] = {}
        self._announcement: int | None = None
        for pid in filter(_can_stop_unnoticed, pids):
            with contextlib.suppress(OSError):
                self._pipes[pid] = _continue_when_closed(pid)

    def announce(self) -> None:
        """Has any other mpidbg wait for its end, as it would for a gdb of ours."""
        for pid in [*self._pipes][:1]:
            with contextlib.suppress(OSError):
                self._announcement = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
                fcntl.flock(self._announcement, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def holds(self, pid: int) -> bool:
        return pid in self._pipes

    def _send(self, number: int) -> None:
        for pid in self._pipes:
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def begin(self, moment: float = 0) -> None:
        """`moment` is in time.time() of another node, whose clock may be wrong."""
        time.sleep(min(max(moment - time.time(), 0), LONGEST_DELAY))
        self._send(signal.SIGSTOP)

    def count_untaken(self, pids: Iterable[int]) -> int:
        """Of those that it holds. SIGCONT would cancel the stop that an attaching gdb waits for."""
        return sum(not _is_taken(pid) for pid in pids if pid in self._pipes)

    def end(self) -> None:
        """Those that gdb has by now stay stopped, for as long as it keeps them."""
        self._send(signal.SIGCONT)
        while self._pipes:
            for end in self._pipes.popitem()[1]:
                os.close(end)
        if self._announcement is not None:
            os.close(self._announcement)
            self._announcement = None
