"""Makes a job look like one program to an editor that drives gdb's machine interface."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import gdb

from ..model.machine_interface import BEGIN, END, RECORD, quoted, unquoted
from ..wire import write_all
from . import session
from .console import output_filters, quietly

_is_served = False
_is_inside = False
_stops = 0


def _mark(line: bytes) -> None:
    gdb.flush()
    write_all(1, line + b"\n")


def _plain_text(captured: str) -> str:
    """gdb 18 captures a command's output as records, along with those meant for the editor."""
    text = b""
    for line in os.fsencode(captured).splitlines(keepends=True):
        if not RECORD.match(line):
            text += line
        elif line[:1] in b"~@&":
            text += unquoted(line[1:].rstrip())
        else:
            _mark(line.rstrip(b"\n"))
    return os.fsdecode(text)


def _selection() -> tuple[int, bytes]:
    """The selected thread's number and frame. Without a stopped one, the number is 0."""
    try:
        thread, frame = gdb.selected_thread(), gdb.selected_frame()
    except gdb.error:
        return 0, b""
    fields = {"level": str(frame.level()), "addr": f"{int(frame.pc()):#018x}"}
    fields["func"] = frame.name() or "??"
    if (place := frame.find_sal()).symtab:
        fields.update(file=place.symtab.filename, fullname=place.symtab.fullname())
        fields.update(line=str(place.line))
    text = b",".join(b"%b=%b" % (k.encode(), quoted(os.fsencode(v))) for k, v in fields.items())
    return thread.global_num, b"frame={%b,args=[]}" % text


def _name_threads() -> None:
    """An editor lists all ranks' threads as one program's."""
    job = session.current()
    ranks = {process.pid: process.rank for process in job.live.ranks} if job else {}
    for inferior in (one for one in gdb.inferiors() if one.pid in ranks):
        for thread in inferior.threads():
            own = "" if thread.ptid[1] in (0, inferior.pid) else f", thread {thread.num}"
            thread.name = f"rank {ranks[inferior.pid]}{own}"


@contextlib.contextmanager
def as_one_step(is_start: bool = False) -> Iterator[None]:
    """The editor hears of at most one stop in the block, or else of a change of selection."""
    global _is_inside
    if _is_inside or not _is_served:
        yield
        return
    before, stops, outcome = _selection(), _stops, b"error"
    _is_inside = True
    _mark(BEGIN)
    try:
        yield
        outcome = b"error" if is_start else b"done"  # no command awaits the start's result
    finally:
        _is_inside = False
        _name_threads()
        thread, frame = _selection()
        record = b""
        if thread and (is_start or stops != _stops):
            reason = b"" if is_start else b'reason="end-stepping-range",'  # as after `attach`
            record = b'*stopped,%b%b,thread-id="%d",stopped-threads="all"' % (reason, frame, thread)
        elif thread and (thread, frame) != before:
            record = b'=thread-selected,id="%d",%b' % (thread, frame)
        _mark(END + outcome + b" " + record)


def _living_threads() -> list[gdb.InferiorThread]:
    return [thread for inferior in gdb.inferiors() for thread in inferior.threads()]


def _run_on() -> None:
    global _is_inside
    outcome = b"error"
    with contextlib.suppress(gdb.error, IndexError):
        _living_threads()[0].switch()
        quietly("continue &")
        outcome = b"running"
    _is_inside = False
    _mark(END + outcome + b" ")


def _on_exit(event: Any) -> None:
    """An editor ends the session at the first exit, while other ranks may still write results."""
    global _is_inside
    others = [thread for thread in _living_threads() if thread.inferior != event.inferior]
    if others and getattr(event, "exit_code", None) == 0 and not _is_inside:
        _is_inside = True
        _mark(BEGIN)
        gdb.post_event(_run_on)


def _on_stop(_: object) -> None:
    global _stops
    _stops += 1
    if not _is_inside:
        _name_threads()


def serve() -> None:
    """For a gdb whose output passes through interactive/editor_stream.py."""
    global _is_served
    _is_served = True
    if quietly("echo plain") != "plain":
        output_filters.append(_plain_text)
    quietly("set mi-async on")  # editors ask for it, but gdb refuses once it has attached
    gdb.events.stop.connect(_on_stop)
    gdb.events.exited.connect(_on_exit)
