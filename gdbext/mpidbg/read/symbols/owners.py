"""Reads the facts that tell whose code a file holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache

from ...errors import DamagedError
from ...model import Owner, ownership
from ...model.ownership import Binary
from ..containers import reachable
from .distributions import installed_package, package_owner
from .elf import shared_elf

_MOST_FILES = 4096


@lru_cache(maxsize=_MOST_FILES)
def binary_at(path: str) -> Binary | None:
    try:
        elf = shared_elf(path)
        return Binary(
            elf.is_executable, elf.soname, (*elf.needed(),), *elf.names(), elf.is_packaged
        )
    except (OSError, ValueError, DamagedError):
        return None


@lru_cache(maxsize=_MOST_FILES)
def module_owner(path: str) -> Owner:
    return ownership.module_owner(path, binary_at(path), package_owner(reachable(path)))


@lru_cache(maxsize=_MOST_FILES)
def script_owner(path: str) -> Owner:
    way = reachable(path)
    return ownership.script_owner(path, package_owner(way), os.path.exists(way))


def script_owners(paths: Sequence[str]) -> list[Owner]:
    """Of a stack, innermost first. A package that is run as the program is the user's."""
    owners = list(map(script_owner, paths))
    if "user" in owners:
        return owners
    packages = [installed_package(p) if o == "library" else None for p, o in zip(paths, owners)]
    program = next(filter(None, reversed(packages)), None)
    return ["user" if program and one == program else o for one, o in zip(packages, owners)]


def module_owners(paths: Sequence[str | None]) -> list[Owner]:
    """Of a stack, innermost first. What a library calls and is linked against is part of it."""
    owners: list[Owner] = []
    caller: str | None = None
    for path in reversed(paths):
        owner = module_owner(path) if path else "runtime"
        if path and caller and owner in ("user", "library") and owners[-1] in ("mpi", "library"):
            inner, outer = binary_at(path), binary_at(caller)
            if path == caller or (inner and outer and inner.soname in outer.needed):
                owner = owners[-1]
        owners.append(owner)
        caller = path
    return owners[::-1]


def frame_owner(
    module: str | None, file: str | None, function: str | None, owner: Owner | None = None
) -> Owner:
    """`owner` is that of the module, where its callers have told more than the file does."""
    if not module:
        return ownership.frame_owner(None, file, function, script_owner(file or ""))
    owner = owner or module_owner(module)
    return ownership.frame_owner(module, file, function, owner, binary_at(module))
