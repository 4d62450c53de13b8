"""Compares and describes type signatures."""

from __future__ import annotations

import math
from functools import cache
from itertools import cycle
from typing import NamedTuple

from ...model.elements import Element, Part, parts_of

_MOST_STEPS = 10_000

Strictness = int
# Each tells more types apart: signed from unsigned, and then MPI_BYTE and the kinds of characters.
LENIENT, SIGNS, PEDANTIC = range(3)


class _Stretch(NamedTuple):
    element: tuple[str, int]  # its class, and the size of one
    bytes: int


def _class_of(element: Element, strict: Strictness) -> str:
    is_told_apart = strict >= (PEDANTIC if element.is_small else SIGNS)
    return element.number if is_told_apart or element.number == "real" else "integer"


def _stretches(part: Part, strict: Strictness) -> list[_Stretch]:
    _, element, size, times = part
    if element.has_index and size > 4:
        pair = (element.number, size - 4), ("integer", 4)
        return [_Stretch(half, half[1]) for half in pair] * min(times, _MOST_STEPS)
    return [_Stretch((_class_of(element, strict), size // element.numbers), size * times)]


@cache
def _period(signature: str, strict: Strictness) -> list[_Stretch] | None:
    """The stretches that a signature repeats, or None if it matches anything."""
    parts = parts_of(signature)
    if not parts or is_packed(signature) or (has_bytes(signature) and strict < PEDANTIC):
        return None
    return [stretch for part in parts for stretch in _stretches(part, strict)]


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


@cache
def is_packed(signature: str) -> bool:
    return any(part.element.number == "packed" for part in parts_of(signature))


def has_bytes(signature: str) -> bool:
    return any(part.element.number == "byte" for part in parts_of(signature))


def describe_signature(signature: str, size: int | None = None) -> str:
    """'4 x MPI_INT', or '24 bytes of {MPI_INT, 2 x MPI_DOUBLE}'."""
    parts = parts_of(signature)
    if not parts:
        return "data" if size is None else f"{size} bytes"
    if len(parts) == 1 and size is not None and size % parts[0].size == 0:
        return f"{size // parts[0].size} x {parts[0].name}"
    names = [part.name if part.times == 1 else f"{part.times} x {part.name}" for part in parts]
    if len(names) > 6:
        names[6:] = ["..."]
    text = names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"
    return text if size is None else f"{size} bytes of {text}"
