"""Decides whether a buffer's datatype and count fit the variable that it was given.

A cast leaves no trace in a binary. So any view that suits the datatype speaks for the call, and so
does a count that was plainly worked out from the variable's size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...model import Buffer, Severity
from ...model.declared import NUMBERS, Part, Type, View
from ...model.elements import ELEMENTS
from ...model.type_matching import Clash, Numbers, clash_of, flaw_of, is_uniform, reach_of

_ARITHMETIC = {f"MPI_{name}" for name in ("MAX", "MIN", "SUM", "PROD", "MAXLOC", "MINLOC")}
_ORDERING = {"MPI_MAX", "MPI_MIN"}
_BITWISE = {"MPI_BAND", "MPI_BOR", "MPI_BXOR"}


class Misfit(NamedTuple):
    about: Literal["type", "pointer", "extent", "member"]
    view: View
    parts: list[Part]  # of the variable, down to the one in question
    clash: Clash | None = None
    severity: Severity = "error"


def _first_byte(buffer: Buffer) -> int:
    return buffer.bounds[0] - buffer.address


def _length(array: Part) -> int | None:
    element = array.type.element
    return array.type.size // element.size if array.type.size and element and element.size else None


def _is_one_each(array: Part, buffer: Buffer, numbers: Numbers) -> bool:
    """Whether the count is plainly meant to be the array's length."""
    return _length(array) == buffer.bytes // numbers.size


def _as_far_as_known(view: View, buffer: Buffer) -> View | None:
    """A pointer to a struct may lead to a header or a base class, with anything behind it."""
    element, datatype = view.type.element, buffer.datatype
    if view.way != "pointer" or not element or element.kind != "struct" or not element.size:
        return view
    is_first = _first_byte(buffer) - view.start < element.size
    is_for_structs = bool(datatype.fields) or datatype.constructor == "struct"
    if is_for_structs and (buffer.elements > 1 if is_first else datatype.extent == element.size):
        return view
    return view._replace(type=element) if is_first else None


def _is_bits(leaf: Type, numbers: Numbers) -> bool:
    """Whether the integer on one side is of a type that programs keep a real number's bits in."""
    names = leaf.name.upper(), numbers.name
    return "unsigned" in (leaf.kind, numbers.number) or any(name.endswith("_T") for name in names)


def _unit(buffer: Buffer) -> int:
    """The bytes that it comes in whole multiples of."""
    if buffer.is_dense:
        return buffer.bytes
    runs = buffer.datatype.runs or ()
    places = (n for run in runs for n in (run.offset - runs[0].offset, run.length, run.stride))
    return math.gcd(buffer.datatype.extent if buffer.elements > 1 else 0, *places)


def _is_lent(view: View, buffer: Buffer, clash: Clash) -> bool:
    """Old programs keep both integers and real numbers in parts of one work array."""
    kind, array = clash.parts[-1].type.kind, clash.parts[-2:][0]
    if view.way == "numpy" or buffer.datatype.fields or array.type.kind != "array":
        return False
    is_other_class = kind in NUMBERS and (kind == "real") != (clash.numbers.number == "real")
    return is_other_class and not _is_one_each(array, buffer, clash.numbers)


def _is_harmless(view: View, clash: Clash, op: str | None) -> bool:
    """Whether numbers of the right size have another name, which changes no result."""
    leaf, numbers = clash.parts[-1].type, clash.numbers
    if clash.flaw == "sign":
        drops_sign = leaf.kind == "signed" and not numbers.name.endswith("_T")
        return op in _BITWISE or not (op in _ORDERING or drops_sign)
    if clash.flaw != "class":
        return False
    if op in _ARITHMETIC:  # the bits of positive numbers have their order
        return op in _ORDERING and leaf.kind == "real" and _is_bits(leaf, numbers)
    return _is_bits(leaf, numbers) or (leaf.kind == "real" and view.way != "numpy")


def _is_cast(view: View, buffer: Buffer, clash: Clash, op: str | None) -> bool:
    """Whether the program means to take the variable for something else."""
    numbers, leaf, first = clash.numbers, clash.parts[-1].type, _first_byte(buffer)
    if (clash.flaw == "sign" or not buffer.datatype.fields) and _is_harmless(view, clash, op):
        return True
    if buffer.datatype.fields:  # an array of numbers that serves as room for records
        return clash.parts[0].type.element is leaf and leaf.kind in NUMBERS
    if op in _ARITHMETIC or not is_uniform(buffer.datatype):
        return False
    if _is_lent(view, buffer, clash) and leaf.kind != "real":
        return True
    if clash.flaw == "pointer" and numbers.offset == first:
        target = leaf.element
        if numbers.number == "real" or (target and flaw_of(target, numbers) in (None, "sign")):
            return False
    parts = view.parts_at(first)
    is_resized = clash.flaw in ("size", "pointer") and view.way != "numpy"
    return _covers_structs(parts, buffer, clash) or (
        is_resized and _covers_numbers(parts, buffer, clash, op)
    )


def _covers_numbers(parts: list[Part], buffer: Buffer, clash: Clash, op: str | None) -> bool:
    """As with a count of `2 * n` for the halves of each."""
    size = clash.parts[-1].type.size or 1
    if not buffer.is_dense or _is_one_each(parts[-2:][0], buffer, clash.numbers):
        return False
    if buffer.datatype.size == size or (op in _BITWISE and buffer.bytes % size == 0):
        return True
    ends = (part.end for part in parts[-2:] if part.type.kind != "struct")
    return _first_byte(buffer) + buffer.bytes in ends


def _leaves_array(parts: list[Part], clash: Clash) -> bool:
    """Whether it starts well, in an array that is a member."""
    array = parts[-2:][0]
    return (
        array.type.kind == "array" and bool(array.member) and clash.numbers.offset > parts[-1].start
    )


def _covers_structs(parts: list[Part], buffer: Buffer, clash: Clash) -> bool:
    """As with a count of `sizeof s / sizeof(int)`. Padding makes that less likely than a slip."""
    if buffer.bytes == clash.numbers.size and clash.numbers.number == "real":
        return False
    is_one_each = any(_length(p) == buffer.elements > 1 for p in parts if p.type.kind == "array")
    starts_with_array = _leaves_array(parts, clash)
    for struct in (part.type for part in parts if part.start == _first_byte(buffer)):
        if struct.kind == "struct" and struct.size and _unit(buffer) % struct.size == 0:
            is_full = sum(member.type.size or 0 for member in struct.members) == struct.size
            if is_full or not (is_one_each or (starts_with_array and struct.size == buffer.bytes)):
                return True
    return False


def _severity(view: View, buffer: Buffer, clash: Clash, op: str | None) -> Severity:
    """Unless MPI computes with them, bits that are only given a wrong name arrive intact."""
    if clash.flaw == "sign":
        return "warning"
    if op in _ARITHMETIC:
        return "error"
    if view.way == "numpy":
        return "warning" if buffer.bytes == view.type.size else "error"
    if _is_lent(view, buffer, clash) or (clash.flaw == "class" and not buffer.datatype.fields):
        return "note"
    return "warning" if clash.flaw == "class" else "error"


def _speaks_for(other: View, accuser: View, buffer: Buffer, op: str | None) -> bool:
    first = _first_byte(buffer)
    parts = other.parts_at(first)
    if not parts:
        return False
    leaf = parts[-1].type
    if other.way == "lost":
        is_between = other.level < accuser.level
        may_be_cast = other.level == accuser.level and accuser.way != "variable"
        if accuser.way == "variable" and accuser.type.kind == "array":
            may_be_cast = _length(Part(accuser.type, 0)) != buffer.elements
        is_likely = leaf.name == "void" or (
            (buffer.datatype.fields or all(part.type.kind != "struct" for part in parts))
            and leaf.kind in NUMBERS
            and other.parts_at(buffer.bounds[1] - buffer.address - 1)
        )
        if not (is_likely and (is_between or may_be_cast)):
            return False
    elif other.start < accuser.start and (accuser.way == "variable" or leaf.kind not in NUMBERS):
        if other.way != "variable":  # it leads to a neighbour, or to the start of an arena
            return False
    clash = clash_of(other, buffer)
    return not clash or _is_cast(other, buffer, clash, op)


def _of_extent(view: View, buffer: Buffer, clash: Clash | None) -> Misfit | None:
    """The first element fits its struct, and the others are out of step with theirs."""
    datatype, parts = buffer.datatype, view.parts_at(_first_byte(buffer))
    if any(p.type.kind == "struct" and p.type.size == datatype.extent for p in parts):
        return None
    for position, (array, element) in enumerate(zip(parts, parts[1:]), 2):
        size = element.type.size
        if array.type.kind != "array" or element.type.kind != "struct" or not size:
            continue
        if buffer.elements < 2 or not datatype.constructor or datatype.extent % size == 0:
            return None
        is_one_each = datatype.constructor == "struct" and _length(array) == buffer.elements
        if (clash or is_one_each) and not clash_of(view, buffer._replace(elements=1)):
            return Misfit("extent", view, parts[:position])
    return None


def _of_member(view: View, buffer: Buffer) -> Misfit | None:
    """It leaves an array member, and ends in the middle of another.

    To send several whole members from the address of the first is common, and so is a header with
    as much of the payload as is in use.
    """
    parts, end = view.parts_at(_first_byte(buffer)), buffer.bounds[1] - buffer.address
    element = ELEMENTS.get(buffer.datatype.element or "")
    if len(parts) < 3 or not buffer.is_dense or not element or element.number in ("byte", "packed"):
        return None
    struct, array, leaf = parts[-3:]
    if array.type.kind != "array" or not array.member or array.end is None or end <= array.end:
        return None
    if (leaf.type.kind == "char") != element.is_small:  # characters that stand for bytes
        return None
    for member in struct.type.members:
        start, size = struct.start + member.offset, member.type.size or 0
        is_payload = size > (array.type.size or 0)
        if start < end < start + size and not is_payload and member.type.kind != "struct":
            return Misfit("member", view, parts[:-1])
    return None


def _is_handle(view: View, parts: list[Part], buffer: Buffer) -> bool:
    """Whether it is a bare pointer or a container, and the buffer is plainly not of its size."""
    if view.end is None or parts[-1].type.kind != "pointer" or parts[0].type.kind == "array":
        return False
    is_short = len(parts) == 1 and buffer.is_dense and buffer.bytes < (view.type.size or 0)
    is_bare = all(part.member[:1] in ("", "_") for part in parts)
    return is_bare and (is_short or reach_of(buffer, view.end) > view.end)


def _of_view(view: View, others: Sequence[View], buffer: Buffer, op: str | None) -> Misfit | None:
    known = _as_far_as_known(view, buffer)
    parts = known.parts_at(_first_byte(buffer)) if known else []
    if not known or not parts:
        return None
    if _is_handle(view, parts, buffer):
        return Misfit("pointer", view, parts)
    clash = clash_of(known, buffer)
    is_excused = any(_speaks_for(other, view, buffer, op) for other in others)
    if clash and (is_excused or _is_cast(view, buffer, clash, op)):
        return None
    if misfit := _of_extent(known, buffer, clash if clash and clash.flaw != "sign" else None):
        return misfit
    if not clash:
        return _of_member(known, buffer)
    if clash.flaw == "pointer" and clash.numbers.offset == _first_byte(buffer):
        return Misfit("pointer", view, parts, clash)
    is_plain = buffer.is_dense and is_uniform(buffer.datatype)
    if is_plain and clash.flaw != "sign" and _leaves_array(parts, clash):
        return Misfit("member", view, parts[:-1], clash)
    return Misfit("type", view, clash.parts, clash, _severity(view, buffer, clash, op))


def misfit_of(views: Sequence[View], buffer: Buffer, op: str | None) -> Misfit | None:
    """By the buffer's own variable, or else by the nearest pointer."""
    certain = [view for view in views if view.is_certain]
    if not certain:
        return None
    view = max(certain, key=lambda v: (v.way == "variable", v.start, v.way != "pointer", -v.level))
    for rival in (other for other in views if other.way == "variable" and other is not view):
        has_room = buffer.bounds[1] - buffer.address <= (rival.end or 0)
        if has_room and not _of_view(rival, (), buffer, op):  # they take turns in one place
            return None
    return _of_view(view, [other for other in views if other is not view], buffer, op)
