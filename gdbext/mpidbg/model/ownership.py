"""Whose code a frame is, by the names of its module, source file and function."""

from __future__ import annotations

import os
import re
from functools import cache

from .code import Owner

_MPI_MODULE = re.compile(
    r"lib(mpidbg|mpi(ch)?(fort|cxx|\+\+|_(cxx|mpifh|usempi\w*|gnu\w*|cray))?|open-(pal|rte)|pmix?|uc[pstmc]|fabric|psm\w*"
    r"|mca_\w+|event_\w+|hwloc)[.-]|p?mca_\w+\.so|MPI\.(\w+[.-])*so"
)
_MPI_FOLDER = re.compile(r"/(mpi4py|openmpi\d?/(lib|mpi)|ucx|libfabric)/")
_RUNTIME_MODULE = re.compile(
    r"(ld|ld64|linux-vdso|lib(c|m|dl|rt|pthread|stdc\+\+|c\+\+(abi)?|gcc_s|gfortran|quadmath|gomp"
    r"|i?omp5?|ifcore(mt)?|flang|[altm]san|ubsan|jemalloc|tcmalloc\w*|mimalloc|ffi))[.-]"
)
_PYTHON_MODULE = re.compile(r"(lib)?python\d[\d.]*\w?(\.so.*)?$")
_LIBRARIES = (
    "petsc|slepc|hypre|hdf5|netcdf|pnetcdf|boost|scalapack|blacs|mkl|fftw|mumps|superlu|parmetis"
    "|scotch|trilinos|teuchos|tpetra|epetra|kokkos|zoltan|p4est|deal[._]?ii|adios|sundials|caf_"
    "|darshan|scorep|mpip"
)
_LIBRARY_MODULE = re.compile(rf"lib[sdcz]?({_LIBRARIES})", re.IGNORECASE)
_INSTALLED = re.compile(r"^/(usr/)?lib(64)?/|/(site|dist)-packages/|/lib/python\d[\d.]*/|^<frozen ")
_HEADER = re.compile(r"^/usr/include/|/include/(c\+\+|boost|eigen3|openmpi|mpich)/|/lib/gcc/")
# For a library that is linked statically. Its tutorials and tests count as the user's programs.
_LIBRARY_SOURCE = re.compile(
    rf"/({_LIBRARIES})[-_\d.]*/(src|include)/(?!.*\b(tutorials|examples|tests?)/)", re.IGNORECASE
)
_MPI_FUNCTION = re.compile(r"P?MPIX?_[A-Z][a-z_0-9]*$|MPI::")
_LIBRARY_FUNCTION = re.compile(r"([\w:<>*&, ]+ )?(std|__gnu_cxx|boost)::|operator (new|delete)\b")
_STARTUP = ("_start", "__libc_start_main")


def is_fortran(file: str | None) -> bool:
    return bool(re.search(r"\.(f|for|ftn|f\d\d)$", file or "", re.IGNORECASE))


def _users_libraries() -> list[str]:
    return [part for part in os.environ.get("MPIDBG_LIBRARIES", "").split(":") if part]


@cache
def module_owner(module: str) -> Owner:
    name = os.path.basename(module)
    if _PYTHON_MODULE.match(name):
        return "python"
    if _RUNTIME_MODULE.match(name):
        return "runtime"
    if _MPI_MODULE.match(name) or _MPI_FOLDER.search(module):
        return "mpi"
    if _LIBRARY_MODULE.match(name) or _INSTALLED.search(module):
        return "library"
    return "library" if any(part in module for part in _users_libraries()) else "user"


def frame_owner(module: str | None, file: str | None, function: str | None) -> Owner:
    owner = module_owner(module) if module else "user"
    file, function = file or "", function or ""
    if owner in ("mpi", "python", "runtime"):
        return owner
    # gfortran's own main() only calls the program.
    if function in _STARTUP or (function == "main" and is_fortran(file)):
        return "runtime"
    if _MPI_FUNCTION.match(function) or "/mpi4py/" in f"/{file}":
        return "mpi"
    is_library = (
        _HEADER.search(file)
        or _LIBRARY_SOURCE.search(file)
        or _LIBRARY_FUNCTION.match(function)
        or (not module and _INSTALLED.search(file))
        or any(part in file for part in _users_libraries())
    )
    return "library" if is_library else owner
