"""Knows MPI's functions by name: above all its entry points, in each language's spelling."""

from __future__ import annotations

import re
from functools import lru_cache

MPI4PY = "mpi4py."  # before the name of one of its methods, in a frame
_C_CALL = re.compile(r"(?:entry_)?P?(MPIX?_[A-Z][a-z_0-9]*)")
_FORTRAN_CALL = re.compile(r"(?:p?mpi_([a-z_0-9]+?)|P?MPI_([A-Z_0-9]+?))(_f08(?:ts)?)?_*")
_CALL = re.compile(
    r"(?:P?MPIX?_|p?mpix?_|ompi_(?=\w+_f$))((?i:"
    r"(?:i?[bsr]?send|i?m?recv|i?m?probe|i?bcast|i?barrier|i?(?:all)?(?:gather|reduce)|i?scatter"
    r"|i?alltoall|i?(?:ex)?scan|i?neighbor_|wait|test|start|cancel|init|finalize|abort|r?put|r?get"
    r"|r?accumulate|fetch_and|compare_and|(?:un)?pack|alloc_mem|free_mem|p(?:send|recv|ready)"
    r"|(?:comm|type|group|win|file|info|op|cart|graph|dist_graph|intercomm|request|buffer|session"
    r"|errhandler|error|attr|keyval|status|dims|t)_|(?:open|close)_port|wtime)\w*?))"
    r"(?:_f08(?:ts)?|_f)?_*$"
)
# A user's Fortran routine may well be called mpi_send_halo, so only these count in lower case.
_LOWER_CASE_TAILS = re.compile(
    r"[a-z]+|(init_thread|alloc_mem|free_mem|sendrecv_replace|\w+_init|reduce_scatter\w*|get_count"
    r"|(comm|type|group|win|file|cart)_\w+)"
)
# Text, not compiled: only valgrind's logs need it.
_INTERNAL = (
    r"_*(ompi|opal|orte|prte|mca|oshmem|pmix\d*x?|PMIx|PMI2?U?|OPAL|OMPI|ADIOI?|NBC|MPL"
    r"|MPI([RICOU]|OI|UI|D(I[GU]?|U)?)|I_MPI|i_mpi|impi|MV2|mv2|MRAILI|HYDU?|PMPIX?)_"
    r"|__pyx_\w*mpi4py|orterun$"
)


def public_call(function: str | None) -> str | None:
    """For a function that is known to be MPI's: the call that it is the C entry of."""
    match = _C_CALL.fullmatch(function or "")
    return match[1] if match else None


def fortran_call(function: str | None) -> str | None:
    """For a function that is known to be MPI's: the call that it is a Fortran binding of."""
    match = _FORTRAN_CALL.fullmatch(function or "")
    return f"MPI_{(match[1] or match[2]).capitalize()}" if match else None


def entered_call(function: str | None) -> str | None:
    """For a function that is known to be MPI's: the call that it is, from C or from Fortran."""
    return public_call(function) or fortran_call(function)


def is_cxx_binding(function: str) -> bool:
    return function.startswith(("MPI::", "PMPI::"))


def is_unchecked_binding(function: str | None) -> bool:
    """One that mpif.h reaches, whose arguments no compiler has to count."""
    match = _FORTRAN_CALL.fullmatch(function or "")
    return bool(match and not match[3])


@lru_cache(maxsize=1 << 14)
def mpi_call(function: str | None) -> str | None:
    """Where there is only a name to go by, as in a log: the call that it looks like."""
    match = _CALL.match(function or "")
    if not match:
        return None
    if match[0].startswith("mpi") and not _LOWER_CASE_TAILS.fullmatch(match[1]):
        return None
    return f"MPI_{match[1].capitalize()}"


@lru_cache(maxsize=1 << 14)
def looks_like_mpi(function: str) -> bool:
    """Where there is only a name to go by: an entry point, or a function within MPI."""
    return bool(mpi_call(function) or is_cxx_binding(function) or re.match(_INTERNAL, function))
