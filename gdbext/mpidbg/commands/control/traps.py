"""gdb's breakpoints and watchpoints that are ours, in the gdb of one node, and what they say."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import gdb

from ...errors import MpidbgError
from ...model.motion import Halt, Notice
from ...snapshot.gdb_interface import Target
from ..console import settings
from ..ranks.inferiors import stack_pointer
from .stop_points import announce

_kept: list[Trap] = []
_firing: list[Trap] = []  # for the stop that is to come
_fired: list[Trap] = []  # for the latest stop
_notices: list[Notice] | None = None  # a list while an `mpi` command runs the ranks


class Trap(gdb.Breakpoint):
    """It stops without a word from gdb, and only the ranks that it is for."""

    registers = 0  # the debug registers that it takes in each of them

    def __init__(self, spec: str, targets: Sequence[Target], **options: Any) -> None:
        super().__init__(spec, **{"internal": True, **options})
        self.silent = True
        self.ranks = {target.pid: target.rank for target in targets}
        self.point = 0  # the number of the stop point that it belongs to

    def keep(self, point: int) -> None:
        """Until that stop point is deleted, or it has no rank left."""
        self.point = point
        _kept.append(self)

    def fires(self, rank: int) -> bool:
        """Whether the selected thread, which has run into it, is to stop."""
        return True

    def catch_up(self) -> list[int]:
        """While all ranks stand still. Returns those that it should have stopped."""
        return []

    def describe(self, halt: Halt) -> Halt:
        """Where a rank that it has stopped is said to be."""
        return halt

    def release(self, pid: int) -> None:
        """While it decides whether to stop, gdb lets us disable a breakpoint but not delete it."""
        if self.ranks.pop(pid, None) is not None and not self.ranks and self.is_valid():
            self.enabled = False

    def discard(self) -> None:
        if self.is_valid():
            self.delete()

    def stop(self) -> bool:
        rank = self.ranks.get(gdb.selected_inferior().pid)
        with contextlib.suppress(MpidbgError, OSError):
            if rank is not None and self.fires(rank):
                _firing.append(self)
                return True
        return False


class ReturnTrap(Trap):
    """Stops the selected thread when it returns to a frame."""

    def __init__(self, target: Target, frame: gdb.Frame) -> None:
        # gdb would put it at the same address in other ranks too, whatever lies there.
        own = f"$_inferior == {gdb.selected_inferior().num}"
        self._sp, pc = stack_pointer(frame), int(frame.pc())
        with settings({"language": "c"}):
            super().__init__(f"*({own} ? {pc:#x} : (long) &abort)", [target])
        # Not gdb's `thread`: the newest gdb dies of a breakpoint that outlives its thread.
        self._thread = gdb.selected_thread().global_num

    def fires(self, rank: int) -> bool:
        if gdb.selected_thread().global_num != self._thread:
            return False
        return stack_pointer(gdb.newest_frame()) >= self._sp  # or it is a recursion


def kept() -> list[Trap]:
    return [trap for trap in _kept if trap.is_valid() and trap.ranks]


def registers_in_use(pid: int) -> int:
    """gdb itself finds out that there are too few only when it resumes the rank."""
    return sum(trap.registers for trap in kept() if pid in trap.ranks)


def delete(targets: Sequence[Target], point: int | None = None) -> None:
    """Those of a stop point from these ranks, and all that are spent."""
    for trap in list(_kept):
        for target in targets if trap.point == point else ():
            trap.release(target.pid)
        if not trap.ranks:
            _kept.remove(trap)
            trap.discard()


def is_firing(kind: type[Trap]) -> bool:
    """Whether one of them has already decided on the coming stop."""
    return any(isinstance(trap, kind) for trap in _firing)


def causes_of(event: Any) -> list[gdb.Breakpoint]:
    """Of the latest stop. gdb also lists the breakpoints that chose not to stop."""
    points = getattr(event, "breakpoints", [])
    return [point for point in points if not isinstance(point, Trap) or point in _fired]


def tell(notice: Notice) -> None:
    if _notices is None:
        announce([notice])
    else:
        _notices.append(notice)


def hold_notices() -> None:
    """Until take_notices(). What a gdb prints meanwhile does not reach the user."""
    global _notices
    _notices = []


def are_notices_held() -> bool:
    return _notices is not None


def take_notices() -> list[Notice]:
    global _notices
    notices, _notices = _notices or [], None
    return notices


def _note_stop(_: object) -> None:
    _fired[:] = _firing
    _firing.clear()


def _note_exit(event: Any) -> None:
    """Or a detach. gdb would carry a watchpoint over to the inferior's next process."""
    for trap in _kept:
        trap.release(event.inferior.pid)


gdb.events.stop.connect(_note_stop)
gdb.events.exited.connect(_note_exit)
