"""Runs a hidden gdb with the extension, and makes calls to it over a pipe."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from ..errors import MpidbgError
from ..paths import GDB_SCRIPT, find_gdb, gdb_seconds, give_up_on_gdb
from ..read import procfs
from ..wire import MethodCall, Receiver, SilenceError, send
from .gdb_interface import Target
from .hidden_gdbs import SERVE

_log = logging.getLogger(__name__)

_SHARE_TO_QUIT = 1 / 3  # of the time that gdb has to start
_PIPE_BYTES = 1 << 16
_LONGEST_CAUSE = 200
_FAILURE = re.compile(r"error|fatal|^mpidbg:", re.IGNORECASE)
# With a server set, gdb asks a question, or sends the user's build ids out and waits.
_OFFLINE = {"DEBUGINFOD_URLS": ""}
# Not -readnever, which loses the unwind tables too. The scripts print C++'s containers.
_LEAN = (
    "debug-file-directory",
    "auto-load off",
    "auto-load python-scripts on",
    "may-call-functions off",
    "max-value-size 67108864",
)


def _unblock_sigchld() -> None:
    """`mpidbg run` blocks SIGCHLD, and without it gdb can wait for ever for a rank to stop."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})


class GdbClient:
    """Keeps the ranks that it has attached stopped until it is closed.

    gdb detaches when its input ends, so they run on even if we are killed.
    """

    def __init__(self) -> None:
        gdb = find_gdb()
        self._running_before: set[int] = set()
        self._answers, its_answers = os.pipe()
        self._errors, its_errors = os.pipe()
        # A full pipe then loses some of gdb's warnings, and never holds it up.
        os.set_blocking(self._errors, False)
        os.set_blocking(its_errors, False)
        self._replies = Receiver(self._answers)
        self._is_closed = False
        options = [f"-iex=set {setting}" for setting in _LEAN]
        script = f"{SERVE}({its_answers})"
        try:
            self._process = subprocess.Popen(
                [gdb, "-nx", "-batch", *options, "-x", str(GDB_SCRIPT), "-ex", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=its_errors,
                pass_fds=[its_answers],
                env={**os.environ, **_OFFLINE},
                start_new_session=True,  # Ctrl-C is for the job
                preexec_fn=_unblock_sigchld,  # noqa: PLW1509 (one thread)
            )
        except OSError:
            os.close(self._answers)
            os.close(self._errors)
            raise
        finally:
            os.close(its_answers)
            os.close(its_errors)
        _log.debug("started %s as process %d", gdb, self._process.pid)
        atexit.register(self.close)

    def _read_errors(self) -> list[str]:
        """Returns and logs what gdb has written to standard error since this was last called."""
        try:
            lines = os.fsdecode(os.read(self._errors, _PIPE_BYTES)).splitlines()
        except BlockingIOError:
            return []
        for line in lines:
            _log.debug("gdb %d: %s", self._process.pid, line)
        return lines

    def _failure(self) -> MpidbgError:
        lines = [line.strip() for line in self._read_errors() if line.strip()]
        self.close()
        cause = next(filter(_FAILURE.search, lines), lines[-1] if lines else "")[:_LONGEST_CAUSE]
        said = f" ({cause})" if cause else ""
        return MpidbgError(f"gdb could not run the extension{said}; `mpidbg doctor` says why")

    def call(self, call: MethodCall, targets: Sequence[Target], share_per_rank: float) -> Any:
        """gdb gets its time to start, and `share_per_rank` of that again for each target."""
        seconds = gdb_seconds() * (1 + share_per_rank * len(targets))
        live = (procfs.process(target.pid) for target in targets if not target.core)
        self._running_before |= {found.pid for found in live if found and found.state not in "Tt"}
        if self._is_closed or not self._process.stdin:
            raise MpidbgError("gdb has ended")
        _log.debug("gdb %d: %s for %d ranks", self._process.pid, call.name, len(targets))
        try:
            with contextlib.suppress(BrokenPipeError):
                send(self._process.stdin.fileno(), (call, targets))
            reply = self._replies.receive(time.monotonic() + seconds)
        except SilenceError:
            give_up_on_gdb()
            self.close(patience=0)
            raise MpidbgError(f"gdb did not answer within {seconds:.0f} s") from None
        if reply is None:
            raise self._failure()
        self._read_errors()
        result, error = reply
        if error:
            raise MpidbgError(error)
        return result

    def dismiss(self) -> None:
        """Lets it begin to detach, which close() waits for."""
        if self._process.stdin:
            self._process.stdin.close()

    def close(self, patience: float | None = None) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        atexit.unregister(self.close)
        os.close(self._answers)
        self.dismiss()
        try:
            self._process.wait(gdb_seconds() * _SHARE_TO_QUIT if patience is None else patience)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)  # it has set no breakpoint to leave behind
            self._process.wait()
        self._read_errors()
        os.close(self._errors)
        _log.debug("gdb %d ended with status %d", self._process.pid, self._process.returncode)
        if self._process.returncode < 0:  # the SIGSTOP of its attaching may still stand
            for pid in self._running_before:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGCONT)
