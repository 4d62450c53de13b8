"""Lets gdb's own `print` and breakpoint conditions see the variables that the user means.

In Fortran, gdb would take libc's function for a module's `step` or `time`.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from functools import lru_cache

import gdb

from ...errors import MpidbgError
from ...model.expressions import expression_command, fortran_string
from ..console import as_gdb_errors, quietly, show
from ..ranks.calls import in_condition
from .fortran_parts import unquoted
from .names import Resolved, resolve_here, spelled_at
from .scopes import language_of

_FORTRAN_LIBRARY = re.compile(r"/lib(gfortran|flang|ifcore|nvf|mpi_mpifh|mpi(ch)?fort)[^/]*$")
_IF = "$_mpi_if"

_is_resolving = True
_left_alone: dict[int, str] = {}  # conditions, by breakpoint


@contextlib.contextmanager
def already_resolved() -> Iterator[None]:
    global _is_resolving
    before, _is_resolving = _is_resolving, False
    try:
        yield
    finally:
        _is_resolving = before


class _Print(gdb.Command):
    """It hands over to `call`, which is gdb's `print` but for its silence about void values."""

    def __init__(self) -> None:
        self.__doc__ = quietly("help print").removeprefix("print, inspect, p\n").rstrip()
        super().__init__("print", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        typed = expression_command(f"call {argument}")
        assert typed
        resolved = Resolved(typed.expression, "")
        with as_gdb_errors():
            if _is_resolving:
                with contextlib.suppress(gdb.error):  # as when there is no frame
                    resolved = resolve_here(typed.expression)
            if resolved.where:
                show([f"[{resolved.where}]"])
            last = _history_length()
            gdb.execute(typed.head + resolved.expression)
            if last is not None and last == _history_length():
                show(["void"])


def _history_length() -> int | None:
    return gdb.history_count() if hasattr(gdb, "history_count") else None  # new in gdb 12


def _is_fortran(pc: int) -> bool:
    symtab = gdb.find_pc_line(pc).symtab
    return bool(symtab) and language_of(symtab) == "fortran"


def _addresses(point: gdb.Breakpoint) -> list[int]:
    """In the selected rank."""
    number, locations = gdb.selected_inferior().num, getattr(point, "locations", ())  # since gdb 13
    return [one.address for one in locations if number in (one.thread_groups or ())]


@lru_cache(maxsize=4096)
def _spelled(pid: int, pc: int, typed: str) -> str:
    return spelled_at(pc, typed) if _is_fortran(pc) else typed


class _Condition(gdb.Function):
    """$_mpi_if("CONDITION") is that condition, as it reads in the rank that has stopped."""

    def __init__(self) -> None:
        super().__init__(_IF[1:])

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        place = gdb.selected_inferior().pid, int(gdb.selected_frame().pc())
        with as_gdb_errors(), in_condition():
            return gdb.parse_and_eval(_spelled(*place, unquoted(arguments[0])))


def _mend_condition(point: gdb.Breakpoint) -> None:
    """gdb would read it once, with the selected rank's addresses, and fail in all other ranks.

    Each hit counts as a change of the breakpoint, and so does the change that this makes.
    """
    if point.type != gdb.BP_BREAKPOINT or not point.visible or point.pending:
        return
    typed = point.condition
    if not typed or typed.startswith(_IF) or _left_alone.get(point.number) == typed:
        return
    addresses = _addresses(point)
    in_fortran = [*filter(_is_fortran, addresses)]
    try:
        is_respelled = any(spelled_at(pc, typed) != typed for pc in in_fortran)
        if addresses and (is_respelled or sum(bool(one.pid) for one in gdb.inferiors()) > 1):
            if in_fortran and in_fortran != addresses:
                raise MpidbgError("its places differ in language; use `mpi break`")
            text = fortran_string(typed) if in_fortran else json.dumps(typed, ensure_ascii=False)
            point.condition = f"{_IF}({text})"
            return
    except (MpidbgError, gdb.error) as error:
        show([f"warning: the condition of breakpoint {point.number} may never hold: {error}"])
    _left_alone[point.number] = typed


_Condition()
gdb.events.breakpoint_created.connect(_mend_condition)
gdb.events.breakpoint_modified.connect(_mend_condition)


def _take_over_for(objfile: gdb.Objfile) -> bool:
    if not _FORTRAN_LIBRARY.search(objfile.filename or ""):
        return False
    _Print()
    return True


def wait_for_fortran() -> None:
    def on_load(event: gdb.NewObjFileEvent) -> None:
        if _take_over_for(event.new_objfile):
            gdb.events.new_objfile.disconnect(on_load)

    if not any(map(_take_over_for, gdb.objfiles())):
        gdb.events.new_objfile.connect(on_load)
