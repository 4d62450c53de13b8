"""`mpidbg run --repeat`: runs the command again and again, and shows only the run that fails."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import IO

from ..output import say, warn
from ..phrases import counted

_BAR = 30
_LINES_IN_A_LOG = 10


class _Progress:
    """A bar on a terminal, and a few lines elsewhere."""

    def __init__(self, total: int) -> None:
        self._total, self._began = total, time.monotonic()
        self._is_terminal = os.isatty(2)

    def show(self, done: int) -> None:
        filled = _BAR * done // self._total
        text = f"mpidbg: [{'#' * filled:{_BAR}}] {done}/{self._total} runs passed"
        if done:
            left = (time.monotonic() - self._began) / done * (self._total - done)
            text += f", {left // 3600:.0f}:{left // 60 % 60:02.0f}:{left % 60 // 1:02.0f} to go"
        if self._is_terminal:
            self._draw(text)
        elif done and done % max(self._total // _LINES_IN_A_LOG, 1) == 0:
            warn([text])

    def _draw(self, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"\r{text}\x1b[K".encode())

    def clear(self) -> None:
        if self._is_terminal:
            self._draw("")


@contextlib.contextmanager
def _diverted(fd: int, file: IO[bytes]) -> Iterator[None]:
    original = os.dup(fd)
    os.dup2(file.fileno(), fd)
    try:
        yield
    finally:
        os.dup2(original, fd)
        os.close(original)


def _input_position() -> int | None:
    """Of a file, which each run then reads from the same place."""
    with contextlib.suppress(OSError):
        if stat.S_ISFIFO(os.fstat(0).st_mode):
            say("standard input is a pipe, so only the first run can read it; use < FILE")
        return os.lseek(0, 0, os.SEEK_CUR)
    return None


def _attempt(run: Callable[[], int], progress: _Progress, number: int) -> int:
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


def repeat(times: int, run: Callable[[], int], is_quiet: bool) -> int:
    """The status of the first run that fails, or 0."""
    progress, position = _Progress(times), _input_position()
    for done in range(times):
        progress.show(done)
        if position is not None:
            os.lseek(0, position, os.SEEK_SET)
        if not is_quiet:
            progress.clear()
        if status := _attempt(run, progress, done + 1) if is_quiet else run():
            return status
    progress.clear()
    say(f"all {counted(times, 'run')} passed" if times > 1 else "the run passed")
    return 0
