"""Reads an array in blocks, in the order of its addresses, and has the kernel go through them."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import MpidbgError, UnreadableError
from ...model.array import Array
from ...model.array_layout import ArrayLayout, Read
from ...model.array_summary import ArraySummary, Extreme, Number, Occurrences
from ..memory.space import LONGEST_READ
from .kernel import AxisStruct, SummaryStruct, library, visitor

MOST_ELEMENTS = 1 << 34
_BLOCK_BYTES = 1 << 20
_WIDEST_GAP = 1 << 15  # to skip a smaller one costs more than to read it


class _Run(NamedTuple):
    """An axis, as the kernel takes it."""

    length: int
    stride: int
    step: int


def _span(runs: Sequence[_Run], size: int) -> int:
    return size + sum((run.length - 1) * run.stride for run in runs)


def _joined(runs: Sequence[_Run]) -> list[_Run]:
    """Rows that follow each other become one, since each row costs the kernel a call."""
    joined = [runs[0]]
    for run in runs[1:]:
        outer = joined[-1]
        if (outer.stride, outer.step) == (run.length * run.stride, run.length * run.step):
            joined[-1] = run._replace(length=outer.length * run.length)
        else:
            joined.append(run)
    return joined


def _blocks(
    address: int, position: int, runs: Sequence[_Run], size: int
) -> Iterator[tuple[int, int, Sequence[_Run]]]:
    """The address, position and axes of each part that one read should fetch."""
    outer, *inner = runs
    each = _span(inner, size)
    is_sparse = outer.stride - each > _WIDEST_GAP
    together = 1 if is_sparse else max((_BLOCK_BYTES - each) // max(outer.stride, 1), 1)
    for first in range(0, outer.length, together):
        start = address + first * outer.stride, position + first * outer.step
        if together == 1 and inner:
            yield from _blocks(*start, inner, size)
        else:
            yield *start, [outer._replace(length=min(together, outer.length - first)), *inner]


def _walk(layout: ArrayLayout, read: Read, verb: str, result: Any) -> None:
    visit, size, read = visitor(verb, layout.element), layout.element.size, layout.reader(read)
    address, position, runs = layout.address, 0, []
    for length, (_, stride), step in zip(layout.shape, layout.axes, layout.steps):
        if stride < 0:  # so start at its other end
            address, position = address + (length - 1) * stride, position + (length - 1) * step
        if length > 1:
            runs.append(_Run(length, abs(stride), -step if stride < 0 else step))
    runs = _joined(sorted(runs, key=lambda run: -run.stride) or [_Run(1, size, 1)])
    read(address, 1)
    try:  # a wild length fails now, and not after gigabytes
        read(address + _span(runs, size) - 1, 1)
    except UnreadableError as error:
        raise UnreadableError(f"its {layout.size:,} elements are not all there: {error}") from None
    if layout.size > MOST_ELEMENTS:
        raise MpidbgError(f"its {layout.size:,} elements are past the limit; take a section")
    for start, at, block in _blocks(address, position, runs, size):
        data = read(start, _span(block, size))
        axes = (AxisStruct * len(block))(*(AxisStruct(*run) for run in block))
        library().walk(visit, result, data, at, axes, len(block), layout.element.is_big_endian)


def copy_of(layout: ArrayLayout, read: Read) -> bytes:
    """Its elements, where layout.packed() has them."""
    size, packed = layout.size * layout.element.copied.size, layout.packed()
    is_packed = (layout.element, layout.axes) == (packed.element, packed.axes)
    if is_packed and layout.element.kind != "b" and 0 < size <= LONGEST_READ:
        return layout.reader(read)(layout.address, size)
    copy = ctypes.create_string_buffer(size)
    if layout.size:
        _walk(layout, read, "copy", copy)
    return copy.raw


def summarize(layout: ArrayLayout, read: Read) -> ArraySummary:
    found, kind = SummaryStruct(least_at=-1, greatest_at=-1), layout.element.kind
    if layout.size:
        _walk(layout, read, "scan", ctypes.byref(found))

    def integer(field: Any) -> int:
        return int.from_bytes(field, "little", signed=kind == "i")

    def extreme(field: Any, position: int) -> Extreme | None:
        if position < 0:
            return None
        if kind in "biu":
            return Extreme(integer(field), position)
        one = layout.section(layout.offsets_of(position))
        return Extreme(Array(one.packed(), bytearray(copy_of(one, read))).item(), position)

    # Once a sum has overflowed, what it has lost is a NaN.
    parts = [s + lost if math.isfinite(lost) else s for s, lost in zip(found.sum, found.lost)]
    totals: dict[str, Number] = {"f": parts[0], "c": complex(*parts)}
    return ArraySummary(
        extreme(found.least, found.least_at),
        extreme(found.greatest, found.greatest_at),
        totals.get(kind, integer(found.integer_sum)),
        Occurrences(*found.nans),
        Occurrences(*found.infinities),
    )
