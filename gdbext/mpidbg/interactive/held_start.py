"""Starts a job for a debugger: under `mpidbg run`, and held before the user's code."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from .. import exit_status, log
from ..cluster.targets import find_cluster
from ..errors import UsageError
from ..read import procfs
from ..read.processes.job_folders import job_folders
from .prompt import gdb_command

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 5  # for the launcher to exit after its ranks


def run_command(command: Sequence[str], held: bool) -> list[str]:
    """Stalls are not reported for a held job, since its ranks will stand at breakpoints."""
    options = ["--held-start", "--stall-after", "1000000000"] if held else []
    if log.is_enabled():
        options.append("--verbose")
    return [sys.executable, "-m", "mpidbg", "run", "--hold", *options, "--", *command]


def notice_of_run(pid: int, topic: str) -> str | None:
    return next((f.notice(topic) for f in job_folders() if f.owner == pid), None)


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def end_while_stopped(run_pid: int) -> bool:
    """Ends the job before the debuggers detach. Returns False if it has no ranks left.

    Otherwise Open MPI would give the ranks a second in which they run on and write files.
    """
    try:
        cluster, _ = find_cluster([str(run_pid)])
    except UsageError:
        return False
    ranks = [rank.pid for job in cluster.local.jobs.values() for rank in job.living]
    launchers = {pid for job in cluster.local.jobs.values() if (pid := job.launcher)}
    cluster.close()
    os.kill(run_pid, signal.SIGTERM)
    deadline = time.monotonic() + _EXIT_SECONDS
    while time.monotonic() < deadline and not all(
        procfs.is_dying(pid) or signal.SIGTERM in procfs.pending_signals(pid) for pid in ranks
    ):
        # A script ends without passing the signal on.
        for orphan in [pid for pid in launchers if run_pid not in procfs.ancestors(pid)]:
            launchers.remove(orphan)
            with contextlib.suppress(OSError):
                os.kill(orphan, signal.SIGTERM)
        time.sleep(_POLL_SECONDS)
    return True


def _debug(run_pid: int, gdb_arguments: Sequence[str]) -> tuple[int, bool]:
    """gdb's status, and whether the job had to be ended."""
    ours, gdbs = socket.socketpair()
    with ours, gdbs:
        hook = f"python import mpidbg.commands.attaching as a; a.end_job_on_exit({gdbs.fileno()})"
        command = gdb_command([str(run_pid)], ["-ex", hook, *gdb_arguments])
        debugger = subprocess.Popen(command, pass_fds=[gdbs.fileno()])
        gdbs.close()
        ours.recv(1)
        was_ended = end_while_stopped(run_pid)
    return debugger.wait(), was_ended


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
        status, was_ended = _debug(run.pid, gdb_arguments)
        if not was_ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return run.wait(_EXIT_SECONDS) or status
            run.terminate()
        return exit_status.FINDINGS if run.wait() == exit_status.FINDINGS else status
    finally:
        run.terminate()
        run.wait()
