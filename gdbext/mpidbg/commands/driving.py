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
from .alarms import ALARM, alarm_after, breakpoints_of, hearing_alarms
from .base import quietly, settings
from .inferiors import (
    SILENCE,
    frames,
    inferior_for,
    is_users,
    select_target,
    select_thread,
    stack_pointer,
)

_AT_MAIN = 0  # among the numbers of breakpoints
_SI_TKILL = -6
_STEP_SECONDS = 0.05


class _Break(gdb.Breakpoint):
    def __init__(self, location: str, pids: set[int], test: str) -> None:
        super().__init__(location, internal=True)
        self.silent, self._pids, self._test = True, pids, test

    def stop(self) -> bool:
        if gdb.selected_inferior().pid not in self._pids:
            return False
        try:
            return not self._test or bool(gdb.parse_and_eval(self._test))
        except gdb.error:
            return True  # as gdb's own conditions do


class _Waypoint(gdb.Breakpoint):
    """For the selected thread's return to a frame."""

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


def _has_called(frame: gdb.Frame) -> bool:
    """A function that is not inlined."""
    return (int(frame.pc()), stack_pointer(frame)) != (_pc(), stack_pointer(gdb.newest_frame()))


def _is_at_heading(frame: gdb.Frame) -> bool:
    function = frame.function()
    if not function or frame.type() != gdb.NORMAL_FRAME or _has_called(frame):
        return False
    return frame.find_sal().line == gdb.find_pc_line(int(function.value().address)).line


def _is_linkers(frame: gdb.Frame) -> bool:
    """On the way from a call to its function in a shared library."""
    pc = int(frame.pc())
    if os.path.basename(gdb.solib_name(pc) or "").startswith("ld-"):
        return True
    stubs = re.findall(r"^\s*(0x\w+) - (0x\w+) is \.plt", quietly("info files"), re.MULTILINE)
    return any(int(low, 16) <= pc < int(high, 16) for low, high in stubs)


class _Goal:
    def __init__(self, target: Target, action: str) -> None:
        select_target(target)
        self.target, self.action = target, action
        self.thread, self._frame = gdb.selected_thread(), gdb.selected_frame()
        self._line = self._frame.find_sal().line
        self._is_main = not self._frame.older()
        self._waypoint: _Waypoint | None = None
        self._berth = _hits.get(self.thread.global_num)  # until it has left that breakpoint
        self._was_held_back = self._is_entering = False
        self.command = ""  # the step that it needs next, if any
        self.halt: Halt | None = None
        if action in ("next", "step") and not self._line:
            self.stop("cannot step without a source line,")
        elif action == "finish" and self._is_main:
            self.stop("cannot finish the outermost frame,")
        else:
            self.reconsider()

    def drop_waypoint(self) -> None:
        if self._waypoint and self._waypoint.is_valid():
            self._waypoint.delete()
        self._waypoint = None

    def stop(self, why: str = "") -> None:
        self.drop_waypoint()
        self.halt = Halt("stopped", why, *_whereabouts(gdb.selected_thread().ptid[1]))

    def _has_left_main(self) -> bool:
        """What follows is not the user's code."""
        return self._is_main and self.action in ("next", "step") and not self._frame.is_valid()

    def reconsider(self) -> None:
        """Its thread is selected."""
        self.drop_waypoint()
        if self._berth != _pc():
            self._berth = None
        self.command, frame = "stepi" if self._berth else "", self._frame
        if self._has_left_main():
            self.action = "continue"
        if self.action in ("continue", "start"):
            return
        if not frame.is_valid():
            self.stop()
        elif self.action == "finish" and frame.type() != gdb.INLINE_FRAME:
            self._waypoint = _Waypoint(frame.older() or frame)
        elif _has_called(frame) and self._is_entering:
            self._go_on_into(frame.newer() or frame)
        elif _has_called(frame):
            self._waypoint = _Waypoint(frame)
        elif self.action != "finish" and frame.find_sal().line != self._line:
            self.stop()
        else:
            self.command, self._is_entering = "step" if self.action == "step" else "next", False

    def _go_on_into(self, callee: gdb.Frame) -> None:
        """With a step that was cut short in a call."""
        if is_users(callee) and _is_at_heading(callee):
            self.command = "step"
        elif is_users(callee):
            self.stop()
        elif not _is_linkers(callee):
            self._waypoint = _Waypoint(self._frame)
        elif _has_called(callee):
            self._waypoint = _Waypoint(callee)
        else:
            self.command = "stepi"

    def _is_echo(self) -> bool:
        """Where another thread's stop cuts a step off a breakpoint short, gdb hits it again."""
        return self._was_held_back and gdb.selected_thread() == self.thread and _pc() == self._berth

    def _is_freeze(self, name: str) -> bool:
        """The shim holds the other threads of a crashed rank by sending them its signal."""
        earlier, thread = _received.get(self.target.pid, (None, 0))
        with contextlib.suppress(gdb.error), settings({"language": "c"}):
            is_sent = int(gdb.parse_and_eval("$_siginfo.si_code")) == _SI_TKILL
            return is_sent and name == earlier and thread != gdb.selected_thread().global_num
        return False

    def take(self, event: Any) -> None:
        """A stop of one of its rank's threads, which is selected."""
        name = getattr(event, "stop_signal", None)
        points = breakpoints_of(event)
        name = name or (ALARM.name if hasattr(event, "breakpoints") and not points else None)
        if name and self._is_freeze(name):
            return
        if name and name not in (ALARM.name, "SIGSTOP", "SIGCONT", "SIGINT"):
            _received[self.target.pid] = name, gdb.selected_thread().global_num
            self.stop(f"received {name}")
        elif not name and self._is_echo():
            self._was_held_back = False
        elif any(point is not self._waypoint for point in points):
            self.stop()
        elif points:
            self.reconsider()
        elif self.command == "step" and not (name or self._is_entering or self._has_left_main()):
            self.stop()
        elif self.command and self.thread.is_valid():
            self.thread.switch()
            self._is_entering |= self.command == "step"
            self.reconsider()
            self._was_held_back = self._berth is not None

    def step(self) -> None:
        self.thread.switch()
        _resume(self.command, self.target.pid, _STEP_SECONDS)


_goals: dict[int, _Goal] = {}
_breakpoints: dict[int, _Break] = {}
_received: dict[int, tuple[str, int]] = {}  # the latest signal and its thread, by pid
_hits: dict[int, int] = {}  # the address of the latest breakpoint, by thread


def _pc() -> int:
    return int(gdb.newest_frame().pc())


def _note_hit(event: Any) -> None:
    if any(not isinstance(point, _Waypoint) for point in breakpoints_of(event)):
        with contextlib.suppress(gdb.error):
            _hits[gdb.selected_thread().global_num] = _pc()


gdb.events.stop.connect(_note_hit)


def _whereabouts(
    tid: int, crash: tuple[int, int] | None = None
) -> tuple[str, str, int, int, str | None]:
    """Of a thread of the selected rank: the rest of a Halt."""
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
        with alarm_after(pid, seconds):
            quietly(command)
    finally:
        gdb.events.stop.disconnect(note)
    for event in events[-1:]:
        for goal in _goals.values():
            if goal.target.pid == gdb.selected_inferior().pid and not goal.halt:
                goal.take(event)


def _pending() -> list[_Goal]:
    for goal in _goals.values():
        inferior = inferior_for(goal.target)
        if not goal.halt and not (inferior and inferior.threads()):
            goal.drop_waypoint()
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
    """`action` is continue, next, step, finish or start. No targets end the earlier goals."""
    _bury_the_killed()
    for goal in _goals.values():
        goal.drop_waypoint()
    _goals.clear()
    delete_breakpoints((), [_AT_MAIN])
    with settings(SILENCE):
        _goals.update((t.rank, _Goal(t, action)) for t in targets if inferior_for(t))
        if action == "start" and _goals:
            add_breakpoint(targets, _AT_MAIN, "MAIN__" if _has_symbol("MAIN__") else "main", "")


def _halt_if_crashed(target: Target) -> None:
    """The shim holds it from then on, so it would never stop by itself."""
    if target.crash_place and (goal := _goals.get(target.rank)) and goal in _pending():
        goal.drop_waypoint()
        select_target(target)
        goal.halt = Halt("stopped", "crashed", *_whereabouts(target.tid, target.crash_place))


def _bury_the_killed() -> bool:
    """gdb fails over a rank that was killed while it was stopped, or exited as it was stopped."""
    killed = [one for one in gdb.inferiors() if one.pid and procfs.is_dying(one.pid)]
    for inferior in killed:
        with contextlib.suppress(gdb.error):
            quietly(f"kill inferiors {inferior.num}")
    return any(not inferior.pid for inferior in killed)


def _on_its_way(goal: _Goal) -> Halt:
    if not goal.thread.is_valid():
        return Halt("running")
    try:
        goal.thread.switch()
        libraries = len(goal.thread.inferior.progspace.objfiles())
        return Halt("running", "", *_whereabouts(goal.thread.ptid[1]), libraries)
    except gdb.error:
        if not _bury_the_killed():
            raise
        return Halt("running")  # it had just exited, as the next slice will tell


def advance(targets: Sequence[Target], seconds: float) -> dict[int, Halt]:
    """Where each rank now is."""
    for target in targets:
        _halt_if_crashed(target)
    deadline = time.monotonic() + seconds
    is_start = all(goal.action == "start" for goal in _goals.values())
    with hearing_alarms(not is_start), settings({**SILENCE, "schedule-multiple": "off"}):
        while (pending := _pending()) and time.monotonic() < deadline:
            try:
                if stepper := next((goal for goal in pending if goal.command), None):
                    stepper.step()
                else:
                    _run(pending, deadline - time.monotonic())
            except gdb.error:
                if not _bury_the_killed():
                    raise
    halts = {rank: goal.halt for rank, goal in _goals.items() if goal.halt}
    return halts | {goal.target.rank: _on_its_way(goal) for goal in _pending()}


def add_breakpoint(targets: Sequence[Target], number: int, location: str, test: str) -> str | None:
    """Where it is; empty while no code there is loaded; None without a rank here."""
    if not (attached := [target for target in targets if inferior_for(target)]):
        return None
    select_target(attached[0])
    try:
        found = gdb.decode_line(location)[1] or ()
    except gdb.error:
        found = ()
    if not found and ":" not in location and not location.isidentifier():
        raise MpidbgError(f"there is no line or function {location}")
    _breakpoints[number] = point = _Break(location, {target.pid for target in attached}, test)
    # Before gdb 13, only the line of a function's heading is to be had.
    places = [one.source for one in getattr(point, "locations", ()) if one.source]
    places += [(one.symtab.filename, one.line) for one in found if one.symtab]
    return f"{os.path.basename(places[0][0])}:{places[0][1]}" if places else location * bool(found)


def delete_breakpoints(_: Sequence[Target], numbers: Sequence[int]) -> None:
    for point in filter(None, (_breakpoints.pop(number, None) for number in numbers)):
        if point.is_valid():
            point.delete()
