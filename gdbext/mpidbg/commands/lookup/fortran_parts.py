"""Adds to a Fortran expression what the language implies, and gdb has to be told.

gfortran keeps a polymorphic object behind the `_data` of a container, and inherited components in
a first component that has the name of the parent type. gdb also compares strings without padding.
"""

from __future__ import annotations

import re

import gdb

from ...errors import MpidbgError
from ...model.expressions import Name, fortran_string, right_operands
from ..arrays.types import has_lost_bounds
from ..console import as_gdb_errors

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
    size = literal.type.sizeof
    letters = literal.cast(literal.type.target().array(size - 1))
    data = bytes(int(letters[at]) & 255 for at in range(size))
    return data.rstrip(b"\0").decode(errors="replace")


class _Component(gdb.Function):
    """$_mpi_component(OBJECT, 'NAME') is OBJECT%NAME, for a name that gdb takes for a keyword."""

    def __init__(self) -> None:
        super().__init__(COMPONENT_FUNCTION[1:])

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        with as_gdb_errors():
            return arguments[0][unquoted(arguments[1])]


class _Operand(gdb.Function):
    """$_mpi_operand('EXPRESSION') is that Fortran expression, evaluated only if it is needed."""

    def __init__(self) -> None:
        super().__init__("_mpi_operand")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        with as_gdb_errors():
            return gdb.parse_and_eval(with_operands_deferred(unquoted(arguments[0])))


_Component()
_Operand()


def with_operands_deferred(text: str) -> str:
    """gdb first tries what follows `.and.` with zeros for values, and follows those as pointers.

    That trial fails on an array that is not allocated, too. gdb also reads `.not. a%n == 1` as
    `((.not. a)%n) == 1`.
    """
    for start, end in reversed([*right_operands(text)]):
        operand, is_negated = text[start:end], text[:start].lower().endswith(".not.")
        if re.search(r"\W" if is_negated else r"[%(*]|\$_mpi_", operand.strip()):
            text = f"{text[:start]} $_mpi_operand({fortran_string(operand)}) {text[end:]}"
    return text


def check_bounds(name: Name, array: gdb.Value) -> None:
    """gdb 13 crashes on an element if a lower bound is lost. Without an upper, it reads another."""
    if array.address is None and array.is_optimized_out:
        raise MpidbgError(f"{name.text} is optimised out here")
    if has_lost_bounds(array) or (name.before_parenthesis and "*," in str(array.type)):
        raise MpidbgError(
            f"the compiler has left out the bounds of {name.text};"
            f" give them, as in `mpi array {name.text}@(nx,ny)`"
        )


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
