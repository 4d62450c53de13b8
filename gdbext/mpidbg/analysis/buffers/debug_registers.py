"""Shares a rank's few debug registers among the buffers to be watched."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from ...model import Buffer
from ...phrases import counted

REGISTERS = 4
_WIDEST = 8
MOST_BYTES = REGISTERS * _WIDEST


class Chunk(NamedTuple):
    """What one register can cover: 1, 2, 4 or 8 bytes, aligned to their size."""

    address: int
    bytes: int
    buffer: Buffer


def aligned_pieces(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The address and the width of each register that these bytes take."""
    while start < end:
        width = _WIDEST
        while start % width or start + width > end:
            width //= 2
        yield start, width
        start += width


def _aligned(start: int, end: int, buffer: Buffer) -> Iterator[Chunk]:
    return (Chunk(*piece, buffer) for piece in aligned_pieces(start, end))


def _preferred(buffer: Buffer) -> list[Chunk]:
    """The chunks to watch: the first, the last, and then onwards from the first."""
    chunks = (chunk for start, end in buffer.stretches() for chunk in _aligned(start, end, buffer))
    leading = list(islice(chunks, REGISTERS + 1))
    if len(leading) <= REGISTERS:
        return leading
    start, end = buffer.last_stretch()
    *_, last = _aligned(max(start, (end - 1) // _WIDEST * _WIDEST), end, buffer)
    return [leading[0], last, *leading[1:]]


def share_registers(buffers: Sequence[Buffer], free: int, taken: Iterable[int] = ()) -> list[Chunk]:
    """Each buffer gets one before any gets two. `taken` are addresses already watched."""
    rounds = zip_longest(*map(_preferred, buffers[: REGISTERS * REGISTERS]))
    chosen: dict[int, Chunk] = {}
    for chunk in filter(None, chain.from_iterable(rounds)):
        if len(chosen) < free and chunk.address not in taken:
            chosen.setdefault(chunk.address, chunk)
    return list(chosen.values())


def _whole_pages(buffer: Buffer, page: int) -> tuple[int, int]:
    """The offsets that page protection covers under gdb, or (0, 0) if it covers none."""
    low, high = buffer.bounds
    first, end = -(-low // page) * page, high // page * page
    return (
        (first - buffer.address, end - buffer.address)
        if buffer.is_dense and first < end
        else (0, 0)
    )


def _spelled(spans: Iterable[tuple[int, int]]) -> str:
    joined: list[list[int]] = []
    for start, end in sorted(spans):
        if joined and joined[-1][1] >= start:
            joined[-1][1] = end
        elif start < end:
            joined.append([start, end])
    return ", ".join(f"{start}-{end - 1}" for start, end in joined)


def describe_coverage(buffers: Sequence[Buffer], chunks: Sequence[Chunk], page: int) -> str:
    total = sum(buffer.bytes for buffer in buffers)
    if buffers and sum(chunk.bytes for chunk in chunks) >= total:
        return f"watching all {counted(total, 'byte')}"
    starts = ((chunk.address - chunk.buffer.address, chunk.bytes) for chunk in chunks)
    now = _spelled((start, start + size) for start, size in starts)
    later = _spelled(_whole_pages(buffer, page) for buffer in buffers)
    parts = []
    if now:
        parts.append(f"bytes {now} now")
    if later:
        parts.append(f"bytes {later} from its next MPI call")
    if not parts:
        return "not watched: no debug register is free, and it fills no page"
    return f"watching {' and '.join(parts)}, of {total}"
