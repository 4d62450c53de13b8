"""What gdb's types say of an array: the kind of its numbers, and where a container keeps them."""

from __future__ import annotations

import contextlib
import re
from functools import reduce
from typing import NamedTuple

import gdb

from ...model.array_layout import ElementType

_INTEGERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM
_KINDS = {gdb.TYPE_CODE_BOOL: "b", gdb.TYPE_CODE_FLT: "f", gdb.TYPE_CODE_COMPLEX: "c"}
_QUAD = re.compile(r"kind=16|[fF]loat128")
# The one member that is all there is to std::array, std::complex and Fortran's class(...).
_WRAPPED = "_M_elems", "__elems_", "_M_value", "_data"
# The members that hold the first element's address, and the end or the length. libstdc++'s and
# libc++'s std::vector, std::valarray and std::span.
_CONTAINERS = (
    ("_M_impl._M_start", "_M_impl._M_finish"),
    ("__begin_", "__end_"),
    ("_M_data", "_M_size"),
    ("_M_ptr", "_M_extent._M_extent_value"),
    ("__data_", "__size_"),
)
_SMART_POINTER = re.compile(r"std::(\w+::)?(unique|shared)_ptr<")


class Storage(NamedTuple):
    """Of a pointer or a container, whose elements lie elsewhere."""

    start: gdb.Value  # a pointer
    limit: gdb.Value | None  # a pointer to the end, or a length


def type_of(value: gdb.Value) -> gdb.Type:
    return value.type.strip_typedefs().unqualified()


def _member(value: gdb.Value, path: str) -> gdb.Value | None:
    if type_of(value).code == gdb.TYPE_CODE_STRUCT:
        with contextlib.suppress(gdb.error):
            return reduce(gdb.Value.__getitem__, path.split("."), value)
    return None


def unwrapped(value: gdb.Value) -> gdb.Value:
    type_ = type_of(value)
    if type_.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return unwrapped(value.referenced_value())
    if type_.code == gdb.TYPE_CODE_STRUCT and (type_.name or "").startswith(("std::", "__class_")):
        for name in _WRAPPED:
            if (inner := _member(value, name)) is not None:
                return inner
    return value


def component_of(value: gdb.Value, name: str) -> gdb.Value:
    """Also one that a Fortran type inherits. gfortran keeps the parent as its first component."""
    type_ = type_of(value)
    fields = type_.fields() if type_.code == gdb.TYPE_CODE_STRUCT else []
    if fields and all(field.name != name for field in fields):
        first = fields[0]
        if first.name and first.type and first.name == first.type.name and not first.is_base_class:
            return component_of(value[first], name)
    return value[name]


def has_lost_bounds(value: gdb.Value) -> bool:
    """gdb refuses to name a Fortran array's type if a lower bound is optimised out."""
    try:
        str(value.type)
    except gdb.error:
        return True
    return False


def _first_pointer(value: gdb.Value) -> gdb.Value | None:
    """A smart pointer keeps it beneath base classes that differ in each release."""
    type_ = type_of(value)
    if type_.code != gdb.TYPE_CODE_STRUCT:
        return value if type_.code == gdb.TYPE_CODE_PTR else None
    members = (_first_pointer(value[f]) for f in type_.fields() if hasattr(f, "bitpos"))
    return next((found for found in members if found is not None), None)


def storage_of(value: gdb.Value) -> Storage | None:
    type_ = type_of(value)
    if type_.code == gdb.TYPE_CODE_PTR or _SMART_POINTER.match(type_.name or ""):
        pointer = _first_pointer(value)
        return None if pointer is None else Storage(pointer, None)
    for first, last in _CONTAINERS:
        start, limit = _member(value, first), _member(value, last)
        if start is not None and limit is not None and type_of(start).code == gdb.TYPE_CODE_PTR:
            return Storage(start, limit)
    return None


def element_type(type_: gdb.Type) -> ElementType | None:
    """None for anything but a number or a truth value."""
    name = type_.name or ""
    if type_.code in _INTEGERS:
        is_signed = getattr(type_, "is_signed", "unsigned" not in name)  # since gdb 12
        return ElementType("i" if is_signed else "u", type_.sizeof)
    if type_.code not in _KINDS:
        return None
    kind = _KINDS[type_.code]
    return ElementType(kind, type_.sizeof, is_quad=kind != "b" and bool(_QUAD.search(name)))
