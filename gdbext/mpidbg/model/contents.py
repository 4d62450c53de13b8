"""From the bytes of a buffer to the values that its datatype describes."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

from ..errors import MpidbgError
from .elements import Element, parts_of
from .mpi import Buffer

LARGEST = 1 << 30
_MOST_STRETCHES = 1 << 24
_INTEGERS = {1: "b", 2: "h", 4: "i", 8: "q"}
_REALS = {2: "e", 4: "f", 8: "d"}
_INDEX_BYTES = 4

Decoder = Callable[[bytes], list[Any]]


def _decoder(element: Element, size: int) -> Decoder:
    """An element that Python has no type for, such as a long double, stays bytes."""
    each = size - _INDEX_BYTES if element.has_index else size // element.numbers
    code = (_REALS if element.number == "real" else _INTEGERS).get(each, "")
    if element.number in ("unsigned", "byte", "packed"):
        code = code.upper()
    layout = f"<{code}i" if element.has_index else f"<{code * element.numbers}"
    is_known = struct.calcsize(layout) == size

    def value(fields: tuple[Any, ...]) -> Any:
        if len(fields) == 1:
            return bool(fields[0]) if is_known and element.number == "logical" else fields[0]
        return complex(*fields) if element.is_complex and len(fields) == 2 else fields

    if is_known and layout == f"<{code}" and element.number != "logical":
        return lambda data: list(struct.unpack(f"<{len(data) // size}{code}", data))
    layout = layout if is_known else f"{size}s"
    return lambda data: [value(fields) for fields in struct.iter_unpack(layout, data)]


def _pieces(buffer: Buffer, read: Callable[[int, int], bytes]) -> Iterator[bytes]:
    low, high = buffer.bounds
    if high - low <= min(LARGEST, 64 * buffer.bytes):  # one read, as each may cross a network
        whole = read(low, high - low)
        return (whole[start - low : end - low] for start, end in buffer.stretches())
    return (read(start, end - start) for start, end in buffer.stretches())


def values_in(buffer: Buffer, read: Callable[[int, int], bytes]) -> list[Any]:
    """Flat, and in the order of their addresses."""
    datatype = buffer.datatype
    parts = [(part.element, part.size, part.times) for part in parts_of(datatype.signature)]
    if buffer.bytes <= 0:
        return []
    if not parts or datatype.runs is None:
        raise MpidbgError(f"the layout of {datatype.name} is not known")
    if len(parts) > 1 and not datatype.ascending:
        raise MpidbgError(f"{datatype.name} has its parts out of order; use rank.read()")
    stretches = 1 if buffer.is_dense else buffer.elements * sum(r.blocks for r in datatype.runs)
    if buffer.bytes > LARGEST or stretches > _MOST_STRETCHES:
        raise MpidbgError("that buffer is past the limit of 1 GiB in 16 million pieces")
    data = b"".join(_pieces(buffer, read))
    if len(parts) == 1:
        parts = [(*parts[0][:2], math.ceil(len(data) / parts[0][1]))]
    values: list[Any] = []
    at = 0
    for decode, size in cycle([(_decoder(kind, size), size * n) for kind, size, n in parts]):
        if not 0 < size <= len(data) - at:
            return values
        values += decode(data[at : at + size])
        at += size
    return values
