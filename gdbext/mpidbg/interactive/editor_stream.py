"""Stands between gdb and an editor, so that the editor reads only well-formed MI records.

The job's output becomes console records. An `mpi` command may stop and resume the ranks many times,
and an editor would act on each stop, so it is told only of the last: see commands/editor.py.
"""

from __future__ import annotations

import contextlib
import os
import re
import select

from ..model.machine_interface import BEGIN, END, RECORD, quoted
from ..wire import write_all

_RESUMED = re.compile(rb"(\d*)\^running")
_HIDDEN = (
    *(b"*running", b"*stopped", b"(gdb)", b"=thread-selected", b"=cmd-param-changed"),
    b'~"[Switching to ',
)
_PROMPT = b"(gdb) "
_LONGEST_TEXT = 1 << 16
_LAST_SECONDS = 10  # for the job's output, once gdb has gone


def _as_console_text(data: bytes) -> bytes:
    return b"~" + quoted(data)


class _Step:
    """What gdb says between BEGIN and END."""

    def __init__(self) -> None:
        self._token: bytes | None = None  # of a command that gdb has answered with ^running
        self._last_stop = b""
        # What it prints on the way to a stop, which we hide at a prompt too.
        self._chatter: list[bytes] | None = None

    def lines_for(self, line: bytes) -> list[bytes]:
        if line.startswith((b"*running", b"=thread-group-started")):
            self._chatter = self._chatter or []
        elif line.startswith(b"*stopped"):
            self._chatter, self._last_stop = None, line
        elif line.startswith(b"~") and self._chatter is not None:
            self._chatter.append(line)
            return []
        elif resumed := _RESUMED.match(line):
            is_first, self._token = self._token is None, self._token or resumed[1]
            return [b'*running,thread-id="all"'] if is_first else []
        return [] if line.startswith(_HIDDEN) else [line]

    def end(self, outcome: bytes, record: bytes) -> list[bytes]:
        if outcome == b"running":
            return []
        # After ^running, gdb gives no other result but an error.
        result = [self._token + b"^done"] if self._token is not None and outcome == b"done" else []
        last = filter(None, [record or self._last_stop])
        return [*(self._chatter or ()), *result, *last, *([_PROMPT] if result else [])]


class RecordFilter:
    """Takes gdb's lines, and gives the editor's."""

    def __init__(self) -> None:
        self._step: _Step | None = None

    def lines_for(self, line: bytes) -> list[bytes]:
        if RECORD.match(line):
            return self._step.lines_for(line) if self._step else [line]
        text, mark, rest = line.partition(BEGIN if line.endswith(BEGIN) else END)
        # Not from gdb itself, but for example from its `shell`, and perhaps with no end of line.
        lines = [_as_console_text(text + b"\n")] if text or not mark else []
        if mark == END and self._step:
            lines += self._step.end(*rest.partition(b" ")[::2])
        if mark:
            self._step = _Step() if mark == BEGIN else None
        return lines


def _relay(records: int, text: int) -> None:
    record_filter, unfinished = RecordFilter(), b""
    sources = [records, text]
    while sources:
        ready = select.select(sources, [], [], None if records in sources else _LAST_SECONDS)[0]
        if not ready:
            return
        for source in ready:
            data = os.read(source, _LONGEST_TEXT)
            if not data:
                sources.remove(source)
            if source == text:
                lines = list(map(_as_console_text, data.splitlines(keepends=True)))
            else:
                *whole, unfinished = (unfinished + data).split(b"\n")
                lines = [one for line in whole for one in record_filter.lines_for(line)]
            with contextlib.suppress(OSError):  # the editor has gone, and gdb will notice
                write_all(1, b"".join(line + b"\n" for line in lines))


def relay_output() -> None:
    """From here on, standard output is for gdb's records, and standard error for any text."""
    (records, to_records), (text, to_text) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        try:
            if not os.fork():  # gdb must not find a child that it does not know
                os.setsid()  # signals are for gdb
                for fd in 0, to_records, to_text:
                    os.close(fd)
                _relay(records, text)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.dup2(to_records, 1)
    os.dup2(to_text, 2)
    for fd in records, to_records, text, to_text:
        os.close(fd)
