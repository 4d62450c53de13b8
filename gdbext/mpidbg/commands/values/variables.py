"""Reads the variables of ranks, so that they can be compared."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import gdb

from ...errors import MpidbgError
from ...model.ownership import is_fortran
from ...model.values import Name, Values
from ...read.symbols.branches import source_of
from ...read.symbols.names import plain_name
from ...snapshot.gdb_interface import Target
from ..console import settings
from ..lookup.global_variables import Globals, globals_of, landmarks
from ..lookup.names import lookup
from ..ranks.inferiors import frames, is_users, keeping_selection, select_target
from .conversion import LARGE_VALUES, symbols_of
from .flat import Flattener, Layouts, value_at
from .python_values import python_lookup, python_scope
from .python_variables import add_python_value, add_python_variables

_MOST_FRAMES = 16
# Of globals, of locals, and of what pointers lead to: for all ranks together, and for each.
_MOST_VALUES, _FEWEST_EACH, _MOST_EACH = 40_000, 500, 5000
_UNREAD = "globals that there was no time to look up (the next `mpi compare` gets further)"
_UNSET = "locals that are not yet set"


def _function_of(frame: gdb.Frame) -> str:
    return plain_name(frame.name() or "")


def _is_fortran(frame: gdb.Frame) -> bool:
    symtab = frame.find_sal().symtab
    return bool(symtab and is_fortran(symtab.filename))


def _has_run_destructors(own: Sequence[gdb.Frame]) -> bool:
    """After a return from main(), no frame is left to tell the language."""
    symtab = own[0].find_sal().symtab if own else None
    if symtab and (symtab.filename.endswith(".c") or is_fortran(symtab.filename)):
        return False
    return any(frame.name() in ("exit", "__GI_exit") for frame in islice(frames(), _MOST_FRAMES))


def _storage_of(variable: gdb.Value) -> range:
    start = int(variable.address or 0)
    return range(start, start + variable.type.sizeof)


def _is_unset(symbol: gdb.Symbol, frame: gdb.Frame) -> bool:
    place = frame.find_sal()
    if symbol.is_argument or not symbol.needs_frame or not place.symtab or not symbol.type:
        return False
    is_class = place.symtab.filename[-2:] != ".c" and symbol.type.strip_typedefs().code in (
        gdb.TYPE_CODE_STRUCT,
        gdb.TYPE_CODE_ARRAY,
    )
    source = source_of(place.symtab.fullname())
    return source.is_unset(symbol.name, symbol.line, place.line, is_class)


class _Reader:
    """Keeps what is the same on all ranks."""

    def __init__(self, ranks: int) -> None:
        self._allowance = min(max(_MOST_VALUES // max(ranks, 1), _FEWEST_EACH), _MOST_EACH)
        self._layouts = {is_fortran: Layouts(is_fortran) for is_fortran in (False, True)}
        self._globals: dict[str, Globals] = {}
        self._is_torn_down = False  # the selected rank has freed what its C++ globals point to

    def begin(self, target: Target) -> tuple[Flattener, list[gdb.Frame]]:
        """With the user's frames, the innermost first."""
        select_target(target)
        own = list(islice(filter(is_users, frames()), _MOST_FRAMES))
        self._is_torn_down = _has_run_destructors(own)
        flat = Flattener(self._layouts[bool(own) and _is_fortran(own[0])])
        flat.allow(self._allowance)
        return flat, own

    def _add_globals(self, flat: Flattener, own: Sequence[gdb.Frame]) -> None:
        for path, landmark in landmarks().items():
            if path not in self._globals:
                self._globals[path] = globals_of(path, landmark, own)
            for one in self._globals[path].found:
                flat.layouts = layouts = self._layouts[one.is_fortran]
                address = landmark + one.offset
                with contextlib.suppress(RuntimeError):
                    if one.is_fortran:
                        flat.add_variable(one.name, value_at(address, one.type))
                    elif flat.is_new(address, one.type.sizeof):
                        if self._is_torn_down:
                            flat.intact = range(address, address + one.type.sizeof)
                        flat.add_slots(one.name, layouts.of(one.type), address)
                flat.intact = None
            for name in self._globals[path].unread:
                flat.leave_out(_UNREAD, Name(name))

    def _add_locals(self, flat: Flattener, frame: gdb.Frame) -> None:
        flat.layouts, function = self._layouts[_is_fortran(frame)], _function_of(frame)
        for word, symbol in symbols_of(frame).items():
            name = Name(word, function)
            with contextlib.suppress(RuntimeError, ValueError):
                if _is_unset(symbol, frame):
                    flat.leave_out(_UNSET, name)
                else:
                    flat.add_variable(name, symbol.value(frame))

    def add_all(self, flat: Flattener, own: Sequence[gdb.Frame]) -> None:
        """From the outside in, so that a variable has the name under which it was declared."""
        self._add_globals(flat, own)
        flat.allow(self._allowance)
        for frame in {_function_of(frame): frame for frame in reversed(own)}.values():
            self._add_locals(flat, frame)
        flat.allow(self._allowance)
        flat.follow_pointers()
        with contextlib.suppress(MpidbgError, OSError):
            if scope := python_scope():
                flat.allow(self._allowance)
                add_python_variables(flat, scope)

    def values_of(self, name: Name, own: Sequence[gdb.Frame]) -> Values:
        """As it reads in the name's function, if the rank is in that."""
        short = name.function.rpartition("::")[2].lower()
        named = (f for f in own if _function_of(f).rpartition("::")[2].lower() == short)
        if own:
            next(named, own[0]).select()
        flat = Flattener(self._layouts[False])
        flat.allow(_FEWEST_EACH)
        if found := python_lookup(name.expression):
            add_python_value(flat, Name(name.expression), found.value)
            return flat.values
        value, frame = lookup(name.expression), gdb.selected_frame()
        local = symbols_of(frame).get(name.first_word)
        if local and _is_unset(local, frame):
            return Values({}, {_UNSET: [name.expression]})
        flat.layouts = self._layouts[_is_fortran(frame)]
        is_static = not (local and local.needs_frame)
        if self._is_torn_down and is_static and not _is_fortran(frame):
            flat.intact = _storage_of(lookup(re.split(r"[.\[(]|->", name.expression)[0]))
        flat.add(Name(name.expression, _function_of(frame) if local else ""), value)
        flat.follow_pointers()
        if not any(flat.values):
            value.fetch_lazy()  # for gdb's own words, if it cannot be read
            raise MpidbgError(f"{name.expression} is a handle or an address, so it is not compared")
        return flat.values


def _readable(
    reader: _Reader, targets: Sequence[Target]
) -> Iterator[tuple[int, Flattener, list[gdb.Frame]]]:
    for target in targets:
        try:
            yield (target.rank, *reader.begin(target))
        except (MpidbgError, gdb.error):
            continue


def read_variables(
    targets: Sequence[Target], wanted: Sequence[Name], with_all: bool
) -> dict[int, Values]:
    """The expressions that are `wanted`. The reason why one is left out is gdb's message."""
    reader, found = _Reader(len(targets)), {}
    with keeping_selection(), settings(LARGE_VALUES):
        for rank, flat, own in _readable(reader, targets):
            if with_all:
                reader.add_all(flat, own)
            for name in wanted:
                try:
                    texts, left_out = reader.values_of(name, own)
                except (MpidbgError, gdb.error) as error:
                    texts, left_out = {}, {str(error): [""]}
                flat.values.texts.update(texts)
                for reason, expressions in left_out.items():
                    flat.values.left_out.setdefault(reason, []).extend(expressions)
            found[rank] = flat.values
    return found
