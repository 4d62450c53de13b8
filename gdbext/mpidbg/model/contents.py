"""From the bytes of a buffer to the values that its datatype describes."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

from ..errors import MpidbgError
from .mpi import Buffer

LARGEST = 1 << 30
_MOST_STRETCHES = 1 << 24
_PART = re.compile(r"MPI_(\w+)/([1-9]\d{0,3})\*([1-9]\d{0,17})")
_INTEGERS = {1: "b", 2: "h", 4: "i", 8: "q"}
_REALS = {2: "e", 4: "f", 8: "d"}
_PAIRS = {"FLOAT_INT": "fi", "DOUBLE_INT": "di", "LONG_INT": "qi", "SHORT_INT": "hi"}

Decoder = Callable[[bytes], list[Any]]


def _decoder(name: str, size: int) -> Decoder:
    """An element that Python has no type for, such as a long double, stays bytes."""
    parts = 2 ** (name.startswith("2") + ("COMPLEX" in name))
    code = (_REALS if re.search("FLOAT|DOUBLE|REAL|COMPLEX", name) else _INTEGERS).get(
        size // parts
    )
    if code and re.match("UNSIGNED|UINT|BYTE|PACKED", name):
        code = code.upper()
    layout = "<" + _PAIRS.get(name, (code or "") * parts)
    if struct.calcsize(layout) != size:
        layout = f"{size}s"

    def value(fields: tuple[Any, ...]) -> Any:
        if len(fields) == 1:
            return bool(fields[0]) if re.search("BOOL|LOGICAL", name) else fields[0]
        return complex(*fields) if "COMPLEX" in name and parts == 2 else fields

    if len(layout) == 2 and not re.search("BOOL|LOGICAL", name):
        return lambda data: list(struct.unpack(f"<{len(data) // size}{layout[1]}", data))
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
    parts = [(name, int(size), int(n)) for name, size, n in _PART.findall(datatype.signature)]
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
    for decode, size in cycle([(_decoder(name, size), size * n) for name, size, n in parts]):
        if not 0 < size <= len(data) - at:
            return values
        values += decode(data[at : at + size])
        at += size
    return values
