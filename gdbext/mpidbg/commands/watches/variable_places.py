"""Where a variable lies that is to be watched, and which function's frame holds it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import gdb

from ...analysis.buffers.debug_registers import MOST_BYTES
from ...errors import MpidbgError
from ...snapshot.gdb_interface import Target
from .. import session
from ..console import quietly, settings
from ..control.conditions import language_here, value_in_scope
from ..control.halts import select_stopped
from ..lookup import names
from ..lookup.scopes import scope_of
from ..ranks.inferiors import frames, is_users, keeping_selection, stack_pointer
from ..values.conversion import symbols_of

_RED_ZONE = 128  # what a function that calls no other may use beneath its stack pointer
_REFERENCES = gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF
_MEMBER = re.compile(r"(.+)(?:\.|->)\s*(\w+)")


class Place(NamedTuple):
    address: int
    type: gdb.Type


class Lifetime(NamedTuple):
    """Of a variable on a stack."""

    thread: gdb.InferiorThread
    frame: gdb.Frame
    caller: gdb.Frame
    function: str
    depth: int  # of the variable, beneath the caller's stack pointer

    def is_over(self) -> bool:
        """An exception or a longjmp() ends it without a return. Other threads may be running."""
        if not self.thread.is_valid():
            return True
        return gdb.selected_thread() == self.thread and not self.frame.is_valid()


def select_scope(target: Target) -> None:
    """The rank at the prompt keeps the thread and the frame that the user has selected."""
    is_current = session.current() and gdb.selected_inferior().pid == target.pid
    if not is_current or not is_users(gdb.selected_frame()):
        select_stopped(target)


def _is_bit_field(expression: str) -> bool:
    with contextlib.suppress(MpidbgError, gdb.error, KeyError, TypeError):
        if member := _MEMBER.fullmatch(expression):
            whole = names.lookup(member[1]).type.strip_typedefs()
            is_indirect = whole.code in (gdb.TYPE_CODE_PTR, *_REFERENCES)
            return bool(
                (whole.target().strip_typedefs() if is_indirect else whole)[member[2]].bitsize
            )
    return False


def _elements(value: gdb.Value) -> Iterator[gdb.Value]:
    type_ = value.type.strip_typedefs()
    if type_.code != gdb.TYPE_CODE_ARRAY:
        yield value
        return
    first, last = type_.range()
    for index in range(first, last + 1):
        yield from _elements(value[index])


def _has_gaps(value: gdb.Value) -> bool:
    return sum(element.type.sizeof for element in _elements(value)) != value.type.sizeof


def place_of(expression: str) -> Place:
    """Leaves the frame selected in which it was found."""
    value = value_in_scope(expression)
    code = value.type.strip_typedefs().code
    # gdb shows Fortran's allocatable and pointer scalars as addresses.
    if code in _REFERENCES or (code == gdb.TYPE_CODE_PTR and language_here() == "fortran"):
        value = value.referenced_value()
    type_ = value.type.strip_typedefs()
    if type_.code in (gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_METHOD):
        raise MpidbgError(f"{expression} is a function, not a variable")
    if re.search(r"not (allocated|associated)|\(:[:,]*\)", str(type_)) or (
        value.address is not None and not int(value.address)
    ):
        raise MpidbgError(f"{expression} is not allocated, or is reached through a null pointer")
    if type_.sizeof > MOST_BYTES:
        raise MpidbgError(
            f"{expression} has {type_.sizeof:,} bytes, and the debug registers cover {MOST_BYTES};"
            " watch one element or member"
        )
    if value.is_optimized_out:
        raise MpidbgError(f"{expression} is optimised out here; build its file with -O0")
    if value.address is None:
        raise MpidbgError(
            f"{expression} is not in memory: it is a computed value, or is kept in a register,"
            " which -O0 prevents"
        )
    if _is_bit_field(expression):
        raise MpidbgError(f"{expression} is a bit field; watch the struct that holds it")
    if not type_.sizeof or _has_gaps(value):
        raise MpidbgError(f"{expression} is not one stretch of memory; watch one element")
    return Place(int(value.address), value.type)


def _is_argument(address: int, frame: gdb.Frame) -> bool:
    """One that is passed by value may lie in the caller's frame."""
    scope = scope_of(frame)
    for symbol in symbols_of(frame).values() if scope and scope.language != "fortran" else ():
        with contextlib.suppress(gdb.error):
            if symbol.is_argument and symbol.type and symbol.type.code not in _REFERENCES:
                start = symbol.value(frame).address
                if start is not None and 0 <= address - int(start) < symbol.type.sizeof:
                    return True
    return False


def _lifetime_in(thread: gdb.InferiorThread, address: int) -> Lifetime | None:
    thread.switch()
    real = [f for f in frames() if f.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME)]
    for frame, caller in zip(real, real[1:]):
        bottom = stack_pointer(frame) - (_RED_ZONE if frame == real[0] else 0)
        is_inside = frame.type() == gdb.NORMAL_FRAME and bottom <= address < stack_pointer(caller)
        if is_inside or _is_argument(address, frame):
            depth = stack_pointer(caller) - address
            return Lifetime(thread, frame, caller, frame.name() or "??", depth)
    return None


def lifetime_of(address: int) -> Lifetime | None:
    """gdb must be set to look past main(). A dummy argument lives as long as the actual one."""
    with keeping_selection():
        threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num)
        return next(filter(None, (_lifetime_in(thread, address) for thread in threads)), None)


def home_of(address: int, lifetime: Lifetime | None) -> str:
    """What tells that it is the same variable in another run. Empty for the heap."""
    if lifetime:
        return f"{lifetime.function} - {lifetime.depth}"
    with settings({"language": "c"}):
        symbol, is_found, _ = quietly(f"info symbol {address:#x}").partition(" in section ")
    return symbol if is_found else ""
