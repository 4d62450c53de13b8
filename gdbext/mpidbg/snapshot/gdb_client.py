"""Starts gdb with the extension: at a prompt, or unseen to answer questions."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any, Protocol

from ..errors import MpidbgError
from ..paths import GDB_SCRIPT, find_gdb, gdb_seconds, give_up_on_gdb
from ..read import procfs
from ..wire import Receiver, SilenceError, send
from .reading import Target

# Of the time that gdb has to start.
_SHARE_PER_RANK = {"look": 1 / 15, "execute": 1 / 15, "evaluate": 1, "dump": 20}
_SHARE_TO_QUIT = 1 / 3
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


def check_python(gdb: str) -> str:
    """The version of gdb's Python, if the extension can run in it."""
    script = "python import sys; print(*sys.version_info[:2])"
    done = subprocess.run(
        [gdb, "-nx", "-batch", "-ex", script], capture_output=True, timeout=gdb_seconds()
    )
    version = tuple(int(word) for word in done.stdout.split() if word.isdigit())
    if version < (3, 9):
        raise MpidbgError(f"{gdb} lacks Python 3.9 or later: get gdb from conda-forge")
    return ".".join(map(str, version))


def gdb_command(
    words: Sequence[str],
    gdb_arguments: Sequence[str],
    slurm: str | None = None,
    only: int | None = None,
) -> list[str]:
    """For a prompt on the job that `words` name."""
    gdb = find_gdb()
    check_python(gdb)
    os.environ["MPIDBG_PYTHON"] = sys.executable  # for reaching other nodes
    attach = (
        f"python import mpidbg.commands.control as c; c.attach_at_start{(words, slurm, only)!a}"
    )
    return [gdb, "-q", "-x", str(GDB_SCRIPT), "-ex", attach, *gdb_arguments]


def _hear_children() -> None:
    """`mpidbg run` blocks SIGCHLD, and without it gdb can wait for ever for a rank to stop."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})


class Gdb(Protocol):
    def ask(self, question: str, targets: Sequence[Target], *arguments: object) -> Any: ...

    def close(self) -> None: ...


class GdbClient:
    """Holds the ranks that it has looked at until it is closed.

    gdb lets go when its input ends, so they run on even if we are killed.
    """

    def __init__(self) -> None:
        gdb = find_gdb()
        self._moving: set[int] = set()
        reading, writing = os.pipe()
        self._answers = open(reading, "rb")  # noqa: SIM115 (close() does)
        self._replies = Receiver(reading)
        options = [f"-iex=set {setting}" for setting in _LEAN]
        script = f"python import mpidbg.commands.service as s; s.serve({writing})"
        try:
            self._process = subprocess.Popen(
                [gdb, "-nx", "-batch", *options, "-x", str(GDB_SCRIPT), "-ex", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[writing],
                env={**os.environ, **_OFFLINE},
                start_new_session=True,  # Ctrl-C is for the job
                preexec_fn=_hear_children,  # noqa: PLW1509 (one thread)
            )
        finally:
            os.close(writing)
        atexit.register(self.close)

    def ask(self, question: str, targets: Sequence[Target], *arguments: object) -> Any:
        """The questions are those of commands/service.py."""
        seconds = gdb_seconds() * (1 + _SHARE_PER_RANK.get(question, 0) * len(targets))
        live = (procfs.process(target.pid) for target in targets if not target.core)
        self._moving |= {found.pid for found in live if found and found.state not in "Tt"}
        if not self._process.stdin or self._process.stdin.closed:
            raise MpidbgError("gdb has ended")
        try:
            with contextlib.suppress(BrokenPipeError):
                send(self._process.stdin.fileno(), (question, targets, *arguments))
            reply = self._replies.receive(time.monotonic() + seconds)
        except SilenceError:
            give_up_on_gdb()
            self.close(patience=0)
            raise MpidbgError(f"gdb did not answer within {seconds:.0f} s") from None
        if reply is None:
            self.close()
            raise MpidbgError("gdb could not run the extension; `mpidbg doctor` says why")
        if reply[1]:
            raise MpidbgError(reply[1])
        return reply[0]

    def close(self, patience: float | None = None) -> None:
        if self._answers.closed:
            return
        atexit.unregister(self.close)
        self._answers.close()
        try:
            self._process.communicate(
                timeout=gdb_seconds() * _SHARE_TO_QUIT if patience is None else patience
            )
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)  # it has set no breakpoint to leave behind
            self._process.wait()
        if self._process.returncode < 0:  # the SIGSTOP of its attaching may still stand
            for pid in self._moving:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGCONT)
