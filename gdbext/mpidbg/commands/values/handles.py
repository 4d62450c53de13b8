"""From the values of a program's variables to the MPI objects that they stand for."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

import gdb

from ...read.rank import RankReader

_KIND = re.compile(
    r"(?:Type )?(?:mpi|ompi)_(request|comm|datatype|status)(?:unicator|_public)?(?:_t)?",
    re.IGNORECASE,
)


class Handle(NamedTuple):
    value: int
    is_fortran: bool = False

    def names(self, handle: int | None, fortran: int | None) -> bool:
        """MPICH's handles are the same in both languages."""
        return self.value == handle or (self.is_fortran and self.value == fortran)


def kind_of(type_: gdb.Type) -> str | None:
    """'request', 'comm', 'datatype' or 'status', through typedefs of the user's own too."""
    type_ = type_.unqualified()
    while type_.code == gdb.TYPE_CODE_TYPEDEF and not _KIND.fullmatch(type_.name or ""):
        type_ = type_.target().unqualified()
    # A template's argument, as in std::vector<MPI_Request>, has lost its typedef.
    if type_.code == gdb.TYPE_CODE_PTR:
        target = type_.target()
        is_handle = target.code == gdb.TYPE_CODE_STRUCT and (target.name or "").startswith("ompi_")
        match = _KIND.fullmatch(target.name or "") if is_handle else None
        return match[1] if match and match[1] != "status" else None
    match = _KIND.fullmatch(type_.name or "")
    if match and type_.code == gdb.TYPE_CODE_STRUCT and match[0].startswith("ompi_"):
        return "status" if match[1] == "status" else None  # the object, not a handle to it
    return match[1].lower() if match else None


def handle_of(value: gdb.Value) -> Handle:
    type_ = value.type.strip_typedefs()
    if type_.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return handle_of(value.referenced_value())
    if type_.code == gdb.TYPE_CODE_STRUCT and type_.fields():  # mpi_f08's, around one integer
        return Handle(int(value[type_.fields()[0]]) & 0xFFFFFFFF, True)
    if type_.code == gdb.TYPE_CODE_PTR:
        return Handle(int(value))
    return Handle(int(value) & 0xFFFFFFFF, kind_of(value.type) is None)


@lru_cache(maxsize=1)
def _requests_by_handle(reader: RankReader) -> dict[Handle, Any]:
    """Printing an array of requests looks up every one."""
    found = {}
    for raw in (raw for raw in reader.raw_requests if raw.handle):
        found[Handle(raw.handle)] = found[Handle(raw.handle, True)] = raw
        if raw.has_fortran:
            found[Handle(raw.fortran, True)] = raw
    return found


def find_request(reader: RankReader, handle: Handle) -> Any:
    """Its raw record, or None. The newest wins where MPI has reused a handle."""
    return _requests_by_handle(reader).get(handle)
