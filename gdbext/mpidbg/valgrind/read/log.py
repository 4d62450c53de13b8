"""Reads one log of memcheck's, text or XML or both, as a stream."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TextIO

from ...errors import MpidbgError, UsageError
from ..model import Log
from .prefixes import LONGEST_LINE, split_label, untagged
from .reports import Sink
from .text import TextReader
from .xml import XmlReader, starts_xml

LARGEST_LOG = 2 << 30
MOST_PROCESSES = 200_000

_TOO_LARGE = f"it is larger than {LARGEST_LOG >> 30} GiB; give valgrind a --log-file for each rank"


class _Lines:
    """A very long line comes in pieces."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.has_text = False
        self.has_nulls = False

    def __iter__(self) -> Iterator[str]:
        size = 0
        while line := self._stream.readline(LONGEST_LINE):
            if size < LONGEST_LINE:
                self.has_nulls |= "\0" in line
            self.has_text = self.has_text or not line.isspace()
            size += len(line)
            if size > LARGEST_LOG:
                raise MpidbgError(_TOO_LARGE)
            yield line


class _Documents:
    """Sorts lines of XML by the rank in their prefix."""

    def __init__(self, log: Log, sink: Sink) -> None:
        self._log = log
        self._sink = sink
        self.readers: dict[int | None, XmlReader] = {}
        self._unfinished: XmlReader | None = None  # it has had only a piece of a line

    def feed(self, tag: int | None, line: str) -> None:
        reader, is_whole = self._unfinished, line.endswith("\n")
        if reader is None:
            label, line = split_label(line)
            rank = label if tag is None else tag
            if rank not in self.readers and starts_xml(line):
                self.readers[rank] = XmlReader(self._log, rank, self._sink)
            reader = self.readers.get(rank)
        if reader:
            reader.feed(line)
        self._unfinished = None if is_whole else reader


def _read(lines: _Lines, log: Log, sink: Sink) -> None:
    text, documents = TextReader(log, sink), _Documents(log, sink)
    try:
        for tag, line in untagged(lines):
            if not text.feed(tag, line) and (documents.readers or "<" in line):
                documents.feed(tag, line)
            if max(len(log.processes), len(documents.readers)) > MOST_PROCESSES:
                raise MpidbgError(f"it has more than {MOST_PROCESSES:,} processes; split it")
    finally:
        text.finish()
        for reader in documents.readers.values():
            reader.finish()


def read_log(path: str, log: Log, sink: Sink) -> None:
    """`-` is standard input. What was read before a failure has gone to the sink, and stays."""
    try:
        with open(
            0 if path == "-" else path, encoding="utf-8-sig", errors="replace", closefd=path != "-"
        ) as stream:
            if os.fstat(stream.fileno()).st_size > LARGEST_LOG:
                raise MpidbgError(_TOO_LARGE)
            lines = _Lines(stream)
            _read(lines, log, sink)
    except IsADirectoryError as error:
        raise UsageError("it is a folder; name the logs in it") from error
    except FileNotFoundError as error:
        raise UsageError(str(error.strerror)) from error
    except OSError as error:
        raise MpidbgError(str(error.strerror)) from error
    log.empty = not lines.has_text
    if log.processes or log.ranks_by_pid or log.empty:
        return
    if lines.has_nulls:
        raise UsageError("it is not UTF-8 text; unpack or convert it first")
    raise UsageError("it holds no output of memcheck's: no line with ==PID==, and none of its XML")
