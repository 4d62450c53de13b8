"""A script for a gdb of its own: tells of the variables at offsets in the loaded file, and in a
stretch of code around each."""

from __future__ import annotations

import contextlib
import functools
import json
import os

import gdb

_SHORTEST_BLOCK = 2  # bytes


def _scope(offset: int) -> str:
    try:
        return gdb.execute(f"info scope *{offset:#x}", to_string=True)
    except (gdb.error, UnicodeError):
        return ""


@functools.cache
def _all_scopes(low: int, high: int) -> str:
    blocks: dict[tuple[int, int], int] = {}
    for offset in range(low, high, _SHORTEST_BLOCK):
        with contextlib.suppress(RuntimeError):
            if (block := gdb.block_for_pc(offset)) is not None:
                blocks.setdefault((block.start, block.end), offset)
    return "".join(map(_scope, blocks.values()))


def _inner_names(offset: int) -> list[str]:
    """Those in scope that belong to a nested block or an inlined function."""
    blocks, block = [], gdb.block_for_pc(offset)
    while block is not None and not block.is_static and block.start <= offset < block.end:
        blocks.append(block)
        block = block.superblock
    return [symbol.name for block in blocks[:-1] for symbol in block]


def _main() -> None:
    answers = []
    with open(0, closefd=False) as question:
        for offset, low, high in json.load(question):
            with contextlib.suppress(RuntimeError, UnicodeError):
                symtab = gdb.find_pc_line(offset).symtab
                scopes = _scope(offset), _all_scopes(low, high), _inner_names(offset)
                answers.append((offset, *scopes, symtab and symtab.producer))
    with open(os.dup(1), "w") as answer:
        print("\n" + json.dumps(answers), file=answer)


_main()
