"""The tables that give a line to each instruction of a code object, in their three formats."""

from __future__ import annotations

import struct
from collections.abc import Iterator

_NO_LINE_IN_3_10 = -128
_ONE_LINE, _NO_COLUMNS, _LONG = 10, 13, 14  # kinds of entry, from 3.11


def _pairs(table: bytes) -> Iterator[tuple[int, int]]:
    return struct.iter_unpack("Bb", table[: len(table) // 2 * 2])


def _signed_varint(table: bytes, at: int) -> int:
    number = 0
    for position, byte in enumerate(table[at : at + 6]):
        number |= (byte & 63) << 6 * position
        if not byte & 64:
            break
    return -(number >> 1) if number & 1 else number >> 1


def _steps(minor: int, table: bytes) -> Iterator[tuple[int, int]]:
    """For each stretch of bytecode, the change of line at its start, and its length."""
    if minor < 10:  # here a pair has the length of one stretch, and the change for the next
        change = 0
        for length, later in _pairs(table):
            yield change, length
            change = later
        yield change, 0
    elif minor == 10:
        for length, change in _pairs(table):
            yield 0 if change == _NO_LINE_IN_3_10 else change, length
    else:
        for at, byte in enumerate(table):
            if byte & 128:  # only the first byte of an entry has this bit
                kind = byte >> 3 & 15
                change = kind - _ONE_LINE if _ONE_LINE <= kind < _NO_COLUMNS else 0
                if kind in (_NO_COLUMNS, _LONG):
                    change = _signed_varint(table, at + 1)
                yield change, 2 * ((byte & 7) + 1)


def line_at(minor: int, table: bytes, first_line: int, offset: int) -> int:
    """`offset` is in bytes. An instruction without a line gets that of the one before."""
    line, end = first_line, 0
    for change, length in _steps(minor, table) if offset >= 0 else ():
        line, end = line + change, end + length
        if end > offset:
            break
    return max(line, first_line)
