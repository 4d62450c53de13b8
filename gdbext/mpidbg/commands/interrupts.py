"""Interrupts running ranks after some time, with a signal that only gdb sees."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import gdb

from .console import quietly

_BLOCKED_SECONDS = 2  # until SIGSTOP follows, for a rank that blocks the signal
_POLL_SECONDS = 0.003
# It stops a rank for gdb, and does nothing if it comes too late.
INTERRUPT = signal.SIGWINCH

_catchpoint: gdb.Breakpoint | None = None


@contextlib.contextmanager
def catching_interrupts(silently: bool) -> Iterator[None]:
    """Only a catchpoint can stop without a word, but it uses up one of the user's numbers."""
    global _catchpoint
    if silently and not (_catchpoint and _catchpoint.is_valid()):
        quietly(f"catch signal {INTERRUPT.name} SIGSTOP")
        _catchpoint = gdb.breakpoints()[-1]
        _catchpoint.silent = True
    quietly(f"handle {INTERRUPT.name} SIGSTOP {'nostop noprint' if silently else 'stop'} nopass")
    catchpoint = _catchpoint if silently else None
    try:
        if catchpoint:
            catchpoint.enabled = True
        yield
    finally:
        if catchpoint:
            catchpoint.enabled = False
        quietly(f"handle {INTERRUPT.name} nostop noprint pass")


@contextlib.contextmanager
def interrupt_after(pid: int, seconds: float) -> Iterator[None]:
    over = threading.Event()

    def wait_and_signal() -> None:
        began = time.monotonic()
        signals = [(INTERRUPT, seconds), (signal.SIGSTOP, seconds + _BLOCKED_SECONDS)]
        while not over.wait(_POLL_SECONDS):
            # gdb 13 can overlook a stop that it already holds, if no rank really runs.
            os.kill(os.getpid(), signal.SIGCHLD)
            if signals and time.monotonic() > began + signals[0][1]:
                with contextlib.suppress(OSError):
                    os.kill(pid, signals.pop(0)[0])

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are gdb's
    threading.Thread(target=wait_and_signal, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        over.set()


def is_interrupt(event: Any) -> bool:
    """Whether the catchpoint for our interrupts is behind a stop event."""
    return _catchpoint in getattr(event, "breakpoints", [])
