"""Takes turns with the hidden gdb of another mpidbg, since a process has one tracer at a time."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Sequence

from ..paths import gdb_seconds
from ..read import procfs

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


def wait_for_turn(pids: Sequence[int]) -> None:
    """All gdbs attach in the order of the ranks, so two do not wait for each other."""
    deadline = time.monotonic() + gdb_seconds() * _SHARE_TO_WAIT
    while any(map(_is_passing, set(map(procfs.tracer, pids)))) and time.monotonic() < deadline:
        _log.debug("waiting for the hidden gdb of another mpidbg")
        time.sleep(_POLL_SECONDS)
