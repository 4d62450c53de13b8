"""Where a thread has stopped, and what is shown when ranks have."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import gdb

from ...model.bindings import public_call
from ...model.motion import Halt
from ...read.symbols.source import lines_around
from ...render.motion import halts_line
from ...snapshot.gdb_interface import Target
from ..console import show
from ..ranks.inferiors import frames, select_target, select_thread
from ..values.python_values import python_position
from .traps import Trap

stopped_threads: dict[int, int] = {}  # by pid, until the rank runs again


def position(
    tid: int, crash: tuple[int, int] | None = None
) -> tuple[str, str, int, int, str | None]:
    """Where a thread of the selected rank is, as the fields of a Halt."""
    select_thread(gdb.selected_inferior(), tid, crash)
    frame = gdb.selected_frame()
    calls = [name for name in (public_call(one.name()) for one in frames()) if name]
    place = frame.find_sal()
    file = place.symtab.fullname() if place.symtab else ""
    function, file, line = python_position() or (frame.name() or "", file, place.line)
    return function, file, line, tid, calls[-1] if calls else None


def halt_here(why: str = "", causes: Sequence[gdb.Breakpoint] = ()) -> Halt:
    """Of the selected thread, whose innermost frame of the user's own it selects."""
    halt = Halt("stopped", why, *position(gdb.selected_thread().ptid[1]))
    stopped_threads[gdb.selected_inferior().pid] = halt.tid
    for cause in causes:
        if isinstance(cause, Trap):
            halt = cause.describe(halt)
    return halt


def select_stopped(target: Target) -> None:
    """The thread that has made the rank stop, if one has."""
    tid = target.tid if target.crash_place else stopped_threads.get(target.pid, target.tid)
    select_target(target._replace(tid=tid))


def show_halts(halts: Mapping[int, Halt], is_start: bool = False) -> None:
    show([halts_line(halts) or "None of those ranks is attached."])
    stopped = (halt for _, halt in sorted(halts.items()) if halt.state == "stopped")
    for file, line in dict.fromkeys((halt.file, halt.line) for halt in stopped if halt.line):
        if text := lines_around(file, line).get(line):
            show([f"{line}  {text.expandtabs(4)}"])
            # gfortran 12 does this to `call MPI_Init(ierror)` from the module mpi, and g++
            # to a main() that has an array of variable length.
            if is_start and re.match(r"\s*(end\s*program\b|(end|})\s*$)", text, re.IGNORECASE):
                show(["This is the first statement; the compiler has given it that line."])
