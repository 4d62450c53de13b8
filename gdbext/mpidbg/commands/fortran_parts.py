"""Adds to a Fortran expression what the language implies, and gdb has to be told.

gfortran keeps a polymorphic object behind the `_data` of a container, and inherited components in
a first component that has the name of the parent type. gdb also compares strings without padding.
"""

from __future__ import annotations

import re

import gdb

from ..model.expressions import Name
from .console import as_gdb_errors

COMPONENT_FUNCTION = "$_mpi_component"
_COMPONENT = re.compile(r"\s*%\s*(\w+)")
_COMPARISON = re.compile(r"\s*(?:==|/=|\.eq\.|\.ne\.)\s*(['\"])([^'\"]*)\1", re.IGNORECASE)
_KEYWORD = re.compile(
    "abs|allocated|associated|ceiling|cmplx|floor|kind|[lu]bound|loc|mod|modulo|rank|shape|size"
    r"|sizeof|character|double|int|precision|single|(complex|integer|logical|real)(_\d+)?",
    re.IGNORECASE,
)
_INDIRECT = gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF


def is_a_name(text: str) -> bool:
    """To gdb. Newer ones let a variable in scope override a keyword, but not a component."""
    return bool(re.fullmatch(r"[\w:]+", text)) and not _KEYWORD.fullmatch(text)


def unquoted(literal: gdb.Value) -> str:
    return literal.format_string(max_elements=0, repeat_threshold=0).strip("'\"")


class _Component(gdb.Function):
    """$_mpi_component(OBJECT, 'NAME') is OBJECT%NAME, for a name that gdb takes for a keyword."""

    def __init__(self) -> None:
        super().__init__(COMPONENT_FUNCTION[1:])

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        with as_gdb_errors():
            return arguments[0][unquoted(arguments[1])]


_Component()


def _referent(type_: gdb.Type) -> gdb.Type:
    while (type_ := type_.strip_typedefs()).code in _INDIRECT:
        type_ = type_.target()
    return type_


def _path_to(component: str, type_: gdb.Type) -> list[gdb.Field]:
    """Through the parent types. Empty if there is no such component."""
    fields = type_.fields() if type_.code == gdb.TYPE_CODE_STRUCT else []
    for field in fields:
        if (field.name or "").lower() == component.lower():
            return [field]
    first = fields[0].type if fields else None
    if first and (first.name or "").lower() == fields[0].name:
        return [fields[0], *path] if (path := _path_to(component, first)) else []
    return []


def _after_subscripts(expression: str, start: int) -> int:
    depth = 0
    for mark in re.compile(r"[()]").finditer(expression, start):
        depth += 1 if mark[0] == "(" else -1
        if not depth:
            return mark.end()
    return len(expression)


def implied_parts(expression: str, name: Name, type_: gdb.Type) -> dict[Name, str]:
    """What to put into the designator that starts with a variable of that type."""
    texts: dict[Name, str] = {}

    def insert(at: int, text: str) -> None:
        texts[Name(at, "", False)] = texts.get(Name(at, "", False), "") + text

    def enclose(opening: str, closing: str) -> None:
        front = Name(name.start, "", False)
        texts[front] = opening + texts.get(front, "")
        insert(end, closing)

    end = name.end
    while True:
        type_, component = _referent(type_), _COMPONENT.match(expression, end)
        is_subscripted = expression[end:].lstrip().startswith("(")
        is_explicit = component and component[1].startswith("_")
        data = _path_to("_data", type_) if (type_.name or "").startswith("__class_") else []
        if data and data[0].type and not is_explicit:
            insert(end, "%_data")
            type_ = data[0].type
            if type_.code == gdb.TYPE_CODE_PTR and not component:
                enclose("(*(", "))")
        elif is_subscripted and type_.code == gdb.TYPE_CODE_ARRAY:
            end = _after_subscripts(expression, end)
            while type_.code == gdb.TYPE_CODE_ARRAY:
                type_ = type_.target().strip_typedefs()
        elif component and (path := _path_to(component[1], type_)) and path[-1].type:
            insert(end, "".join(f"%{parent.name}" for parent in path[:-1]))
            if not is_a_name(text := f"{path[-1].name}"):
                enclose(f"{COMPONENT_FUNCTION}(", f", '{text}')")
            texts[Name(end, component[0], False)] = f"%{text}" if is_a_name(text) else ""
            type_, end = path[-1].type, component.end()
        else:
            break
    literal = _COMPARISON.match(expression, end)
    if literal and type_.code == gdb.TYPE_CODE_STRING and not type_.dynamic:
        insert(literal.end(2), " " * (type_.sizeof - len(literal[2].encode())))
    return texts
