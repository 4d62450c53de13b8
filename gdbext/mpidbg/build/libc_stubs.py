"""Stand-ins for glibc 2.17, to link the shim against.

The shim is loaded into every program of a job, and a container's loader refuses one that needs a
newer glibc than its own. Each glibc keeps the old versions of its symbols, so the host's tells
what 2.17 had. cshim/base/old_libc.c has what the shim needs beyond that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

OLDEST = 2, 17
LIBC = "libc.so.6"
# What has moved into libc since, by its prefix. An old loader looks for it in its old home.
_OLD_HOMES = {
    "libdl.so.2": ("dl",),
    "libpthread.so.0": ("pthread_", "__pthread_", "sem_"),
}
LIBRARIES = (LIBC, *_OLD_HOMES)
# With a version, the shim's own calls would find its wrappers in entry/libc_loader.c.
_UNVERSIONED = {"dlsym", "dl_iterate_phdr"}
_LINE = re.compile(
    r"^\w+ .{6}(.) (?!\*)\S+\s+\w+\s+(\(?)GLIBC_(\d+(?:\.\d+)+)\)?\s+(\w+)$", re.MULTILINE
)


class Export(NamedTuple):
    name: str
    version: tuple[int, ...]  # empty for none
    is_default: bool
    is_variable: bool
    library: str


def exports_in(listing: str, library: str) -> Iterator[Export]:
    """From what `objdump -T` prints."""
    for kind, is_old, version, name in _LINE.findall(listing):
        yield Export(name, tuple(map(int, version.split("."))), not is_old, kind == "O", library)


def _as_it_was(versions: Sequence[Export]) -> Export:
    """A symbol that 2.17 lacks gets no version: then the shim at least works where it is built."""
    old = [export for export in versions if export.version[:2] <= OLDEST]
    if not old or versions[0].name in _UNVERSIONED:
        return versions[0]._replace(version=())
    chosen = max(old, key=lambda export: (export.version, export.library == LIBC))
    homes = (home for home, prefixes in _OLD_HOMES.items() if chosen.name.startswith(prefixes))
    return chosen if chosen.is_default else chosen._replace(library=next(homes, chosen.library))


def stub_sources(exports: Sequence[Export]) -> Iterator[tuple[str, str, str]]:
    """Each library's name, with its stand-in's assembly and version script."""
    by_name: dict[str, list[Export]] = {}
    for export in exports:
        by_name.setdefault(export.name, []).append(export)
    chosen = [_as_it_was(versions) for versions in by_name.values()]
    for library in sorted({export.library for export in chosen}):
        assembly = ['.section .note.GNU-stack,"",%progbits\n']
        versions: dict[tuple[int, ...], list[str]] = {}
        for name, version, _, is_variable, _ in (e for e in chosen if e.library == library):
            section, kind = (".data", "object") if is_variable else (".text", "function")
            assembly.append(f"{section}\n.globl {name}\n.type {name},%{kind}\n{name}: .quad 0\n")
            if version:
                versions.setdefault(version, []).append(f"{name};")
        script = (
            f"GLIBC_{'.'.join(map(str, version))} {{ {' '.join(names)} }};\n"
            for version, names in sorted(versions.items())
        )
        yield library, "".join(assembly), "".join(script) or "NONE {};"
