"""Holds a buffer's datatype against a declared type, number by number.

Types repeat, so a few elements and blocks of the buffer stand for all.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from .declared import NUMBERS, Part, Type, View
from .elements import ELEMENTS, Number, parts_of
from .mpi import Buffer, Datatype

_ELEMENTS, _RUNS, _BLOCKS, _MOST_STEPS = 4, 16, 3, 512
_INDEX_BYTES = 4

# The mildest first.
Flaw = Literal["sign", "class", "size", "place", "pointer"]


class Numbers(NamedTuple):
    """Some of one predefined type, side by side. The offset counts from the buffer's address."""

    offset: int
    bytes: int
    name: str
    number: Number
    size: int


class Clash(NamedTuple):
    flaw: Flaw
    numbers: Numbers  # from the first that does not fit
    parts: list[Part]  # where that one lies, outermost first


def _numbers_of(offset: int, bytes_: int, name: str, size: int) -> Iterator[Numbers]:
    element = ELEMENTS[name]
    if element.has_index:
        value = size - _INDEX_BYTES
        yield Numbers(offset, value, name, element.number, value)
        yield Numbers(
            offset + max(value, _INDEX_BYTES), _INDEX_BYTES, name, "integer", _INDEX_BYTES
        )
    elif size >= element.numbers:
        yield Numbers(offset, bytes_, name, element.number, size // element.numbers)


def is_uniform(datatype: Datatype) -> bool:
    """It has only numbers of one kind and size."""
    return bool(datatype.element and not ELEMENTS[datatype.element].has_index)


def _numbers_in(buffer: Buffer) -> Iterator[Numbers]:
    datatype, parts = buffer.datatype, parts_of(buffer.datatype.signature)
    if is_uniform(datatype) and buffer.is_dense:
        start = buffer.bounds[0] - buffer.address
        yield from _numbers_of(start, buffer.bytes, parts[0].name, parts[0].size)
        return
    for start in (index * datatype.extent for index in range(min(buffer.elements, _ELEMENTS))):
        for field in datatype.fields:
            yield from _numbers_of(start + field.offset, field.bytes, field.element, field.size)
        if datatype.element and not datatype.constructor:
            yield from _numbers_of(start, datatype.size, datatype.element, datatype.size)
        for run in (datatype.runs or ())[:_RUNS] if is_uniform(datatype) else ():
            for block in range(min(run.blocks, _BLOCKS)):
                offset = start + run.offset + block * run.stride
                # If its elements overlap, only the last is known.
                length = parts[0].size if run.length % parts[0].size else run.length
                offset += run.length - length
                yield from _numbers_of(offset, length, parts[0].name, parts[0].size)


def _is_bytes(numbers: Numbers) -> bool:
    return numbers.size == 1 and numbers.number != "logical"


def has_types(buffer: Buffer) -> bool:
    """False for bytes, and for a datatype whose parts are not known."""
    return not all(map(_is_bytes, _numbers_in(buffer)))


def flaw_of(type_: Type, numbers: Numbers) -> Flaw | None:
    """Of a number or pointer that starts where they do."""
    is_real = numbers.number == "real"
    if type_.kind == "pointer":
        is_address = not is_real and numbers.size == type_.size
        return None if is_address else "pointer"
    if type_.size != numbers.size:
        return "size"
    if is_real != (type_.kind == "real"):
        return "class"
    signs = {("signed", "unsigned"), ("unsigned", "integer")}
    return "sign" if (type_.kind, numbers.number) in signs else None


def _is_storage(parts: list[Part]) -> bool:
    """Padding, or memory that is declared to hold anything."""
    kinds = [part.type.kind for part in parts[-2:]]
    return kinds == ["array", "char"] or kinds[-1] not in (*NUMBERS, "char", "pointer")


def _cut_by(view: View, end: int) -> list[Part]:
    """The number in whose middle something ends, if any."""
    parts = view.parts_at(end)
    return parts if parts and parts[-1].type.kind in NUMBERS and parts[-1].start < end else []


def _steps(view: View, numbers: Numbers) -> Iterator[Clash | None]:
    offset, end = numbers.offset, numbers.offset + numbers.bytes
    while offset < end and (parts := view.parts_at(offset)):
        leaf, flaw = parts[-1], None
        if not _is_storage(parts):
            flaw = flaw_of(leaf.type, numbers) if leaf.start == offset else "place"
        cut = _cut_by(view, offset + numbers.size) if leaf.type.kind == "struct" else []
        flaw = "place" if cut else flaw
        yield Clash(flaw, numbers._replace(offset=offset), cut or parts) if flaw else None
        around = parts[-2] if len(parts) > 1 and parts[-2].type.kind == "array" else leaf
        alike = offset + 1 if leaf.type.kind == "struct" else around.end or end
        offset += -(-max(alike - offset, 1) // numbers.size) * numbers.size


def clash_of(view: View, buffer: Buffer) -> Clash | None:
    """The first within the variable, unless a graver one follows a mere sign."""
    typed = (numbers for numbers in _numbers_in(buffer) if not _is_bytes(numbers))
    steps = (step for numbers in typed for step in _steps(view, numbers))
    clashes = [clash for clash in islice(steps, _MOST_STEPS) if clash]
    return min(clashes, key=lambda clash: clash.flaw == "sign") if clashes else None


def reach_of(buffer: Buffer, end: int) -> int:
    """Where the buffer ends, if it is all meant for a variable that ends at `end`; or else that.

    A displacement or a stride may be the distance between two variables.
    """
    datatype, runs = buffer.datatype, buffer.datatype.runs or ()
    whole = buffer.bounds[1] - buffer.address
    first = buffer._replace(elements=1).bounds[1] - buffer.address
    is_series = (buffer.elements > 2 or datatype.extent < end) and first <= end
    is_column = len(runs) == 1 and runs[0].blocks > 2 and runs[0].offset + runs[0].stride < end
    return whole if (buffer.is_dense and not datatype.scattered) or is_series or is_column else end
