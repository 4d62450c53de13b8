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

from ..console import quietly, settings

_BLOCKED_SECONDS = 2  # until SIGSTOP follows, for a rank that blocks the signal
_POLL_SECONDS = 0.003
# It stops a rank for gdb, and does nothing if it comes too late.
INTERRUPT = signal.SIGWINCH

_catchpoint: gdb.Breakpoint | None = None
_caught = ""  # its signals


def _stops_at(name: str) -> bool:
    return quietly(f"info signals {name}").partition(name)[2].split()[:1] == ["Yes"]


def _catchpoint_for(names: str) -> gdb.Breakpoint:
    global _catchpoint, _caught
    if _catchpoint and _catchpoint.is_valid():
        if names == _caught:
            return _catchpoint
        _catchpoint.delete()
    quietly(f"catch signal {names}")
    _catchpoint, _caught = gdb.breakpoints()[-1], names
    _catchpoint.silent = True
    return _catchpoint


@contextlib.contextmanager
def catching_interrupts(silently: bool) -> Iterator[None]:
    """Only a catchpoint can stop without a word, but it uses up one of the user's numbers.

    It takes SIGSEGV too, which the shim sends to every other thread of a rank that crashes.
    """
    ours = f"{INTERRUPT.name} SIGSTOP"
    takes_faults = silently and _stops_at("SIGSEGV")
    catchpoint = _catchpoint_for(f"{ours} SIGSEGV" if takes_faults else ours) if silently else None
    quietly(f"handle {ours} {'nostop noprint' if silently else 'stop'} nopass")
    try:
        if takes_faults:
            quietly("handle SIGSEGV noprint")
        if catchpoint:
            catchpoint.enabled = True
        yield
    finally:
        if catchpoint:
            catchpoint.enabled = False
        if takes_faults:
            quietly("handle SIGSEGV stop")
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


def signal_of(event: Any) -> str | None:
    """That has stopped the selected thread."""
    name: str | None = getattr(event, "stop_signal", None)
    if not name and is_interrupt(event):
        return "SIGSEGV" if signal_info("si_signo") == signal.SIGSEGV else INTERRUPT.name
    return name


def signal_info(field: str) -> int | None:
    """Of the signal that has stopped the selected thread."""
    with contextlib.suppress(gdb.error), settings({"language": "c"}):
        return int(gdb.parse_and_eval("$_siginfo")[field])
    return None
