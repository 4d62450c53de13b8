"""Hardware watchpoints on the variables of one node's ranks.

Each watches an address. gdb's own `watch NAME` knows of only one inferior's scopes, and falls back
to single steps without a word.
"""

from __future__ import annotations

import contextlib
import re
import signal
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gdb

from ...analysis.buffers.debug_registers import REGISTERS, aligned_pieces
from ...errors import MpidbgError
from ...model import Frame, Site
from ...model.bindings import public_call
from ...model.motion import Halt, Notice
from ...phrases import counted, describe_frame
from ...snapshot.gdb_interface import Target
from ..console import settings
from ..control import traps
from ..control.conditions import value_in_scope
from ..control.interrupts import signal_info
from ..lookup import names
from ..ranks.inferiors import frames, inferior_for, is_users, keeping_selection, select_target
from ..ranks.local_ranks import site_of_access
from ..values.python_values import refuse_python
from .peer_copies import PeerCopies
from .variable_places import Lifetime, Place, home_of, lifetime_of, place_of, select_scope

_PAST_MAIN = {"backtrace past-main": "on"}
_WIDEST_STORE = 64
_TRAP_HWBKPT = 4


class Wish(NamedTuple):
    number: int
    expression: str
    condition: str = ""


class Watched(NamedTuple):
    refusal: str = ""
    where: str = ""  # such as "in solve()", if it was found further out
    home: str = ""


class _Contents(NamedTuple):
    data: bytes
    value: gdb.Value
    text: str  # made at once, since it may show memory that the variable points to


def _callee(site: Site) -> str:
    """What the user's line has called, if the write was made in there."""
    inside = site.stack[: site.stack.index(site.where)] if site.where else ()
    calls = [call for frame in inside if (call := public_call(frame.function))]
    if calls or not inside:
        return calls[-1] if calls else ""
    # libc's string functions have no symbol, or that of a variant for this CPU.
    name = inside[-1].function or (site.where and site.where.callee)
    return f"{name}()" if name and not name.startswith("_") else "a library"


def _has_unreported_trap() -> bool:
    """gdb reports one thread's stop, and keeps the others' for when they are resumed."""
    for thread in gdb.selected_inferior().threads():
        with contextlib.suppress(gdb.error), keeping_selection():
            thread.switch()
            if (signal_info("si_signo"), signal_info("si_code")) == (signal.SIGTRAP, _TRAP_HWBKPT):
                return True
    return False


class _Watchpoint(traps.Trap):
    def __init__(self, target: Target, wish: Wish, place: Place) -> None:
        """The frame from which the user means the condition must be selected."""
        self._target, self._wish, self._place = target, wish, place
        self._thread, self._scope = gdb.selected_thread(), gdb.selected_frame()
        self._lifetime: Lifetime | None = None
        self.address = place.address
        self.writer: Frame | None = None  # of the latest change
        self._has_told_trouble = False
        self.contents = self.read()
        # The expression may mean something else by the time of the write, or nothing.
        itself = rf"(?<![\w$.%:])(?<!->){re.escape(wish.expression)}(?![\w(\[.%]|->)"
        self._condition = re.sub(itself, "$_new", wish.condition)
        self._check_condition()
        spec = f"*(char (*)[{place.type.sizeof}]) {place.address:#x}"
        with settings({"language": "c", "can-use-hw-watchpoints": "1"}):
            super().__init__(spec, [target], type=gdb.BP_WATCHPOINT, wp_class=gdb.WP_WRITE)

    def _bytes(self) -> bytes:
        """gdb 13 reads the selected inferior's memory, whichever one is asked."""
        return bytes(gdb.selected_inferior().read_memory(self.address, self._place.type.sizeof))

    def read(self) -> _Contents:
        # gdb.Value(bytes, type) ends gdb if the type is an allocatable array's.
        value = gdb.Value(self.address).cast(self._place.type.pointer()).dereference()
        value.fetch_lazy()
        return _Contents(self._bytes(), value, re.sub(r"\n\s*", " ", str(value)))

    def _holds(self, old: _Contents, new: _Contents) -> bool:
        """Names are those of the frame where the watch was set, for as long as that is there."""
        if not self._condition:
            return True
        gdb.set_convenience_variable("_old", old.value)
        gdb.set_convenience_variable("_new", new.value)
        with keeping_selection():
            if gdb.selected_thread() == self._thread and self._scope.is_valid():
                self._scope.select()
            return bool(value_in_scope(self._condition))

    def _check_condition(self) -> None:
        try:
            self._holds(self.contents, self.contents)
        except (MpidbgError, gdb.error) as error:
            if "Cannot access memory" not in str(error):  # a pointer may be yet to be set
                why = str(error).replace(self._condition, self._wish.condition)
                raise MpidbgError(f"the condition cannot be evaluated: {why}") from None

    def end_with(self, lifetime: Lifetime) -> _ScopeEnd:
        self._lifetime = lifetime
        lifetime.thread.switch()
        return _ScopeEnd(self._target, lifetime, self)

    def end(self, lifetime: Lifetime) -> None:
        for trap in traps.kept():
            if trap.point == self.point:
                trap.release(self._target.pid)
        why = f"{self._wish.expression} is gone with the frame of {lifetime.function}()"
        traps.tell(Notice(self._target.rank, f"{why}, so {self._title} has ended", self.point))

    @property
    def _title(self) -> str:
        return f"MPI watchpoint {self.point}"

    def _take_change(self) -> str:
        """Words for what has changed since the last look, if that is worth a stop."""
        old, new = self.contents, self.read()
        if old.data == new.data:
            return ""
        if self._lifetime and self._lifetime.is_over():
            self.end(self._lifetime)
            return ""
        self.contents = new
        try:
            if not self._holds(old, new):
                return ""
        except (MpidbgError, gdb.error) as error:
            if not self._has_told_trouble:
                what = f"{self._title} stops wherever its condition cannot be evaluated"
                traps.tell(Notice(self._target.rank, f"{what}: {error}"))
            self._has_told_trouble = True
        return f"{self._wish.expression} changed from {old.text} to {new.text}"

    def fires(self, rank: int) -> bool:
        # Of the watchpoints that one store hits, gdb is told of only one.
        beside = [one for one in _watchpoints() if abs(one.address - self.address) < _WIDEST_STORE]
        changes = [(one, one._take_change()) for one in beside]
        if not any(change for _, change in changes):
            return False
        site, thread = site_of_access(), gdb.selected_thread()
        self.writer = site.where
        how = f"at {describe_frame(site.where)}"
        if callee := _callee(site):
            how += f", inside {callee}"
        if thread.ptid[1] != self._target.pid:
            how += ", on another thread"
        for one, change in changes:
            if change:
                traps.tell(Notice(rank, f"{change} {how} ({one._title})"))
        return True

    def describe(self, halt: Halt) -> Halt:
        if not (self.writer and self.writer.file and self.writer.line):
            return halt
        why = "stopped by the write"
        return halt._replace(why=why, file=self.writer.file, line=self.writer.line)

    def is_behind(self) -> bool:
        """Whether it has changed with no trap. If so, gdb is made to read it again too."""
        if self._bytes() == self.contents.data:
            return False
        self.enabled = False
        self.enabled = True
        return True

    def catch_up(self) -> list[int]:
        with contextlib.suppress(gdb.error, MpidbgError), keeping_selection():
            select_target(self._target)
            if self._bytes() == self.contents.data or _has_unreported_trap():
                return []
            if self.is_behind() and (change := self._take_change()):
                how = "some time before this stop, by the kernel, a device or another process"
                traps.tell(Notice(self._target.rank, f"{change} {how} ({self._title})"))
                return [self._target.rank]
        return []

    def note_assignment(self, address: int, size: int) -> None:
        """What the user sets is no write of the program's."""
        if address < self.address + self._place.type.sizeof and self.address < address + size:
            self.contents = self.read()


class _ScopeEnd(traps.ReturnTrap):
    def __init__(self, target: Target, lifetime: Lifetime, watchpoint: _Watchpoint) -> None:
        super().__init__(target, lifetime.caller)
        self._lifetime, self._watchpoint = lifetime, watchpoint

    def fires(self, rank: int) -> bool:
        if not super().fires(rank):
            return False
        self._watchpoint.end(self._lifetime)
        # What follows the main program is not worth a stop.
        is_main = self._lifetime.function in ("main", "MAIN__")
        return not is_main and any(map(is_users, frames()))


def _watchpoints() -> list[_Watchpoint]:
    """Of the selected rank."""
    pid = gdb.selected_inferior().pid
    return [trap for trap in traps.kept() if isinstance(trap, _Watchpoint) and pid in trap.ranks]


def _look_after_copy(rank: int) -> bool:
    stops = [watchpoint.fires(rank) for watchpoint in _watchpoints() if watchpoint.is_behind()]
    return any(stops)


def _registers_for(target: Target, expression: str, place: Place) -> int:
    needed = len(list(aligned_pieces(place.address, place.address + place.type.sizeof)))
    free = REGISTERS - traps.registers_in_use(target.pid)
    if needed > free:
        raise MpidbgError(
            f"{expression} needs {counted(needed, 'debug register')}, with {free} of {REGISTERS}"
            f" free; {'`mpi delete` frees some' if needed <= REGISTERS else 'watch a part of it'}"
        )
    return needed


def _watch(target: Target, wish: Wish, earlier_home: str | None) -> Watched:
    select_scope(target)
    refuse_python(wish.expression, "watched; `mpi break FILE.py:LINE if CONDITION` can test it")
    with keeping_selection():
        where = names.resolve(wish.expression).where
        place = place_of(wish.expression)
    registers = _registers_for(target, wish.expression, place)
    lifetime = lifetime_of(place.address)
    home = home_of(place.address, lifetime)
    if earlier_home is not None and (not home or home != earlier_home):
        raise MpidbgError(f"that {wish.expression} does not exist yet")
    watchpoint = _Watchpoint(target, wish, place)
    if watchpoint.type == gdb.BP_WATCHPOINT:  # gdb would single-step the whole job
        watchpoint.delete()
        raise MpidbgError("gdb has no hardware watchpoints on this machine")
    watchpoint.registers = registers
    watchpoint.keep(wish.number)
    if lifetime:
        watchpoint.end_with(lifetime).keep(wish.number)
    return Watched("", where, home)


def add(targets: Sequence[Target], wish: Wish, homes: Mapping[int, str]) -> dict[int, Watched]:
    """`homes` are those of an earlier run, in which case only the same variables will do."""
    answers = {}
    for target in filter(inferior_for, targets):
        with keeping_selection(), settings(_PAST_MAIN):
            try:
                answers[target.rank] = _watch(target, wish, homes.get(target.rank))
            except (MpidbgError, gdb.error) as error:
                answers[target.rank] = Watched(str(error))
                traps.delete([target], wish.number)
    watched = [t for t in targets if t.rank in answers and not answers[t.rank].refusal]
    if watched and not wish.expression.isidentifier():  # a whole variable is no large message
        PeerCopies(watched, _look_after_copy).keep(wish.number)
    return answers


def _note_assignment(event: Any) -> None:
    for watchpoint in _watchpoints():
        watchpoint.note_assignment(int(event.address), event.length)


gdb.events.memory_changed.connect(_note_assignment)
