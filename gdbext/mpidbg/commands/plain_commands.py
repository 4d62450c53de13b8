"""Lets gdb's own `print` and breakpoint conditions see Fortran's module variables.

gdb would take libc's function for `step` or `time`. Programs without Fortran are left alone.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import gdb

from ..errors import MpidbgError
from ..model.expressions import expression_command
from .console import as_gdb_errors, quietly, show
from .names import Resolved, resolve_here, spelled_at
from .scopes import language_of

_FORTRAN_LIBRARY = re.compile(r"/lib(gfortran|flang|ifcore|nvf|mpi_mpifh|mpi(ch)?fort)[^/]*$")

_is_resolving = True
_conditions: dict[int, str] = {}  # by breakpoint, as they were last seen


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


def _fortran_addresses(point: gdb.Breakpoint) -> Iterator[int]:
    """In the selected rank."""
    for location in getattr(point, "locations", ()):  # new in gdb 13
        if gdb.selected_inferior().num in (location.thread_groups or ()):
            symtab = gdb.find_pc_line(location.address).symtab
            if symtab and language_of(symtab) == "fortran":
                yield location.address


def _mend_condition(point: gdb.Breakpoint) -> None:
    """Each hit counts as a change of the breakpoint, and so does the change that this makes."""
    if point.type != gdb.BP_BREAKPOINT or not point.visible or point.pending:
        return
    if not (typed := point.condition) or _conditions.get(point.number) == typed:
        return
    _conditions[point.number] = typed
    try:
        texts = {spelled_at(pc, typed)[0] for pc in _fortran_addresses(point)}
        if len(texts) == 1 and typed not in texts:
            _conditions[point.number] = texts.pop()
            point.condition = _conditions[point.number]
        elif len(texts) > 1:
            raise MpidbgError("its names differ from place to place; use `mpi break`")
    except (MpidbgError, gdb.error) as error:
        show([f"warning: the condition of breakpoint {point.number} may never hold: {error}"])


def _take_over_for(objfile: gdb.Objfile) -> bool:
    if not _FORTRAN_LIBRARY.search(objfile.filename or ""):
        return False
    _Print()
    gdb.events.breakpoint_created.connect(_mend_condition)
    gdb.events.breakpoint_modified.connect(_mend_condition)
    return True


def wait_for_fortran() -> None:
    def on_load(event: gdb.NewObjFileEvent) -> None:
        if _take_over_for(event.new_objfile):
            gdb.events.new_objfile.disconnect(on_load)

    if not any(map(_take_over_for, gdb.objfiles())):
        gdb.events.new_objfile.connect(on_load)
