"""Takes turns with the hidden gdb of another mpidbg, since a process has one tracer at a time."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Sequence

from ..paths import gdb_seconds
from ..read import procfs
from .pause import is_announced

_log = logging.getLogger(__name__)

SERVE = "python import mpidbg.commands.service as s; s.serve"
_SHARE_TO_WAIT = 2 / 3  # of the time that our own gdb has to answer
_POLL_SECONDS = 0.05


def _is_passing(tracer: int) -> bool:
    """An older one serves a prompt or a script, and may stay for hours."""
    found = procfs.process(tracer) if tracer else None
    if not found or os.getpid() in (found.pid, found.parent):
        return False
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - found.start_time / os.sysconf("SC_CLK_TCK")
    is_hidden = any(word.startswith(SERVE) for word in procfs.command_line(tracer))
    return is_hidden and age < gdb_seconds() * _SHARE_TO_WAIT


def _wait_while(is_busy: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + gdb_seconds() * _SHARE_TO_WAIT
    while is_busy() and time.monotonic() < deadline:
        _log.debug("waiting for the %s of another mpidbg", what)
        time.sleep(_POLL_SECONDS)


def wait_for_turn(pids: Sequence[int]) -> None:
    """All gdbs attach in the order of the ranks, so two do not wait for each other."""
    _wait_while(lambda: any(map(_is_passing, set(map(procfs.tracer, pids)))), "hidden gdb")


def wait_for_pause(pids: Sequence[int]) -> None:
    """Its SIGCONT would cancel the stop that our gdb waits for as it attaches."""
    _wait_while(lambda: any(map(is_announced, pids)), "pause")
