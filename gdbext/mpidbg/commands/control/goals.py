"""One rank's continue, next, step, finish or until, which outlasts stops.

gdb stops all ranks when one stops, and forgets a step that was cut short. So a goal uses gdb's own
`next` for as long as that is quick, and a breakpoint for the way back from a call that blocks.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from typing import Any

import gdb

from ...errors import MpidbgError
from ...model.motion import Halt, Motion
from ...snapshot.gdb_interface import Target
from ..console import quietly
from ..ranks.inferiors import frames, is_users, select_thread, stack_pointer
from . import python_breakpoints
from .breakpoints import LocationTrap, lines_of
from .conditions import language_here
from .halts import halt_here, select_stopped, stopped_threads
from .interrupts import INTERRUPT, is_interrupt, signal_info, signal_of
from .traps import ReturnTrap, causes_of

_SI_TKILL = -6
_STEPS = "next", "step", "until"
_MOST_LINES_AHEAD = 64

_hits: dict[int, int] = {}  # the address of the latest breakpoint, by thread


def _pc() -> int:
    return int(gdb.newest_frame().pc())


def _note_hit(event: Any) -> None:
    if not is_interrupt(event) and any(not isinstance(p, ReturnTrap) for p in causes_of(event)):
        with contextlib.suppress(gdb.error):
            _hits[gdb.selected_thread().global_num] = _pc()


gdb.events.stop.connect(_note_hit)


def _is_in_a_call(frame: gdb.Frame) -> bool:
    """Whether `frame` has called a function that is not inlined."""
    return (int(frame.pc()), stack_pointer(frame)) != (_pc(), stack_pointer(gdb.newest_frame()))


def _is_at_entry(frame: gdb.Frame) -> bool:
    function = frame.function()
    if not function or frame.type() != gdb.NORMAL_FRAME or _is_in_a_call(frame):
        return False
    return frame.find_sal().line == gdb.find_pc_line(int(function.value().address)).line


def _is_in_dynamic_linker(frame: gdb.Frame) -> bool:
    """Whether it is on the way from a call to its function in a shared library."""
    pc = int(frame.pc())
    if os.path.basename(gdb.solib_name(pc) or "").startswith("ld-"):
        return True
    stubs = re.findall(r"^\s*(0x\w+) - (0x\w+) is \.plt", quietly("info files"), re.MULTILINE)
    return any(int(low, 16) <= pc < int(high, 16) for low, high in stubs)


def _is_in_fortran_stub() -> bool:
    """gfortran's main() calls the program, which has no symbol if it is inlined there."""
    return gdb.selected_frame().name() == "main" and language_here() == "fortran"


def _function_of(frame: gdb.Frame) -> range:
    """The addresses of its code."""
    with contextlib.suppress(RuntimeError):  # it has no debug information
        block: gdb.Block | None = frame.block()
        while block and not block.function:
            block = block.superblock
        if block:
            return range(block.start, block.end)
    return range(0)


def _takes_breakpoint(location: str) -> bool:
    """Optimised code has lines with instructions but no statement, which gdb refuses."""
    try:
        return bool(lines_of(location))
    except MpidbgError:
        return False


def _lines_after(frame: gdb.Frame, line: int) -> list[str]:
    symtab, code = frame.find_sal().symtab, _function_of(frame)
    later = {entry.line for entry in symtab.linetable() if entry.line > line and entry.pc in code}
    locations = [f"'{symtab.filename}':{number}" for number in sorted(later)[:_MOST_LINES_AHEAD]]
    return [one for one in locations if one in _destinations or _takes_breakpoint(one)]


class _Destination(LocationTrap):
    """A breakpoint is in all ranks, so the goals that lead to one location share it."""

    def __init__(self, location: str) -> None:
        super().__init__(location, [])
        self.frames: dict[int, gdb.Frame | None] = {}  # the only one that counts, by rank

    def fires(self, rank: int) -> bool:
        frame = self.frames[rank]
        return frame == gdb.newest_frame() if frame else super().fires(rank)


_destinations: dict[str, _Destination] = {}


def delete_destinations() -> None:
    while _destinations:
        _destinations.popitem()[1].discard()


class Goal:
    def __init__(self, target: Target, motion: Motion) -> None:
        select_stopped(target)
        stopped_threads.pop(target.pid, None)
        self.target, self.motion, self._times_left = target, motion, motion.times
        self.thread = gdb.selected_thread()
        self._return_point: ReturnTrap | None = None
        self._leaving_pc = _hits.get(self.thread.global_num)  # of the breakpoint that it stands on
        self.command = ""  # the step that it needs next, if any
        self.halt: Halt | None = None
        self._begin()

    def _begin(self) -> None:
        """From the selected frame."""
        self.action, location = self.motion.action, self.motion.location
        self._frame = gdb.selected_frame()
        self._line = self._frame.find_sal().line
        self._is_main = not self._frame.older() or self._frame.name() == "main"
        self._was_cut_short = self._is_entering = False
        if self.action == "start" and _is_in_fortran_stub():
            self.action = "step"
        elif self.action == "start":
            self._head_for([location], False)
        elif python_breakpoints.begin_step(self.target, self.motion):
            self.action = "continue"
        elif location:
            known = _destinations.get(location)
            if not (lines := known.lines if known else lines_of(location)):
                raise MpidbgError(f"{location} is in no code that is loaded; `mpi tbreak` can wait")
            code = _function_of(self._frame)
            self._head_for([location], any(line.pc in code for line in lines))
        elif self.action in _STEPS and not self._line:
            return self.stop("cannot step without a source line,")
        elif self.action == "finish" and self._is_main:
            return self.stop("cannot finish the outermost frame,")
        self.plan_next_move()

    def _head_for(self, locations: list[str], is_in_frame: bool) -> None:
        """One in its own function counts only in this call of it, and so does its return."""
        for location in locations:
            if location not in _destinations:
                _destinations[location] = _Destination(location)
            _destinations[location].ranks[self.target.pid] = self.target.rank
            _destinations[location].frames[self.target.rank] = self._frame if is_in_frame else None
        self.action = "finish" if is_in_frame and not self._is_main else "continue"

    def delete_return_point(self) -> None:
        if self._return_point:
            self._return_point.discard()
        self._return_point = None

    def _return_to(self, frame: gdb.Frame) -> None:
        self._return_point = ReturnTrap(self.target, frame)

    def stop(self, why: str = "", causes: Sequence[gdb.Breakpoint] = ()) -> None:
        self.delete_return_point()
        self.halt = halt_here(why, causes)

    def _arrive(self) -> None:
        self._times_left -= 1
        if self.thread.ptid[1] != self.target.pid and not any(map(is_users, frames())):
            # A worker that has left the user's code may never come back to it.
            select_thread(gdb.selected_inferior(), self.target.pid)
            return self.stop("went over to the main thread,")
        if not (_is_in_fortran_stub() if self.motion.action == "start" else self._times_left):
            return self.stop()
        select_thread(gdb.selected_inferior(), self.thread.ptid[1])
        self._begin()

    def _has_left_main(self) -> bool:
        """What follows is not the user's code."""
        return self._is_main and self.action in _STEPS and not self._frame.is_valid()

    def plan_next_move(self) -> None:
        """Its thread must be selected."""
        self.delete_return_point()
        if self._leaving_pc != _pc():
            self._leaving_pc = None
        self.command, frame = "stepi" if self._leaving_pc else "", self._frame
        if self._has_left_main():
            self.action = "continue"
        if self.action == "continue":
            return
        if not frame.is_valid():
            self._arrive()
        elif self.action == "finish" and frame.type() != gdb.INLINE_FRAME:
            self._return_to(frame.older() or frame)
        elif _is_in_a_call(frame) and self._is_entering:
            self._go_on_into(frame.newer() or frame)
        elif _is_in_a_call(frame):
            self._return_to(frame)
        elif self.action != "finish" and frame.find_sal().line != self._line:
            self._take_new_line()
        else:
            self.command, self._is_entering = "step" if self.action == "step" else "next", False

    def _take_new_line(self) -> None:
        if self.action == "until" and self._frame.find_sal().line < self._line:
            self._head_for(_lines_after(self._frame, self._line), True)  # far quicker than steps
            self.plan_next_move()
        else:
            self._arrive()

    def _go_on_into(self, callee: gdb.Frame) -> None:
        """Goes on with a step that was cut short in a call."""
        if is_users(callee) and _is_at_entry(callee):
            self.command = "step"
        elif is_users(callee):
            self._arrive()
        elif not _is_in_dynamic_linker(callee):
            self._return_to(self._frame)
        elif _is_in_a_call(callee):
            self._return_to(callee)
        else:
            self.command = "stepi"

    def _is_repeated_hit(self) -> bool:
        """Where another thread's stop cuts a step off a breakpoint short, gdb hits it again."""
        return (
            self._was_cut_short
            and gdb.selected_thread() == self.thread
            and _pc() == self._leaving_pc
        )

    def handle_stop(self, event: Any) -> None:
        """One of the rank's threads has stopped, and is selected."""
        name = signal_of(event)
        points = [] if is_interrupt(event) else causes_of(event)
        if name == "SIGSEGV" and signal_info("si_code") == _SI_TKILL:
            return  # that is how the shim holds the other threads of a crashed rank
        if name and name not in (INTERRUPT.name, "SIGSTOP", "SIGCONT", "SIGINT"):
            self.stop(f"received {name}")
        elif not name and self._is_repeated_hit():
            self._was_cut_short = False
        elif points and self.motion.action == "start" and _is_in_fortran_stub():
            self._begin()
        elif any(point is not self._return_point for point in points):
            self.stop(causes=points)
        elif points:
            self.plan_next_move()
        elif self.command == "step" and not (name or self._is_entering or self._has_left_main()):
            self._arrive()
        elif self.command and self.thread.is_valid():
            self.thread.switch()
            self._is_entering |= self.command == "step"
            self.plan_next_move()
            self._was_cut_short = self._leaving_pc is not None
