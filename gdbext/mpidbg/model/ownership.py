"""Whose code a frame is. It is the user's unless a fact says otherwise.

Names decide alone only for a file that cannot be read, such as one in another machine's log.
"""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache
from typing import NamedTuple

from .. import environment
from .bindings import is_cxx_binding, mpi_call, public_call
from .code import Owner
from .known_libraries import KNOWN, MPI_SYMBOLS, NAMESPACES, Known

# After the name come a version, the hash that a wheel adds, or the tag of a Python extension.
_FILE_NAME = r"(lib)?({})(-[\d.]+|-[0-9a-f]{{8}})*((\.[\w-]+)*\.so[\d.]*)?"
_SYSTEM_FOLDER = re.compile(r"/(usr/)?lib(64)?/")
_PYTHON_FOLDER = re.compile(r"/(site|dist)-packages/|/lib/python\d[\d.]*/")
_COMPILERS_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib/gcc/")
_LIBRARY_FUNCTION = re.compile(rf"([\w:<>*&, ]+ )?({NAMESPACES})::|operator (new|delete)\b")
_STARTUP = "_start", "__libc_start_main"
_MAIN = "main", "MAIN__"
_FORTRAN_RUNTIME = "_gfortran_", "_gfortrani_"  # which -static-libgfortran puts into the program


class Binary(NamedTuple):
    """What an executable or library says of itself."""

    is_executable: bool
    soname: str
    needed: tuple[str, ...]
    defined: str  # symbols, a line each
    imported: str
    is_packaged: bool  # as a distribution's tools leave it


def is_fortran(file: str | None) -> bool:
    return bool(re.search(r"\.(f|for|ftn|f\d\d)$", file or "", re.IGNORECASE))


@lru_cache(maxsize=4096)
def _has(symbols: str, start: str) -> bool:
    return bool(re.search(f"^(?:{start})", symbols, re.MULTILINE))


def is_mpi4py(binary: Binary) -> bool:
    return _has(binary.defined, "PyInit_MPI$")


def _is_marked(path: str) -> bool:
    """By the user, as a library's."""
    return any(part and part in path for part in environment.LIBRARIES.value.split(":"))


@cache
def _candidates(name: str) -> list[Known]:
    return [known for known in KNOWN if re.fullmatch(_FILE_NAME.format(known.names), name)]


def _known_owner(path: str, binary: Binary | None) -> Owner | None:
    candidates = _candidates((binary and binary.soname) or os.path.basename(path))
    if not binary:
        return candidates[0].owner if candidates else None
    if binary.is_executable:  # a program of the user's may embed Python, but has a main of its own
        is_python = any(known.owner == "python" for known in candidates)
        starts_it = _has(f"{binary.defined}\n{binary.imported}", "Py_(Bytes)?Main$")
        return "python" if is_python and starts_it else None
    owner = next((k.owner for k in candidates if _has(binary.defined, k.symbols)), None)
    return owner or ("mpi" if _has(binary.defined, MPI_SYMBOLS) else None)


def _installed_by_name(path: str) -> Owner | None:
    if _PYTHON_FOLDER.search(path):
        return "mpi" if "/mpi4py/" in path else "library"
    return "library" if _SYSTEM_FOLDER.match(path) else None


def module_owner(path: str, binary: Binary | None = None, package: Owner | None = None) -> Owner:
    """`package` is the owner of the Python package that it is part of."""
    if owner := _known_owner(path, binary):
        return owner
    if _is_marked(path):
        return "library"
    if not binary:
        return package or _installed_by_name(path) or "user"
    if binary.is_executable:
        return "user"
    return package or ("library" if binary.is_packaged and _SYSTEM_FOLDER.match(path) else "user")


def script_owner(path: str, package: Owner | None, exists: bool) -> Owner:
    owner = package or (None if exists else _installed_by_name(path)) or "user"
    return "library" if owner == "user" and _is_marked(path) else owner


def _is_mpi_function(function: str, binary: Binary | None) -> bool:
    """In the program itself, that is a static MPI's, a wrapper around one, or a C++ binding."""
    call = public_call(function)
    if call and binary:
        return _has(binary.defined, f"P{call}$") or _has(binary.imported, f"P{call}$")
    return bool(call and mpi_call(call)) or is_cxx_binding(function)


@lru_cache(maxsize=4096)
def _projects(file: str) -> list[tuple[Known, bool]]:
    """Those that it may be a source of, and whether as a header. Their examples do not count."""
    found = []
    for known in (known for known in KNOWN if known.project):
        name = f"(?:{known.project})"
        header = rf"/{name}[-_\d.]*/include/|/include/(.*/)?{name}(/|\w*\.h$)"
        source = rf"/{name}[-_\d.]*/src/(?!(.*/)?(tutorials|examples|tests?)/)"
        if match := re.search(f"(?P<header>{header})|{source}", file, re.IGNORECASE):
            found.append((known, bool(match["header"])))
    return found


def _is_linked_in(file: str, binary: Binary | None) -> bool:
    """A known library's source, with that library in the same binary; or its header, in use."""
    return any(
        not binary
        or _has(binary.defined, known.symbols)
        or (is_header and _has(binary.imported, known.symbols))
        for known, is_header in _projects(file)
    )


def frame_owner(
    module: str | None,
    file: str | None,
    function: str | None,
    owner: Owner | None = None,
    binary: Binary | None = None,
) -> Owner:
    """`owner` is that of its module, which may hold the code of others too."""
    file, function = file or "", function or ""
    owner = owner or (module_owner(module) if module else script_owner(file, None, exists=False))
    if owner in ("mpi", "python", "runtime"):
        return owner
    # gfortran's own main() only calls the program.
    if function in _STARTUP or (function == "main" and is_fortran(file)):
        return "runtime"
    if function.startswith(_FORTRAN_RUNTIME) or "/libgfortran/" in file:
        return owner if owner == "library" else "runtime"
    if _is_mpi_function(function, binary):
        return "mpi"
    is_library = (
        _COMPILERS_HEADER.search(file)
        or _LIBRARY_FUNCTION.match(function)
        or _is_marked(file)
        or (function not in _MAIN and _is_linked_in(file, binary))
    )
    return "library" if is_library else owner
