"""Compares type signatures, as the shim spells them: NAME/SIZE*COUNT for each part of a period."""

from __future__ import annotations

import math
import re
from functools import cache
from itertools import cycle
from typing import NamedTuple

_PART = re.compile(r"MPI_(\w+)/([1-9]\d{0,3})\*([1-9]\d{0,17})")
_PAIRS = {"FLOAT_INT": "real", "DOUBLE_INT": "real", "LONG_DOUBLE_INT": "real"}
_MOST_STEPS = 10_000

Strictness = int
# Each tells more types apart: signed from unsigned, and then MPI_BYTE and the kinds of characters.
LENIENT, SIGNS, PEDANTIC = range(3)


class _Stretch(NamedTuple):
    element: tuple[str, int]  # its class, and the size of one
    bytes: int


def _class_of(name: str, strict: Strictness) -> str:
    if re.search("FLOAT|DOUBLE|REAL|COMPLEX", name):
        return "real"
    if strict < (PEDANTIC if re.search("CHAR|INT8|BOOL|LOGICAL", name) else SIGNS):
        return "integer"
    if re.search("BOOL|LOGICAL", name):
        return "logical"
    return "unsigned" if re.match("UNSIGNED|UINT", name) else "integer"


def _stretches(name: str, size: int, count: int, strict: Strictness) -> list[_Stretch]:
    if name in (*_PAIRS, "LONG_INT", "SHORT_INT") and size > 4:
        pair = (_PAIRS.get(name, "integer"), size - 4), ("integer", 4)
        return [_Stretch(element, element[1]) for element in pair] * min(count, _MOST_STEPS)
    parts = 2 ** (name.startswith("2") + ("COMPLEX" in name))
    return [_Stretch((_class_of(name, strict), size // parts), size * count)]


@cache
def _period(signature: str, strict: Strictness) -> list[_Stretch] | None:
    """None for one that matches anything."""
    parts = [(name, int(size), int(count)) for name, size, count in _PART.findall(signature)]
    names = {name for name, _, _ in parts}
    if not parts or "PACKED" in names or ("BYTE" in names and strict < PEDANTIC):
        return None
    return [
        stretch
        for name, size, count in parts
        for stretch in (
            [_Stretch(("byte", 1), count)]
            if name == "BYTE"
            else _stretches(name, size, count, strict)
        )
    ]


@cache
def first_difference(one: str, other: str, strict: Strictness = LENIENT) -> int | None:
    """The offset of the first byte at which two signatures disagree, if they ever do.

    Types of one class and size agree, such as MPI_INT and MPI_INTEGER.
    """
    periods = _period(one, strict), _period(other, strict)
    if not periods[0] or not periods[1]:
        return None
    if len({stretch.element for period in periods for stretch in period or ()}) == 1:
        return None
    both_repeat = math.lcm(*(sum(stretch.bytes for stretch in period or ()) for period in periods))
    streams = cycle(periods[0]), cycle(periods[1])
    current = [next(stream) for stream in streams]
    ends = [stretch.bytes for stretch in current]
    offset = 0
    for _ in range(_MOST_STEPS):
        if current[0].element != current[1].element:
            return offset
        offset = min(ends)
        if offset >= both_repeat:
            break
        for side, stream in enumerate(streams):
            if ends[side] == offset:
                current[side] = next(stream)
                ends[side] += current[side].bytes
    return None


def is_packed(signature: str) -> bool:
    return "MPI_PACKED/" in signature


def describe_signature(signature: str, size: int | None = None) -> str:
    """'4 x MPI_INT', or '24 bytes of {MPI_INT, 2 x MPI_DOUBLE}'."""
    parts = _PART.findall(signature)
    names = [f"{count} x " * (count != "1") + f"MPI_{name}" for name, _, count in parts]
    if len(parts) == 1 and size is not None and size % int(parts[0][1]) == 0:
        return f"{size // int(parts[0][1])} x MPI_{parts[0][0]}"
    text = (
        names[0] if len(names) == 1 else f"{{{', '.join(names[:6])}{', ...' * (len(names) > 6)}}}"
    )
    if size is None:
        return text if parts else "data"
    return f"{size} bytes of {text}" if parts else f"{size} bytes"
