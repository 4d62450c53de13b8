"""Starts gdb with the extension: at a prompt, or unseen to take stacks."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import IO, NoReturn

from ..errors import MpidbgError
from ..paths import GDB_SCRIPT, find_gdb
from ..read import procfs
from ..read.discovery import LiveJob
from ..snapshot import RawStacks

_START_SECONDS = 30
_SECONDS_PER_RANK = 2
_QUIT_SECONDS = 10
# With a server set, gdb asks a question, or sends the user's build ids out and waits.
_OFFLINE = {"DEBUGINFOD_URLS": ""}
# Not -readnever, which loses the unwind tables too.
_ADDRESSES_ONLY = "-iex", "set debug-file-directory", "-iex", "set auto-load off"


def check_python(gdb: str) -> str:
    """The version of gdb's Python, if the extension can run in it."""
    script = "python import sys; print(*sys.version_info[:2])"
    done = subprocess.run(
        [gdb, "-nx", "-batch", "-ex", script], capture_output=True, timeout=_START_SECONDS
    )
    version = tuple(int(word) for word in done.stdout.split() if word.isdigit())
    if version < (3, 9):
        raise MpidbgError(f"{gdb} lacks Python 3.9 or later: get gdb from conda-forge")
    return ".".join(map(str, version))


def exec_attach(pid: int, gdb_arguments: Sequence[str]) -> NoReturn:
    gdb = find_gdb()
    check_python(gdb)
    command = [gdb, "-q", "-x", str(GDB_SCRIPT), "-ex", f"mpi attach {pid}", *gdb_arguments]
    sys.stdout.flush()
    os.execv(gdb, command)


def _answer(stream: IO[bytes], seconds: float) -> tuple[dict[int, RawStacks], list[str]]:
    if not select.select([stream], [], [], seconds)[0]:
        raise MpidbgError(f"gdb did not answer within {seconds:.0f} s")
    try:
        answer = json.loads(stream.readline())
    except ValueError as error:
        raise MpidbgError("gdb could not run the extension; `mpidbg doctor` says why") from error
    stacks: dict[int, RawStacks] = {pid: dict(threads) for pid, threads in answer["stacks"]}
    return stacks, answer["problems"]


@contextlib.contextmanager
def stopped_with_stacks(live: LiveJob) -> Iterator[tuple[dict[int, RawStacks], list[str]]]:
    """Holds the ranks for the length of the block. Gives their stacks by pid, and any problems."""
    ranks = [(rank.rank, rank.pid) for rank in live.living]
    moving = [pid for _, pid in ranks if (found := procfs.process(pid)) and found.state not in "Tt"]
    with contextlib.ExitStack() as cleanup:
        try:
            gdb = find_gdb()
            reading, writing = os.pipe()
            stream = cleanup.enter_context(open(reading, "rb"))
            script = f"python import mpidbg.commands.stacks as s; s.serve({ranks!r}, {writing})"
            process = subprocess.Popen(
                [gdb, "-nx", "-batch", *_ADDRESSES_ONLY, "-x", str(GDB_SCRIPT), "-ex", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[writing],
                env={**os.environ, **_OFFLINE},
                preexec_fn=_hear_children,  # noqa: PLW1509 (one thread)
            )
            os.close(writing)
            cleanup.callback(_dismiss, process, moving)
            result = _answer(stream, _START_SECONDS + _SECONDS_PER_RANK * len(ranks))
        except (MpidbgError, OSError) as error:
            result = {}, [f"{error}. Stacks are those recorded on entering MPI."]
        yield result


def _hear_children() -> None:
    """`mpidbg run` blocks SIGCHLD, and without it gdb can wait for ever for a rank to stop."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})


def _dismiss(process: subprocess.Popen[bytes], moving: Sequence[int]) -> None:
    """gdb lets go when its input ends, so the ranks run on even if we are killed."""
    try:
        process.communicate(timeout=_QUIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # it has set no breakpoint that could be left behind
        process.wait()
        for pid in moving:  # but the SIGSTOP of its attaching may still stand
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGCONT)
