"""Finds the variables that take the most room on a thread's stack."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice

import gdb

from ...model.crash import StackVariable
from ...model.ownership import is_fortran
from ...read.symbols.names import plain_name
from ...read.symbols.source import SourceFiles
from ..ranks.inferiors import stack_pointer

_SMALLEST = 1024  # bytes
_LARGEST = 1 << 40
_MOST_FUNCTIONS = 32
_MOST_VARIABLES = 8
_MOST_ROWS = 100_000  # of a line table
_RED_ZONE = 128
_NO_ROOM = gdb.SYMBOL_LOC_OPTIMIZED_OUT, gdb.SYMBOL_LOC_UNRESOLVED, gdb.SYMBOL_LOC_CONST_BYTES
_UNREADABLE = gdb.error, RuntimeError, ValueError, OverflowError, AttributeError


def _enclosing_blocks(block: gdb.Block | None) -> Iterator[gdb.Block]:
    while block is not None and not block.is_static and not block.is_global:
        yield block
        block = block.superblock


def _key(block: gdb.Block) -> tuple[int, int, str]:
    return block.start, block.end, block.function.name if block.function else ""


def _symbols(frame: gdb.Frame) -> Iterator[tuple[gdb.Symbol, str]]:
    """With their functions. Those of blocks that are not entered take their room too."""
    outer = next(
        (block for block in _enclosing_blocks(frame.block()) if block.function), frame.block()
    )
    rows = islice(frame.find_sal().symtab.linetable(), _MOST_ROWS)
    starts = {row.pc for row in rows if outer.start <= row.pc < outer.end}
    seen = set()
    for start in (int(frame.pc()), *sorted(starts)):
        nest = list(_enclosing_blocks(gdb.block_for_pc(start)))
        keys = [_key(block) for block in nest]
        for depth in range(keys.index(_key(outer)) + 1 if _key(outer) in keys else 0):
            function = next((name for _, _, name in keys[depth:] if name), "")
            for symbol in nest[depth] if keys[depth] not in seen else ():
                if symbol.is_variable and symbol.addr_class != gdb.SYMBOL_LOC_STATIC:
                    yield symbol, plain_name(function)
            seen.add(keys[depth])


def _extent(symbol: gdb.Symbol, frame: gdb.Frame, room: range) -> tuple[int | None, int]:
    """Its address, if that is known, and its size on the stack."""
    value = symbol.value(frame)
    address = None if value.address is None else int(value.address)
    if symbol.type is not None and not symbol.type.dynamic:
        is_elsewhere = address is not None and not 0 < room.stop - address < _LARGEST
        return address, 0 if is_elsewhere or symbol.addr_class in _NO_ROOM else symbol.type.sizeof
    if address is not None and address in room:
        return address, value.type.sizeof
    # The crash may have come while its room was being made. Fortran's can be on the heap.
    is_being_made = symbol.line == frame.find_sal().line and not is_fortran(symbol.symtab.filename)
    return None, value.type.sizeof if is_being_made else 0


def _variables(frame: gdb.Frame, room: range) -> Iterator[StackVariable]:
    starts = {room.stop}
    pointers: dict[int, StackVariable] = {}
    for symbol, function in _symbols(frame):
        with contextlib.suppress(*_UNREADABLE):
            address, size = _extent(symbol, frame, room)
            found = StackVariable(
                symbol.name, size, function, symbol.symtab.fullname(), symbol.line, None
            )
            if address is not None and address in room:
                starts.add(address)
            if symbol.type is not None and symbol.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
                pointers.setdefault(int(symbol.value(frame)), found._replace(is_pointer=True))
            yield found
    # What alloca() gave lies beneath the variables, and reaches up to the next thing.
    loose = {at: one for at, one in pointers.items() if at in room and at < min(starts)}
    for address, pointer in loose.items():
        above = min(start for start in (*starts, *loose) if start > address)
        yield pointer._replace(size=above - address)


def _without_duplicates(variables: list[StackVariable]) -> Iterator[StackVariable]:
    """gfortran has names like A.5 for its temporaries, and for the memory of automatic arrays."""
    own = {(one.size, one.function) for one in variables if "." not in one.name}
    for one in variables:
        if "." not in one.name:
            yield one
        elif (one.size, one.function) not in own:
            yield one._replace(name="an array")


def largest_variables(frames: Sequence[gdb.Frame]) -> list[StackVariable]:
    """`frames` start at the crash."""
    real = [frame for frame in frames if frame.type() == gdb.NORMAL_FRAME]
    sps = [stack_pointer(frame) for frame in real]
    rooms: dict[str | None, tuple[gdb.Frame, range]] = {}
    for frame, sp, end in zip(real, sps, sps[1:]):
        if end - sp >= _SMALLEST or not rooms:
            rooms.setdefault(frame.name(), (frame, range(sp - _RED_ZONE, end)))
    found: dict[tuple[object, ...], StackVariable] = {}
    for frame, room in islice(rooms.values(), _MOST_FUNCTIONS):
        with contextlib.suppress(*_UNREADABLE):  # it has no debug information
            for one in _variables(frame, room):
                if _SMALLEST <= one.size < _LARGEST and one.line:
                    found.setdefault((one.name, one.file, one.line), one)
    largest = sorted(_without_duplicates(list(found.values())), key=lambda one: -one.size)[
        :_MOST_VARIABLES
    ]
    sources = SourceFiles()
    return [one._replace(text=sources.line(one.file, one.line, None)) for one in largest]
