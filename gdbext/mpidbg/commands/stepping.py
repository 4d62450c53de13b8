"""Runs some of one node's ranks towards a goal each, for a slice of time.

gdb stops all ranks when one stops, and forgets a step that was cut short. So a step is a goal that
outlasts stops: gdb's own `next` for as long as that is quick, and a breakpoint for the way back
from a call that blocks.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Sequence
from typing import Any

import gdb

from ..errors import MpidbgError
from ..model.bindings import public_call
from ..model.motion import Halt
from ..read import procfs
from ..snapshot.gdb_interface import Target
from .console import quietly, settings
from .inferiors import (
    SILENCE,
    frames,
    inferior_for,
    is_users,
    select_target,
    select_thread,
    stack_pointer,
)
from .interrupts import INTERRUPT, breakpoints_of, catching_interrupts, interrupt_after

_AT_MAIN = 0  # among the numbers of breakpoints
_SI_TKILL = -6
_STEP_SECONDS = 0.05


class _RankBreakpoint(gdb.Breakpoint):
    def __init__(self, location: str, pids: set[int], condition: str) -> None:
        super().__init__(location, internal=True)
        self.silent, self._pids, self._condition = True, pids, condition

    def stop(self) -> bool:
        if gdb.selected_inferior().pid not in self._pids:
            return False
        try:
            return not self._condition or bool(gdb.parse_and_eval(self._condition))
        except gdb.error:
            return True  # as gdb's own conditions do


class _ReturnBreakpoint(gdb.Breakpoint):
    """Stops the selected thread when it returns to a frame."""

    def __init__(self, frame: gdb.Frame) -> None:
        # gdb would put it at the same address in other ranks too, whatever lies there.
        own = f"$_inferior == {gdb.selected_inferior().num}"
        with settings({"language": "c"}):
            super().__init__(f"*({own} ? {int(frame.pc()):#x} : (long) &abort)", internal=True)
        self.silent, self.thread = True, gdb.selected_thread().global_num
        self._sp = stack_pointer(frame)

    def stop(self) -> bool:
        return stack_pointer(gdb.newest_frame()) >= self._sp  # or it is a recursion


def _has_symbol(name: str) -> bool:
    with contextlib.suppress(gdb.error), settings({"language": "c"}):
        return bool(quietly(f"info address {name}"))
    return False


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


class _Goal:
    """One rank's continue, next, step or finish, until it is done."""

    def __init__(self, target: Target, action: str) -> None:
        select_target(target)
        self.target, self.action = target, action
        self.thread, self._frame = gdb.selected_thread(), gdb.selected_frame()
        self._line = self._frame.find_sal().line
        self._is_main = not self._frame.older()
        self._return_point: _ReturnBreakpoint | None = None
        self._leaving_pc = _hits.get(self.thread.global_num)  # of the breakpoint that it stands on
        self._was_cut_short = self._is_entering = False
        self.command = ""  # the step that it needs next, if any
        self.halt: Halt | None = None
        if action in ("next", "step") and not self._line:
            self.stop("cannot step without a source line,")
        elif action == "finish" and self._is_main:
            self.stop("cannot finish the outermost frame,")
        else:
            self.plan_next_move()

    def delete_return_point(self) -> None:
        if self._return_point and self._return_point.is_valid():
            self._return_point.delete()
        self._return_point = None

    def stop(self, why: str = "") -> None:
        self.delete_return_point()
        self.halt = Halt("stopped", why, *_position(gdb.selected_thread().ptid[1]))

    def _has_left_main(self) -> bool:
        """What follows is not the user's code."""
        return self._is_main and self.action in ("next", "step") and not self._frame.is_valid()

    def plan_next_move(self) -> None:
        """Its thread must be selected."""
        self.delete_return_point()
        if self._leaving_pc != _pc():
            self._leaving_pc = None
        self.command, frame = "stepi" if self._leaving_pc else "", self._frame
        if self._has_left_main():
            self.action = "continue"
        if self.action in ("continue", "start"):
            return
        if not frame.is_valid():
            self.stop()
        elif self.action == "finish" and frame.type() != gdb.INLINE_FRAME:
            self._return_point = _ReturnBreakpoint(frame.older() or frame)
        elif _is_in_a_call(frame) and self._is_entering:
            self._go_on_into(frame.newer() or frame)
        elif _is_in_a_call(frame):
            self._return_point = _ReturnBreakpoint(frame)
        elif self.action != "finish" and frame.find_sal().line != self._line:
            self.stop()
        else:
            self.command, self._is_entering = "step" if self.action == "step" else "next", False

    def _go_on_into(self, callee: gdb.Frame) -> None:
        """Goes on with a step that was cut short in a call."""
        if is_users(callee) and _is_at_entry(callee):
            self.command = "step"
        elif is_users(callee):
            self.stop()
        elif not _is_in_dynamic_linker(callee):
            self._return_point = _ReturnBreakpoint(self._frame)
        elif _is_in_a_call(callee):
            self._return_point = _ReturnBreakpoint(callee)
        else:
            self.command = "stepi"

    def _is_repeated_hit(self) -> bool:
        """Where another thread's stop cuts a step off a breakpoint short, gdb hits it again."""
        return (
            self._was_cut_short
            and gdb.selected_thread() == self.thread
            and _pc() == self._leaving_pc
        )

    def _is_freeze(self, name: str) -> bool:
        """The shim holds the other threads of a crashed rank by sending them its signal."""
        earlier, thread = _received.get(self.target.pid, (None, 0))
        with contextlib.suppress(gdb.error), settings({"language": "c"}):
            is_sent = int(gdb.parse_and_eval("$_siginfo.si_code")) == _SI_TKILL
            return is_sent and name == earlier and thread != gdb.selected_thread().global_num
        return False

    def handle_stop(self, event: Any) -> None:
        """One of the rank's threads has stopped, and is selected."""
        name = getattr(event, "stop_signal", None)
        points = breakpoints_of(event)
        name = name or (INTERRUPT.name if hasattr(event, "breakpoints") and not points else None)
        if name and self._is_freeze(name):
            return
        if name and name not in (INTERRUPT.name, "SIGSTOP", "SIGCONT", "SIGINT"):
            _received[self.target.pid] = name, gdb.selected_thread().global_num
            self.stop(f"received {name}")
        elif not name and self._is_repeated_hit():
            self._was_cut_short = False
        elif any(point is not self._return_point for point in points):
            self.stop()
        elif points:
            self.plan_next_move()
        elif self.command == "step" and not (name or self._is_entering or self._has_left_main()):
            self.stop()
        elif self.command and self.thread.is_valid():
            self.thread.switch()
            self._is_entering |= self.command == "step"
            self.plan_next_move()
            self._was_cut_short = self._leaving_pc is not None

    def step(self) -> None:
        self.thread.switch()
        _resume(self.command, self.target.pid, _STEP_SECONDS)


_goals: dict[int, _Goal] = {}
_breakpoints: dict[int, _RankBreakpoint] = {}
_received: dict[int, tuple[str, int]] = {}  # the latest signal and its thread, by pid
_hits: dict[int, int] = {}  # the address of the latest breakpoint, by thread


def _pc() -> int:
    return int(gdb.newest_frame().pc())


def _note_hit(event: Any) -> None:
    if any(not isinstance(point, _ReturnBreakpoint) for point in breakpoints_of(event)):
        with contextlib.suppress(gdb.error):
            _hits[gdb.selected_thread().global_num] = _pc()


gdb.events.stop.connect(_note_hit)


def _position(
    tid: int, crash: tuple[int, int] | None = None
) -> tuple[str, str, int, int, str | None]:
    """Where a thread of the selected rank is, as the fields of a Halt."""
    select_thread(gdb.selected_inferior(), tid, crash)
    frame = gdb.selected_frame()
    calls = [name for name in (public_call(one.name()) for one in frames()) if name]
    place = frame.find_sal()
    file = place.symtab.fullname() if place.symtab else ""
    return frame.name() or "", file, place.line, tid, calls[-1] if calls else None


def _resume(command: str, pid: int, seconds: float) -> None:
    events: list[Any] = []
    gdb.events.stop.connect(note := events.append)
    try:
        with interrupt_after(pid, seconds):
            quietly(command)
    finally:
        gdb.events.stop.disconnect(note)
    for event in events[-1:]:
        for goal in _goals.values():
            if goal.target.pid == gdb.selected_inferior().pid and not goal.halt:
                goal.handle_stop(event)


def _pending() -> list[_Goal]:
    for goal in _goals.values():
        inferior = inferior_for(goal.target)
        if not goal.halt and not (inferior and inferior.threads()):
            goal.delete_return_point()
            goal.halt = Halt("ended")
        elif not goal.halt and inferior and not goal.thread.is_valid():
            goal.thread, goal.command = inferior.threads()[0], ""
    return [goal for goal in _goals.values() if not goal.halt]


def _run(goals: Sequence[_Goal], seconds: float) -> None:
    *others, last = goals
    for goal in others:
        goal.thread.switch()
        quietly("continue &")
    last.thread.switch()
    _resume("continue", last.target.pid, seconds)


def begin(targets: Sequence[Target], action: str) -> None:
    """`action` is continue, next, step, finish or start. It replaces all earlier goals."""
    _drop_dead_inferiors()
    for goal in _goals.values():
        goal.delete_return_point()
    _goals.clear()
    delete_breakpoints((), [_AT_MAIN])
    with settings(SILENCE):
        _goals.update((t.rank, _Goal(t, action)) for t in targets if inferior_for(t))
        if action == "start" and _goals:
            add_breakpoint(targets, _AT_MAIN, "MAIN__" if _has_symbol("MAIN__") else "main", "")


def _halt_if_crashed(target: Target) -> None:
    """The shim holds it from then on, so it would never stop by itself."""
    if target.crash_place and (goal := _goals.get(target.rank)) and goal in _pending():
        goal.delete_return_point()
        select_target(target)
        goal.halt = Halt("stopped", "crashed", *_position(target.tid, target.crash_place))


def _drop_dead_inferiors() -> bool:
    """gdb fails over a rank that was killed while it was stopped, or exited as it was stopped."""
    killed = [one for one in gdb.inferiors() if one.pid and procfs.is_dying(one.pid)]
    for inferior in killed:
        with contextlib.suppress(gdb.error):
            quietly(f"kill inferiors {inferior.num}")
    return any(not inferior.pid for inferior in killed)


def _running_halt(goal: _Goal) -> Halt:
    if not goal.thread.is_valid():
        return Halt("running")
    try:
        goal.thread.switch()
        libraries = len(goal.thread.inferior.progspace.objfiles())
        return Halt("running", "", *_position(goal.thread.ptid[1]), libraries)
    except gdb.error:
        if not _drop_dead_inferiors():
            raise
        return Halt("running")  # it had just exited, as the next slice will tell


def advance(targets: Sequence[Target], seconds: float) -> dict[int, Halt]:
    """Where each rank now is."""
    for target in targets:
        _halt_if_crashed(target)
    deadline = time.monotonic() + seconds
    is_start = all(goal.action == "start" for goal in _goals.values())
    with catching_interrupts(not is_start), settings({**SILENCE, "schedule-multiple": "off"}):
        while (pending := _pending()) and time.monotonic() < deadline:
            try:
                if stepper := next((goal for goal in pending if goal.command), None):
                    stepper.step()
                else:
                    _run(pending, deadline - time.monotonic())
            except gdb.error:
                if not _drop_dead_inferiors():
                    raise
    halts = {rank: goal.halt for rank, goal in _goals.items() if goal.halt}
    return halts | {goal.target.rank: _running_halt(goal) for goal in _pending()}


def add_breakpoint(
    targets: Sequence[Target], number: int, location: str, condition: str
) -> str | None:
    """Returns its place, which is empty while that code is not loaded. None if no rank is here."""
    if not (attached := [target for target in targets if inferior_for(target)]):
        return None
    select_target(attached[0])
    try:
        found = gdb.decode_line(location)[1] or ()
    except gdb.error:
        found = ()
    if not found and ":" not in location and not location.isidentifier():
        raise MpidbgError(f"there is no line or function {location}")
    _breakpoints[number] = point = _RankBreakpoint(
        location, {target.pid for target in attached}, condition
    )
    # Before gdb 13, only the line of a function's heading is to be had.
    places = [one.source for one in getattr(point, "locations", ()) if one.source]
    places += [(one.symtab.filename, one.line) for one in found if one.symtab]
    if places:
        return f"{os.path.basename(places[0][0])}:{places[0][1]}"
    return location if found else ""


def delete_breakpoints(_: Sequence[Target], numbers: Sequence[int]) -> None:
    for point in filter(None, (_breakpoints.pop(number, None) for number in numbers)):
        if point.is_valid():
            point.delete()
