"""Writes what we have to say: to the terminal, and to files that only their owner can read."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TextIO

from .errors import MpidbgError, UsageError
from .model import Job, Severity
from .phrases import counted
from .read.processes.job_folders import folder_prefix, is_left_over
from .render.html_report import page_chunks
from .render.terminal import as_text, wants_colour
from .report.suppression_file import add_entries, read_entries
from .report.write import report_chunks


def show(lines: Iterable[str], stream: TextIO | None) -> None:
    if stream:
        stream.write(as_text(lines, wants_colour(stream)))
        stream.flush()


def warn(lines: Iterable[str]) -> None:
    """A closed or full standard error must not cost the user their job or their report."""
    with contextlib.suppress(OSError):
        show(lines, sys.stderr)


def say(message: str) -> None:
    warn([f"mpidbg: {message}"])


def drop_unwritten() -> None:
    """Python would try once more as it exits, and put a status of its own in place of ours."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def is_stream(path: str) -> bool:
    return path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )


def sweep_partial_files(folder: str) -> None:
    """Those of an mpidbg that was killed as it wrote."""
    with contextlib.suppress(OSError):
        for path in Path(folder).glob(".mpidbg-*"):
            if is_left_over(path.name[1:]):
                path.unlink()


def check_writable(path: str) -> None:
    """Before a job starts, rather than after it has run for hours."""
    try:
        if os.path.isdir(path):
            raise UsageError(f"cannot write {path}: it is a folder; name a file")
        if not is_stream(path):
            folder = os.path.dirname(os.path.realpath(path))
            tempfile.TemporaryFile(dir=folder).close()
            sweep_partial_files(folder)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; choose another place") from error


@contextlib.contextmanager
def private_file(path: str, mode: Literal["w", "wb"]) -> Iterator[IO[Any]]:
    """The file appears whole or not at all."""
    encoding = None if "b" in mode else "utf-8"
    try:
        if is_stream(path):
            with open(path, mode.replace("w", "a"), encoding=encoding) as stream:
                yield stream
            return
        target = os.path.realpath(path)
        fd, partial = tempfile.mkstemp(dir=os.path.dirname(target), prefix=f".{folder_prefix()}")
        try:
            with open(fd, mode, encoding=encoding) as file:
                yield file
            os.replace(partial, target)
        except BaseException:
            os.unlink(partial)
            raise
    except OSError as error:
        raise MpidbgError(f"cannot write {path}: {error.strerror}; choose another place") from error


def write_private(path: str, chunks: Iterable[str]) -> None:
    pieces = iter(chunks)
    first = next(pieces, "")  # which takes longest
    with private_file(path, "w") as file:
        file.writelines(chain([first], pieces))


class Reports(NamedTuple):
    """The files that the user asked for."""

    json: str | None = None
    html: str | None = None
    sarif: str | None = None
    junit: str | None = None
    suppressions: str | None = None  # to add to
    fail_on: Severity = "error"

    @property
    def paths(self) -> dict[str, str]:
        return {name: path for name, path in self._asdict().items() if path and name != "fail_on"}

    def check(self) -> None:
        for path in self.paths.values():
            check_writable(path)
        if self.suppressions and os.path.isfile(self.suppressions):
            read_entries(self.suppressions)

    def write(self, jobs: Sequence[Job], notes: Sequence[str] = ()) -> None:
        if self.json:
            write_private(self.json, report_chunks(jobs, notes))
        if self.html:
            write_private(self.html, page_chunks(jobs, notes))
        if self.sarif:
            from .report.sarif import sarif_chunks

            write_private(self.sarif, sarif_chunks(jobs, notes))
        if self.junit:
            from .report.junit import junit_chunks

            write_private(self.junit, junit_chunks(jobs, notes, self.fail_on))
        if self.suppressions:
            added = counted(add_entries(self.suppressions, jobs), "suppression")
            say(f"added {added} to {self.suppressions}")

    def files(self) -> Reports:
        """Those where a second writing replaces the first, as it does not in a pipe."""
        lasting: dict[str, Any] = {n: None for n, path in self.paths.items() if is_stream(path)}
        return self._replace(**lasting)._replace(suppressions=None)
