"""Takes the prompt back from ranks that run, by a signal that only gdb sees."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import gdb

from .base import quietly

_DEAF_SECONDS = 2  # for a rank that blocks the alarm
_NUDGE_SECONDS = 0.003
# It stops a rank for gdb, and does nothing if it comes too late.
ALARM = signal.SIGWINCH

_catcher: gdb.Breakpoint | None = None


@contextlib.contextmanager
def hearing_alarms(silently: bool) -> Iterator[None]:
    """Only a catchpoint can stop without a word, but it uses up one of the user's numbers."""
    global _catcher
    if silently and not (_catcher and _catcher.is_valid()):
        quietly(f"catch signal {ALARM.name} SIGSTOP")
        _catcher = gdb.breakpoints()[-1]
        _catcher.silent = True
    quietly(f"handle {ALARM.name} SIGSTOP {'nostop noprint' if silently else 'stop'} nopass")
    catcher = _catcher if silently else None
    try:
        if catcher:
            catcher.enabled = True
        yield
    finally:
        if catcher:
            catcher.enabled = False
        quietly(f"handle {ALARM.name} nostop noprint pass")


@contextlib.contextmanager
def alarm_after(pid: int, seconds: float) -> Iterator[None]:
    over = threading.Event()

    def ring() -> None:
        began = time.monotonic()
        alarms = [(ALARM, seconds), (signal.SIGSTOP, seconds + _DEAF_SECONDS)]
        while not over.wait(_NUDGE_SECONDS):
            # gdb 13 can overlook a stop that it already holds, if no rank really runs.
            os.kill(os.getpid(), signal.SIGCHLD)
            if alarms and time.monotonic() > began + alarms[0][1]:
                with contextlib.suppress(OSError):
                    os.kill(pid, alarms.pop(0)[0])

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are gdb's
    threading.Thread(target=ring, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        over.set()


def breakpoints_of(event: Any) -> list[gdb.Breakpoint]:
    """Of a stop, without the one that hears alarms."""
    return [point for point in getattr(event, "breakpoints", []) if point != _catcher]
