"""Starts a job for a debugger: under `mpidbg run`, and held before the user's code."""

from __future__ import annotations

import contextlib
import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from ..errors import UsageError
from ..read.folders import job_folders
from . import statuses
from .debugger import gdb_command
from .targets import find_fleet

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.02
_LAST_SECONDS = 5  # for the launcher to follow its ranks


def run_command(command: Sequence[str], held: bool) -> list[str]:
    """Standing at a breakpoint is no stall."""
    options = ["--held-start", "--stall-after", "1000000000"] * held
    return [sys.executable, "-m", "mpidbg", "run", "--hold", *options, "--", *command]


def notice_of_run(pid: int, topic: str) -> str | None:
    return next((f.notice(topic) for f in job_folders() if f.owner == pid), None)


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _has_ranks(pid: int) -> bool:
    with contextlib.suppress(UsageError):
        find_fleet([str(pid)])[0].close()
        return True
    return False


def debug_command(command: Sequence[str], gdb_arguments: Sequence[str]) -> int:
    """Like a program that gdb has started, the job ends when gdb does."""
    run = subprocess.Popen(
        run_command(command, held=True),
        stdin=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for gdb
        preexec_fn=_end_with_parent,  # noqa: PLW1509 (one thread)
    )
    try:
        while not notice_of_run(run.pid, "ready"):
            if run.poll() is not None:
                return run.returncode
            time.sleep(_POLL_SECONDS)
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.run(gdb_command([str(run.pid)], gdb_arguments)).returncode
        with contextlib.suppress(subprocess.TimeoutExpired):
            return run.wait(0 if _has_ranks(run.pid) else _LAST_SECONDS) or status
        run.terminate()
        return statuses.FINDINGS if run.wait() == statuses.FINDINGS else status
    finally:
        run.terminate()
        run.wait()
