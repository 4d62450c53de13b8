"""Tells gdb where the sources are that `--source-path` finds, or a container holds."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import gdb

from ...errors import MpidbgError
from ...read.containers import root_of
from ...read.symbols import libdw
from ...read.symbols.owners import module_owner
from ...read.symbols.source import current_path, source_folders
from ...read.symbols.worker import in_worker
from ..console import quietly

_seen: set[str] = set()


def _moved_files(binary: str) -> dict[str, str]:
    dies = (unit.die for unit in libdw.units(binary))
    paths = (os.path.join(die.text(libdw.At.COMP_DIR), die.text(libdw.At.NAME)) for die in dies)
    pairs = ((old, current_path(old)) for old in map(os.path.normpath, paths))
    return {old: new for old, new in pairs if old != new and (old + new).isprintable()}


def _moved_folders(old: str, new: str) -> Iterator[tuple[str, str]]:
    """That of a file, and the parents that have gone the same way, which may hold headers."""
    while os.path.basename(old) == os.path.basename(new) != "":
        old, new = os.path.dirname(old), os.path.dirname(new)
        if old and not os.path.isdir(old):
            yield old, new


def _search(folders: list[str]) -> None:
    known = str(gdb.parameter("directories")).split(":")
    ours = [folder for folder in dict.fromkeys(folders) if folder not in known]
    if ours:
        quietly("set directories " + _quoted(":".join([*known, *ours])))


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _on_new_file(event: Any) -> None:
    path = event.new_objfile.filename
    if path in _seen or not os.path.isfile(path) or module_owner(path) != "user":
        return
    _seen.add(path)
    with contextlib.suppress(MpidbgError, OSError, gdb.error, UnicodeError):
        files = in_worker(lambda: _moved_files(path))
        folders = dict(pair for moved in files.items() for pair in _moved_folders(*moved))
        for old in sorted(folders, reverse=True):  # gdb takes the first rule that fits
            quietly(f"set substitute-path {_quoted(old)} {_quoted(folders[old])}")
        # A rule misses a name such as ../src/halo.c if the folder of the build has not moved too.
        _search([os.path.dirname(new) for new in files.values()])


def use_files_of(pid: int) -> None:
    """By itself, gdb would enter the rank's container, which takes privileges."""
    sysroot = str(gdb.parameter("sysroot"))
    is_stale = sysroot.startswith("/proc/") and not os.path.exists(sysroot)  # as after a restart
    if (root := root_of(pid)) and (sysroot == "target:" or is_stale):
        quietly(f"set sysroot {root}")
        _search([root])


def follow_source_path() -> None:
    if folders := source_folders():
        _search(folders)
        gdb.events.new_objfile.connect(_on_new_file)
