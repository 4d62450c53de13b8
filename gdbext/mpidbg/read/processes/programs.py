"""Whether a program uses MPI, by its file."""

from __future__ import annotations

import os
import re
import subprocess
from functools import lru_cache

from ...errors import DamagedError
from ..symbols.elf import Elf, shared_elf

MPI_LIBRARY = re.compile(r"libmpi(ch|[_f]|\.so)")

_IN_A_SCRIPT = re.compile(rb"^[^#\n]*\b(mpi4py|petsc4py|mpirun|mpiexec|srun)\b", re.MULTILINE)
_LONGEST_SCRIPT = 1 << 16
_LDD_SECONDS = 10
# What is left of Open MPI and of MPICH in a program that has been stripped.
_MPIS_OWN_WORDS = b"ompi_mpi_init", b"MPIR_CVAR_"


def _elf(path: str) -> Elf | None:
    try:
        return shared_elf(path)
    except (OSError, ValueError, DamagedError):
        return None


@lru_cache(maxsize=1024)
def _has_mpi_inside(program: Elf) -> bool:
    if any(map(MPI_LIBRARY.match, program.needed())):
        return False
    if not program.is_stripped:
        return program.defines("PMPI_Init", "PMPI_Init_thread")
    return program.has_constant(b"MPI_Comm_split") and any(
        map(program.has_constant, _MPIS_OWN_WORDS)
    )


def has_static_mpi(path: str) -> bool:
    program = _elf(path)
    return bool(program and _has_mpi_inside(program))


@lru_cache(maxsize=1024)
def _loads_mpi(program: Elf) -> bool:
    if any(map(MPI_LIBRARY.match, program.needed())):
        return True
    try:  # it may come with PETSc, say
        listing = subprocess.run(
            ["ldd", program.path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LDD_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return any(map(MPI_LIBRARY.match, os.fsdecode(listing).split()))


def uses_mpi(path: str, scripts: bool) -> bool:
    """A program that is linked to MPI, or with `scripts` one that imports or launches it."""
    if program := _elf(path):
        return _has_mpi_inside(program) or _loads_mpi(program)
    if not (scripts and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_LONGEST_SCRIPT)
    except OSError:
        return False
    return (text.startswith(b"#!") or path.endswith(".py")) and bool(_IN_A_SCRIPT.search(text))
