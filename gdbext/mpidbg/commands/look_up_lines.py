"""A script for a gdb of its own: offsets in the loaded file come in, their source lines go out."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator

import gdb


def _function_block(block: gdb.Block | None) -> gdb.Block | None:
    while block is not None and block.function is None:
        block = block.superblock
    return block


def _places(offset: int) -> Iterator[tuple[str | None, str, int]]:
    """Innermost first, through inlined functions."""
    here = gdb.find_pc_line(offset)
    symtab, line = here.symtab, here.line
    block = gdb.block_for_pc(offset)
    while symtab is not None:
        block = _function_block(block)
        function = block.function if block is not None else None
        # A line of 0 marks code that the compiler made up; its caller's line still holds.
        if line:
            yield function and function.print_name, symtab.fullname(), line
        outer = _function_block(block.superblock) if block is not None else None
        # Fortran's contained procedures and OpenMP's regions are nested too, but lie outside.
        if function is None or outer is None or not outer.start <= offset < outer.end:
            return
        # For an inlined function, gdb keeps the place of the call as the symbol's own.
        block, symtab, line = outer, function.symtab, function.line


def _main() -> None:
    with open(0, closefd=False) as question:
        offsets = json.load(question)
    found = {}
    for offset in offsets:
        try:
            found[offset] = list(_places(offset))
        except (RuntimeError, UnicodeError):
            continue
    with open(os.dup(1), "w") as answer:
        print("\n" + json.dumps(list(found.items())), file=answer)


_main()
