"""Lets a gdb from conda or a home folder print C++'s containers, as the system's own gdb does."""

from __future__ import annotations

import gdb

from ..console import quietly

_SYSTEM_SCRIPTS = "/usr/share/gdb/auto-load"  # where distributions put libstdc++'s printers
_DEFAULT = "$debugdir:$datadir/auto-load"


def load_system_scripts() -> None:
    """A user who has set either of these lists keeps it."""
    for name in "auto-load scripts-directory", "auto-load safe-path":
        if gdb.parameter(name) == _DEFAULT:
            quietly(f"set {name} {_DEFAULT}:{_SYSTEM_SCRIPTS}")
