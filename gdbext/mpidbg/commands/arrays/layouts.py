"""Works out where the elements of a user's array expression lie, without reading any of them.

gdb finds the variable and evaluates operators. Components and subscripts are followed here, since
gdb cannot see into Fortran's class(...), nor into C++'s containers without libstdc++'s scripts.
From the first section or `@` on, only addresses and strides are worked out, as gdb would copy.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import gdb

from ...errors import MpidbgError, UnreadableError
from ...model import array_syntax as syntax
from ...model.array import Array
from ...model.array_layout import ROW_SPACING, ArrayLayout, Axis, ElementType, Notation
from ...model.array_sections import ENDLESS, is_endless, subscripted
from ...read.arrays.elements import copy_of
from ...snapshot.gdb_interface import Target
from ..console import quietly, settings
from ..lookup.names import READ_ONLY, lookup
from ..ranks.inferiors import keeping_selection, select_target
from ..values.python_values import numpy_layout
from .types import (
    Storage,
    component_of,
    element_type,
    has_lost_bounds,
    storage_of,
    type_of,
    unwrapped,
)

_MOST_ROWS = 1 << 20
_LONGEST_TYPE = 60
_COMPLEX_PARTS = "re", "im"
_WORD = ElementType("u", 8)
_GETTER = re.compile(r"(.+?)(\.|->)(?:data|get)\(\)")  # which the compiler may have left out
_UNKNOWN_BOUND = re.compile(r"\*[^()]*\)$")  # as in real(kind=8) (5,*)


class _View(NamedTuple):
    """Evenly spaced values of one type. With no axes, it is a single value."""

    layout: ArrayLayout
    sample: gdb.Value  # one of them, for its type and the offsets of its parts
    done: int = 0  # the axes that have had their subscripts


def _read(address: int, size: int) -> bytes:
    try:
        return bytes(gdb.selected_inferior().read_memory(address, size))
    except (gdb.MemoryError, OverflowError):
        raise UnreadableError(f"the memory at {address:#x} cannot be read") from None


def _address(value: gdb.Value) -> int:
    if value.address is None:
        raise MpidbgError("it is optimised out here, or is not in memory")
    return int(value.address)


def _notation() -> Notation:
    return "fortran" if "fortran" in quietly("show language") else "c"


def _single(value: gdb.Value) -> _View:
    value = unwrapped(value)
    # gdb would fetch all of an array to say whether it is optimised out.
    is_small = value.address is None or type_of(value).code == gdb.TYPE_CODE_PTR
    if is_small and value.is_optimized_out:
        raise MpidbgError("it is optimised out here")
    return _View(ArrayLayout(int(value.address or 0), _WORD, (), _notation()), value)


def _target(value: gdb.Value) -> gdb.Value:
    """What it points at, if it is a pointer or a smart one."""
    storage = storage_of(value)
    if not storage or storage.limit is not None:
        return value
    if not int(storage.start):
        is_fortran = _notation() == "fortran"
        raise MpidbgError("it is not allocated" if is_fortran else "it is behind a null pointer")
    return unwrapped(storage.start.dereference())


def _with_axes(view: _View, axes: Sequence[Axis], sample: gdb.Value) -> _View:
    layout = view.layout._replace(axes=(*view.layout.axes, *axes))
    return view._replace(layout=layout, sample=unwrapped(sample))


def _open_array(view: _View) -> _View:
    """Adds one axis in C, and all of the array's in Fortran."""
    value, is_fortran = view.sample, view.layout.notation == "fortran"
    if is_fortran and has_lost_bounds(value):
        raise MpidbgError("its bounds are optimised out here; give them, as in @(0:nx,0:ny)")
    if is_fortran and not _address(value):
        is_pointer = "allocatable" not in str(value.type)
        raise MpidbgError("it is not associated" if is_pointer else "it is not allocated")
    may_be_empty = is_fortran and not _UNKNOWN_BOUND.search(str(value.type))
    axes: list[Axis] = []
    while type_of(value).code == gdb.TYPE_CODE_ARRAY and (is_fortran or not axes):
        (low, high), inner = type_of(value).range(), type_of(value).target()
        first = value[low] if high >= low else value.address.cast(inner.pointer()).dereference()
        stride = _address(value[low + 1]) - _address(first) if high > low else first.type.sizeof
        stride = (stride + (1 << 63)) % (1 << 64) - (1 << 63)  # a negative one may have wrapped
        # gdb gives C's `double tail[]` one element, but no size.
        is_known = may_be_empty or (high >= low and (is_fortran or type_of(value).sizeof > 0))
        axes.insert(0, Axis(range(low, high + 1 if is_known else low + ENDLESS), stride))
        value = first
    # gdb gives an array with negative strides the address of its lowest element, not of its first.
    first_at = view.layout.address - sum(min(a.stride, 0) * (len(a.indices) - 1) for a in axes)
    return _with_axes(view._replace(layout=view.layout._replace(address=first_at)), axes, value)


def _words(view: _View, member: gdb.Value) -> list[int]:
    """That pointer or length, of each value."""
    layout = view.layout
    if not layout.axes and not layout.rows and layout.address == int(view.sample.address or 0):
        return [int(member)]  # which may be in a register
    _check_lengths(layout)
    if layout.size > _MOST_ROWS:
        raise MpidbgError(f"it has over {_MOST_ROWS:,} separate rows; take a section")
    table = layout._replace(address=layout.address + _address(member) - _address(view.sample))
    copy = Array(table.packed(), bytearray(copy_of(table, _read)))
    return copy.values() if layout.axes else [copy.item()]


def _follow(view: _View, pointer: gdb.Value) -> _View:
    """The values that these point at."""
    if type_of(pointer).target().strip_typedefs().code == gdb.TYPE_CODE_VOID:
        raise MpidbgError("it points to void; cast it, as in (double *)pointer@count")
    layout, starts = view.layout, _words(view, pointer)
    if layout.axes:
        axes = (Axis(a.indices, step * ROW_SPACING) for a, step in zip(layout.axes, layout.steps))
        layout = layout._replace(address=0, axes=tuple(axes), rows=tuple(starts))
    else:
        layout = layout._replace(address=starts[0], rows=())
    first = gdb.Value(starts[0] if starts else 0).cast(type_of(pointer))
    return view._replace(layout=layout, sample=first.dereference())


def _open_storage(view: _View, storage: Storage) -> _View:
    inside = _follow(view, storage.start)
    size, lengths = inside.sample.type.sizeof, {ENDLESS}
    if storage.limit is not None:
        limits, starts = _words(view, storage.limit), _words(view, storage.start)
        is_end = type_of(storage.limit).code == gdb.TYPE_CODE_PTR
        lengths = {(n - at) // size if is_end else n for n, at in zip(limits, starts)} or {0}
        if not 0 <= min(lengths) <= max(lengths) < ENDLESS // 2:
            raise MpidbgError("its length makes no sense; it may not be constructed yet")
        if len(lengths) > 1:
            raise MpidbgError(f"its rows have from {min(lengths)} to {max(lengths)} elements")
    return _with_axes(inside, [Axis(range(lengths.pop()), size)], inside.sample)


def _opened(view: _View) -> _View | None:
    """With the axes of its values added, if those are arrays, containers or pointers."""
    if type_of(view.sample).code == gdb.TYPE_CODE_ARRAY:
        return _open_array(view)
    if not (storage := storage_of(view.sample)):
        return None
    if view.layout.notation == "fortran":  # where a pointer stands for its target
        inside = _follow(view, storage.start)
        return _opened(inside._replace(sample=unwrapped(inside.sample)))
    return _open_storage(view, storage)


def _component(view: _View, name: str) -> _View:
    if type_of(view.sample).code == gdb.TYPE_CODE_PTR:
        view = _follow(view, view.sample)
    while inside := _opened(view):
        view = inside
    if type_of(view.sample).code == gdb.TYPE_CODE_COMPLEX and name in _COMPLEX_PARTS:
        part = type_of(view.sample).target()
        at = view.layout.address + _COMPLEX_PARTS.index(name) * part.sizeof
        sample = gdb.Value(at).cast(part.pointer()).dereference()
        return _View(view.layout._replace(address=at), sample, len(view.layout.axes))
    member = component_of(view.sample, name)
    offset = _address(member) - _address(view.sample)
    if not 0 <= offset < view.sample.type.sizeof:
        raise MpidbgError(f"each element keeps its {name} elsewhere; choose one element")
    layout = view.layout._replace(address=view.layout.address + offset)
    return _View(layout, unwrapped(member), len(layout.axes))


def _has_rows(value: gdb.Value) -> bool:
    type_ = type_of(value)
    has_elements = type_.code in (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_PTR)
    return has_elements and type_.target().strip_typedefs().code == gdb.TYPE_CODE_ARRAY


def _check_lengths(layout: ArrayLayout) -> None:
    if any(map(is_endless, layout.axes)):
        forms = {"fortran": "@(n) or @(nx,ny)"}.get(layout.notation, "@count or @[ny][nx]")
        raise MpidbgError(f"its length is not known; add {forms}")


class _Expression:
    def __init__(self) -> None:
        self._start = self._home = gdb.selected_frame()

    def _integer(self, text: str) -> int:
        """Looks first in the frame that has the array."""
        if re.fullmatch(r"-?\d+", text):
            return int(text)
        self._home.select()
        try:
            value = lookup(text)
        except MpidbgError:
            self._start.select()
            value = lookup(text)
        finally:
            self._home.select()  # which the length of a VLA depends on
        value = unwrapped(value)
        element = element_type(type_of(value))
        if not element or element.kind not in "iu":
            raise MpidbgError(f"{text} is not a whole number")
        if value.is_optimized_out:
            raise MpidbgError(f"{text} is optimised out here")
        return int(value)

    def _numbers(self, item: Sequence[str]) -> list[int | None]:
        return [self._integer(part) if part else None for part in item]

    def _by_gdb(self, text: str) -> _View:
        self._start.select()
        value = lookup(text)
        self._home = gdb.selected_frame()
        return _single(value)

    def _element(self, view: _View, items: Sequence[Sequence[str]]) -> _View:
        """As a value of gdb's, since each may have its own allocatable components."""
        indices = [self._integer(index) for (index,) in items]
        if view.layout.notation == "fortran":
            self._subscript(view, items)  # which checks the bounds
            return _single(reduce(gdb.Value.__getitem__, reversed(indices), _target(view.sample)))
        storage = storage_of(view.sample)
        if storage and storage.limit is not None:
            indices[0] = self._subscript(view, items).layout.fixed[-1].value
        start = storage.start if storage else view.sample
        return _single(reduce(gdb.Value.__getitem__, indices, start))

    def _subscript(self, view: _View, items: Sequence[Sequence[str]]) -> _View:
        for item in items:
            if view.done == len(view.layout.axes):
                if not (inside := _opened(view)):
                    raise MpidbgError("it has too many subscripts")
                view = inside
            layout = subscripted(view.layout, view.done, self._numbers(item))
            view = _View(layout, view.sample, view.done + (len(item) > 1))
        if view.layout.notation == "fortran" and view.done < len(view.layout.axes):
            raise MpidbgError("it has too few subscripts")
        return view

    def _indices(self, extent: Sequence[str], is_fortran: bool) -> range:
        *low, high = map(self._integer, extent[:2])
        indices = range(low[0] if low else int(is_fortran), high + is_fortran)
        if not 0 <= indices.stop - indices.start < ENDLESS // 2:
            raise MpidbgError(f"{high} cannot be the count after an @")
        return indices

    def _shaped(self, left: str, right: str) -> _View:
        """`left@right`. After a pointer or a whole array, it counts that one's elements."""
        view = self.view(left)
        is_fortran = view.layout.notation == "fortran"
        shape = [self._indices(extent, is_fortran) for extent in syntax.extents(right)]
        while is_fortran and has_lost_bounds(view.sample):
            first = gdb.Value(view.layout.address).cast(type_of(view.sample).target().pointer())
            view = view._replace(sample=first.dereference())
        is_repeated = len(syntax.split(left, "@")) > 1 or (
            type_of(view.sample).code == gdb.TYPE_CODE_ARRAY
            and len(shape) == 1
            and bool(re.search(r"^\*|\]$", left))
        )
        if is_repeated:  # as gdb means it
            _address(view.sample)
            kept, room = view.layout.axes, ENDLESS
            stride = view.layout.size * view.sample.type.sizeof
        else:
            view = view if view.layout.axes else _opened(view) or view
            if len(shape) > 1 and storage_of(view.sample) and not is_fortran:
                ranges = [[str(indices.start), str(indices.stop)] for indices in shape]
                return self._subscript(view._replace(done=0), ranges)
            while len(shape) > 1 and type_of(view.sample).code == gdb.TYPE_CODE_ARRAY:
                view = _open_array(view)
            kept, (stride, room) = (), _flattened(view)
        if (count := math.prod(map(len, shape))) > room:
            raise MpidbgError(f"it has only {room:,} elements, and not {count:,}")
        layout = view.layout._replace(axes=tuple(Axis(one, 0) for one in shape), fixed=())
        axes = [Axis(one, step * stride) for one, step in zip(shape, layout.steps)]
        ordered = (*kept, *axes) if is_fortran else (*axes, *kept)
        return _View(layout._replace(axes=ordered), view.sample)

    def view(self, text: str) -> _View:
        text = syntax.without_parentheses(text)
        *lefts, right = syntax.split(text, "@")
        if lefts:
            return self._shaped("@".join(lefts), right)
        if (call := _GETTER.fullmatch(text)) and syntax.is_chain(call[1]):
            owner = self.view(call[1]).sample
            storage = storage_of(_target(owner) if call[2] == "->" else owner)
            return _single(storage.start) if storage else self._by_gdb(text)
        if not (syntax.is_chain(text) or syntax.has_section(text)):
            return self._by_gdb(text)
        rest, suffix = syntax.peel(text)
        if not suffix or not rest:
            return self._by_gdb(text)
        view = self.view(rest)
        if rest != syntax.without_parentheses(rest):
            view = view._replace(done=0)
        is_fortran = view.layout.notation == "fortran"
        is_array = bool(view.layout.axes) or type_of(view.sample).code == gdb.TYPE_CODE_ARRAY
        if isinstance(suffix, syntax.Member):
            name = suffix.name.lower() if is_fortran else suffix.name
            if is_array:
                return _component(view, name)
            return _single(component_of(_target(view.sample), name))
        # The plane u[5] is a section too, so that it keeps its place among the subscripts.
        is_plane = not is_fortran and _has_rows(view.sample)
        if suffix.is_section or is_plane or view.layout.axes or syntax.has_section(rest):
            return self._subscript(view, suffix.items)
        if is_array or storage_of(view.sample):
            return self._element(view, suffix.items)
        return self._by_gdb(text)


def _flattened(view: _View) -> tuple[int, int]:
    """The stride and the number of its values, taken as one run."""
    layout = view.layout
    if not layout.axes:
        _address(view.sample)
        return view.sample.type.sizeof, ENDLESS
    stride = layout.axes[0 if layout.notation == "fortran" else -1].stride
    if layout.size == 1 or any(map(is_endless, layout.axes)):  # old codes write a(1) for a(*)
        return stride, ENDLESS
    if any(axis.stride != step * stride for axis, step in zip(layout.axes, layout.steps)):
        raise MpidbgError("its elements are not evenly spaced, so it cannot take another shape")
    return stride, layout.size


def compiled_layout(expression: str) -> ArrayLayout:
    quoted = re.fullmatch(r"""\s*(["'])([^"']+)\1\s*""", expression)  # as a shell would need it
    view = _Expression().view(quoted[2] if quoted else expression)
    while not any(map(is_endless, view.layout.axes)) and (inside := _opened(view)):
        if view.layout.axes and type_of(view.sample).code == gdb.TYPE_CODE_PTR:
            raise MpidbgError("its elements are pointers; give both lengths, as in @[ny][nx]")
        view = inside
    layout, type_ = view.layout, type_of(view.sample)
    if not layout.axes:
        name = re.sub(r"^(?:PTR TO -> \( )?Type (\w+).*", r"type(\1)", str(view.sample.type))
        name = name if len(name) <= _LONGEST_TYPE else re.sub(r"<.*>", "<...>", name)
        raise MpidbgError(f"it is not an array: its type is {name}")
    _check_lengths(layout)
    if not (element := element_type(type_)):
        example = "%x" if layout.notation == "fortran" else "[:].x"
        has_parts = type_.code == gdb.TYPE_CODE_STRUCT
        advice = f"; choose a component, as in p{example}" if has_parts else ""
        raise MpidbgError(f"its elements, of type {type_.name or type_}, are not numbers{advice}")
    if layout.size and not layout.address and not layout.rows:
        raise MpidbgError("it is a null pointer")
    return layout._replace(element=element)


def python_layout(expression: str, function: str | None = None) -> ArrayLayout | None:
    layout = numpy_layout(expression, function)
    if layout and not layout.axes:
        raise MpidbgError("it is a single number, with no axes")
    return layout


@contextmanager
def searching(target: Target) -> Iterator[None]:
    """Keeps the user's selection and the rank as they are, and makes gdb's errors ours."""
    if target.core and not target.program:
        raise MpidbgError(f"the program of {target.core} is gone or was rebuilt")
    with keeping_selection(), settings(READ_ONLY):
        try:
            yield
        except (gdb.error, RuntimeError, OverflowError) as error:
            raise MpidbgError(str(error)) from None


def layout_of(target: Target, expression: str) -> ArrayLayout:
    with searching(target):
        select_target(target)
        return python_layout(expression) or compiled_layout(expression)
