"""`mpidbg run --repeat`: runs the command again and again, and shows only the run that fails."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, TypeVar

from ..output import say
from ..phrases import counted
from ..progress import Progress

_Result = TypeVar("_Result")


@contextlib.contextmanager
def _diverted(fd: int, file: IO[bytes]) -> Iterator[None]:
    original = os.dup(fd)
    os.dup2(file.fileno(), fd)
    try:
        yield
    finally:
        os.dup2(original, fd)
        os.close(original)


def input_position() -> int | None:
    """Of a file, which each run then reads from the same place."""
    with contextlib.suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None


def _attempt(run: Callable[[], int], progress: Progress, number: int) -> int:
    is_one_stream = os.path.sameopenfile(1, 2)
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        status = 1
        try:
            with _diverted(1, output), _diverted(2, output if is_one_stream else errors):
                status = run()
                sys.stdout.flush()
        finally:
            if status:
                progress.clear()
                say(f"run {number} failed")
                for file, stream in (output, sys.stdout), (errors, sys.stderr):
                    file.seek(0)
                    shutil.copyfileobj(file, stream.buffer)
                    stream.flush()
    return status


def _rewind(position: int | None) -> None:
    if position is not None:
        os.lseek(0, position, os.SEEK_SET)


def silently(run: Callable[[], _Result], position: int | None) -> _Result:
    """One more run, whose output is of no interest."""
    _rewind(position)
    with open(os.devnull, "wb") as nowhere, _diverted(1, nowhere), _diverted(2, nowhere):
        return run()


def repeat(times: int, run: Callable[[], int], is_quiet: bool) -> int:
    """The status of the first run that fails, or 0."""
    with contextlib.suppress(OSError):
        if stat.S_ISFIFO(os.fstat(0).st_mode):
            say("standard input is a pipe, so only the first run can read it; use < FILE")
    progress, position = Progress(times, "runs passed"), input_position()
    for done in range(times):
        progress.show(done)
        _rewind(position)
        if not is_quiet:
            progress.clear()
        if status := _attempt(run, progress, done + 1) if is_quiet else run():
            return status
    progress.clear()
    say(f"all {counted(times, 'run')} passed" if times > 1 else "the run passed")
    return 0
