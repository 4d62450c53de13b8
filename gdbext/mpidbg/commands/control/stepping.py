"""Runs some of one node's ranks towards a goal each, for a slice of time."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from typing import Any

import gdb

from ...model.motion import Halt, Motion, Notice
from ...read import procfs
from ...snapshot.gdb_interface import Target
from ..console import quietly, settings
from ..ranks.calls import users_calls
from ..ranks.inferiors import SILENCE, inferior_for, select_target
from . import python_breakpoints, traps
from .breakpoints import lines_of
from .goals import Goal, delete_destinations
from .halts import position
from .interrupts import catching_interrupts, interrupt_after

_STEP_SECONDS = 0.05

_goals: dict[int, Goal] = {}


def _resume(command: str, pid: int, seconds: float) -> None:
    events: list[Any] = []
    gdb.events.stop.connect(note := events.append)
    try:
        with interrupt_after(pid, seconds), users_calls():
            quietly(command)
    finally:
        gdb.events.stop.disconnect(note)
    for event in events[-1:]:
        for goal in _goals.values():
            if goal.target.pid == gdb.selected_inferior().pid and not goal.halt:
                goal.handle_stop(event)


def _pending() -> list[Goal]:
    for goal in _goals.values():
        inferior = inferior_for(goal.target)
        if not goal.halt and not (inferior and inferior.threads()):
            goal.delete_return_point()
            goal.halt = Halt("ended")
        elif not goal.halt and inferior and not goal.thread.is_valid():
            goal.thread, goal.command = inferior.threads()[0], ""
    return [goal for goal in _goals.values() if not goal.halt]


def _run(goals: Sequence[Goal], seconds: float) -> None:
    *others, last = goals
    for goal in others:
        goal.thread.switch()
        quietly("continue &")
    last.thread.switch()
    _resume("continue", last.target.pid, seconds)


def begin(targets: Sequence[Target], motion: Motion) -> None:
    _drop_dead_inferiors()
    traps.hold_notices()
    with settings(SILENCE):
        for target in filter(inferior_for, targets):
            if motion.action == "start" and not motion.location:
                select_target(target)
                motion = motion._replace(location="MAIN__" if lines_of("MAIN__") else "main")
            _goals[target.rank] = Goal(target, motion)


def end(_: Sequence[Target]) -> list[Notice]:
    """Drops all goals, and returns what the traps have said on the way."""
    _drop_dead_inferiors()
    while _goals:
        _goals.popitem()[1].delete_return_point()
    delete_destinations()
    python_breakpoints.end_steps()
    traps.delete(())
    return traps.take_notices()


def _catch_up() -> None:
    late = {rank for trap in traps.kept() for rank in trap.catch_up()}
    for goal in _pending():
        if goal.target.rank in late:
            goal.thread.switch()
            goal.stop()


def _halt_if_crashed(target: Target) -> None:
    """The shim holds it from then on, so it would never stop by itself."""
    if target.crash_place and (goal := _goals.get(target.rank)) and goal in _pending():
        goal.delete_return_point()
        select_target(target)
        goal.halt = Halt("stopped", "crashed", *position(target.tid, target.crash_place))


def _drop_dead_inferiors() -> bool:
    """gdb fails over a rank that was killed while it was stopped, or exited as it was stopped."""
    killed = [one for one in gdb.inferiors() if one.pid and procfs.is_dying(one.pid)]
    for inferior in killed:
        with contextlib.suppress(gdb.error):
            quietly(f"kill inferiors {inferior.num}")
    return any(not inferior.pid for inferior in killed)


def _running_halt(goal: Goal) -> Halt:
    if not goal.thread.is_valid():
        return Halt("running")
    try:
        goal.thread.switch()
        libraries = len(goal.thread.inferior.progspace.objfiles())
        # The thread that was resumed may be a worker that waits for the one in MPI.
        tids = dict.fromkeys([goal.thread.ptid[1], goal.target.tid or goal.target.pid])
        halts = [Halt("running", "", *position(tid), libraries) for tid in tids]
        return next((halt for halt in halts if halt.call), halts[0])
    except gdb.error:
        if not _drop_dead_inferiors():
            raise
        return Halt("running")  # it had just exited, as the next slice will tell


def advance(targets: Sequence[Target], seconds: float) -> dict[int, Halt]:
    """Where each rank now is."""
    for target in targets:
        _halt_if_crashed(target)
    deadline = time.monotonic() + seconds
    is_start = all(goal.motion.action == "start" for goal in _goals.values())
    with catching_interrupts(not is_start), settings({**SILENCE, "schedule-multiple": "off"}):
        while (pending := _pending()) and time.monotonic() < deadline:
            try:
                if stepper := next((goal for goal in pending if goal.command), None):
                    stepper.thread.switch()
                    patience = seconds if is_start else _STEP_SECONDS
                    _resume(stepper.command, stepper.target.pid, patience)
                else:
                    _run(pending, deadline - time.monotonic())
            except gdb.error:
                if not _drop_dead_inferiors():
                    raise
        _catch_up()
    halts = {rank: goal.halt for rank, goal in _goals.items() if goal.halt}
    return halts | {goal.target.rank: _running_halt(goal) for goal in _pending()}
