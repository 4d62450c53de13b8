"""Makes a hidden gdb read only the libraries that it needs, which saves most of an attach."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

import gdb

from ..console import quietly
from .inferiors import frames, keeping_selection

_MOST_ROUNDS = 64

_lazy = False
_on_stacks: set[str] = set()  # of earlier ranks, and so most likely of the next


def read_lazily() -> None:
    global _lazy
    _lazy = True
    quietly("set auto-solib-add off")


def _read(paths: Iterable[str]) -> None:
    names = (re.sub(r"[^\w-]", ".", os.path.basename(path), flags=re.ASCII) for path in paths)
    if pattern := r"\|".join(f"{name}$" for name in sorted(names)):
        quietly(f"sharedlibrary {pattern}")


def read_all_libraries() -> None:
    """Of the selected inferior."""
    if _lazy:
        quietly("sharedlibrary")


def read_eagerly() -> None:
    """The user's own commands may name any symbol, and may let the ranks load more libraries."""
    global _lazy
    if _lazy:
        with keeping_selection():
            for thread in (t for inferior in gdb.inferiors() for t in inferior.threads()[:1]):
                thread.switch()
                read_all_libraries()
        quietly("set auto-solib-add on")
    _lazy = False


def read_libraries_on_stacks(inferior: gdb.Inferior) -> None:
    """A frame leads to the next only once its library is read. Leaves a thread selected."""
    if not _lazy:
        return
    inferior.threads()[0].switch()
    _read(_on_stacks)
    for thread in inferior.threads():
        thread.switch()
        for _ in range(_MOST_ROUNDS):
            paths = (gdb.solib_name(int(frame.pc())) for frame in frames())
            if not (path := next((p for p in paths if p and p not in _on_stacks), None)):
                break
            _on_stacks.add(path)
            _read([path])
