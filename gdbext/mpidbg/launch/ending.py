"""Ends the user's command, with every process that it started."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterable

from ..read import procfs
from ..read.discovery import LiveJob
from .child import Child
from .toolchain import LAUNCHER

_GRACE_SECONDS = 5
_POLL_SECONDS = 0.01


def _send(processes: Iterable[procfs.Process], number: int) -> None:
    for process in processes:
        if procfs.is_running(process.pid, process.start_time):
            with contextlib.suppress(OSError):
                os.kill(process.pid, number)


def _descendants(roots: set[int]) -> set[procfs.Process]:
    family = (pid for pid in procfs.own_pids() if roots.intersection(procfs.ancestors(pid)))
    return set(filter(None, map(procfs.process, family)))


def end_command(
    child: Child, jobs: Iterable[LiveJob], meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Asks the launchers first, since they remove MPI's shared memory and session folders."""
    jobs = list(jobs)
    child.was_ended = True
    ranks = {rank.pid for job in jobs for rank in job.living}
    family = _descendants({child.pid, *ranks})
    names = {p.pid: os.path.basename(procfs.executable(p.pid)) for p in family}
    # With its ranks all on other nodes, a launcher is known only by its name.
    named = {pid for pid, name in names.items() if LAUNCHER.fullmatch(name) or name == "prte"}
    outermost = {pid for pid in named if named.isdisjoint(list(procfs.ancestors(pid))[1:])}
    # salloc ends with its launcher, and would take the nodes away before that has tidied up.
    patient = {pid for pid, name in names.items() if name == "salloc" and outermost}
    leaders = {child.pid, *(job.launcher for job in jobs), *outermost, *patient}
    _send([process for process in family if process.pid in leaders - patient], signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while family := {p for p in family if procfs.is_running(p.pid, p.start_time)}:
        meanwhile()
        launching = any(process.pid in leaders for process in family)
        if not launching or time.monotonic() > deadline:
            family |= _descendants({process.pid for process in family})
            _send(family, signal.SIGKILL)
        if time.monotonic() > deadline + _GRACE_SECONDS:
            return  # stuck in the kernel
        if child.wait(_POLL_SECONDS):
            time.sleep(_POLL_SECONDS)
