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

from .. import environment, exit_status, log
from ..cluster.targets import find_cluster
from ..errors import UsageError
from ..paths import run_module
from ..read import procfs
from ..read.processes.job_folders import job_folders
from ..wire import Receiver, send
from .prompt import gdb_command

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 5  # for the launcher to exit after its ranks


def run_command(command: Sequence[str], for_run: Sequence[str], held: bool) -> list[str]:
    """Stalls are not reported for a held job, since its ranks will stand at breakpoints."""
    options = ["--held-start", "--stall-after", "1000000000"] if held else []
    if log.is_enabled():
        options.append("--verbose")
    # A time limit or --repeat that is meant for tests must not cut a debugging session short.
    mpidbg = ["env", "-u", environment.OPTIONS.name, *run_module(sys.executable, "mpidbg")]
    return [*mpidbg, "run", "--hold", *options, *for_run, "--", *command]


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


class _HeldRun:
    """The `mpidbg run` of a job that gdb may have us end, and start again."""

    def __init__(self, command: Sequence[str], output: int | None) -> None:
        self._command, self._output = command, output
        self._launch()

    def _launch(self) -> None:
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C is for gdb
            preexec_fn=_end_with_parent,  # noqa: PLW1509 (one thread)
        )
        self._was_ended = False

    def wait_until_ready(self) -> bool:
        while not notice_of_run(self.process.pid, "ready"):
            if self.process.poll() is not None:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def end(self) -> None:
        if not self._was_ended and self.process.poll() is None:
            self._was_ended = end_while_stopped(self.process.pid)

    def wait(self) -> int:
        """Its status, if that says more than that we have ended it."""
        if not self._was_ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self.process.wait(_EXIT_SECONDS)
            self.process.terminate()
        return exit_status.FINDINGS if self.process.wait() == exit_status.FINDINGS else 0

    def start_again(self) -> int | None:
        self.wait()
        self._launch()
        return self.process.pid if self.wait_until_ready() else None


def _debug(run: _HeldRun, gdb_arguments: Sequence[str]) -> int:
    """Serves commands/control/started_job.py until gdb has gone, and returns its status."""
    ours, gdbs = socket.socketpair()
    with ours, gdbs:
        hook = f"python import mpidbg.commands.control.started_job as s; s.adopt({gdbs.fileno()})"
        command = gdb_command([str(run.process.pid)], ["-ex", hook, *gdb_arguments])
        debugger = subprocess.Popen(command, pass_fds=[gdbs.fileno()])
        gdbs.close()
        requests = Receiver(ours.fileno())
        with contextlib.suppress(ConnectionError):
            while request := requests.receive():
                run.end()
                send(ours.fileno(), run.start_again() if request == "start" else None)
        run.end()
    return debugger.wait()


def debug_command(
    command: Sequence[str],
    for_run: Sequence[str],
    gdb_arguments: Sequence[str],
    output: int | None = None,
) -> int:
    """Like a program that gdb has started, the job ends when gdb does.

    `output` is a descriptor for all that the job prints.
    """
    run = _HeldRun(run_command(command, for_run, held=True), output)
    try:
        if not run.wait_until_ready():
            return run.process.returncode
        signal.signal(signal.SIGINT, lambda *_: None)
        status = _debug(run, gdb_arguments)
        return run.wait() or status
    finally:
        run.process.terminate()
        run.process.wait()
