"""A script for a gdb of its own: lists the variables in scope at offsets in the loaded file, and
then those of every block in a stretch of code around each."""

from __future__ import annotations

import contextlib
import functools
import json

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


def _main() -> None:
    with open(0, closefd=False) as question:
        for offset, low, high in json.load(question):
            gdb.write(f"@@\n{_scope(offset)}@@\n{_all_scopes(low, high)}")


_main()
