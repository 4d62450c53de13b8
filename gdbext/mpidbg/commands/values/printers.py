"""Makes `print` say what an MPI handle or status means."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from functools import lru_cache

import gdb

from ...errors import MpidbgError
from ...phrases import counted, describe_datatype, describe_members, describe_site
from ...read.rank import RankReader
from ...render.listings import comm_origin, describe_request
from ...render.terminal import printable
from ...snapshot.gdb_interface import Target
from .. import session
from ..ranks import remote_rank
from ..ranks.local_ranks import fresh_reader, process_of
from .handles import Handle, find_request, handle_of, kind_of

# Open MPI's Fortran values. MPICH's are those of C.
_FORTRAN_NULLS = {"request": 0, "comm": 2, "datatype": 0}


@lru_cache(maxsize=1024)  # `mpi all` needs each text twice: to print it, and to compare it
def _describe_request(reader: RankReader, handle: Handle) -> str | None:
    raw = find_request(reader, handle)
    request = reader.request(raw) if raw else None
    return request and f"{describe_request(request)}, posted at {describe_site(request.site)}"


def _describe_comm(reader: RankReader, handle: Handle) -> str | None:
    for comm in reader.comms.values():
        is_comm = comm.kind in ("intra", "inter")
        if is_comm and not comm.freed and handle.names(comm.handle, comm.fortran):
            origin = f", from {comm_origin(comm)}" if comm.call else ""
            members = f"world {describe_members(comm)}"
            return f"{comm.name}: rank {comm.rank} of {comm.size}, {members}{origin}"
    return None


def _describe_datatype(reader: RankReader, handle: Handle) -> str | None:
    for datatype in reader.datatypes.values():
        if not datatype.freed and handle.names(datatype.handle, datatype.fortran):
            return describe_datatype(datatype)
    return None


def _fields_of(status: gdb.Value) -> dict[str, int]:
    return {
        (field.name or "").lower(): int(status[field])
        for field in status.type.strip_typedefs().fields()
        if field.type and field.type.strip_typedefs().code == gdb.TYPE_CODE_INT
    }


def _describe_status(reader: RankReader, fields: dict[str, int]) -> str:
    constants = reader.state.constants
    special = {constants.any_source: "MPI_ANY_SOURCE", constants.proc_null: "MPI_PROC_NULL"}
    source, tag = fields["mpi_source"], fields["mpi_tag"]
    parts = [
        f"source {special.get(source, source)}",
        f"tag {'MPI_ANY_TAG' if tag == constants.any_tag else tag}",
    ]
    size = fields.get("_ucount", fields.get("c_count"))
    cancelled = fields.get("_cancelled", fields.get("c_cancelled"))
    if "count_lo" in fields:  # MPICH
        high, cancelled = divmod(fields["count_hi_and_cancelled"], 2)
        size = high << 32 | fields["count_lo"] & 0xFFFFFFFF
    if size is not None:
        parts.append(counted(size, "byte"))
    if cancelled:
        parts.append("cancelled")
    return ", ".join(parts)


_DESCRIBERS: dict[str, tuple[Callable[[RankReader, Handle], str | None], str]] = {
    "request": (_describe_request, "no pending request"),
    "comm": (_describe_comm, "no live communicator"),
    "datatype": (_describe_datatype, "no committed datatype"),
}


def _describe(reader: RankReader, kind: str, handle: Handle | dict[str, int]) -> str:
    if not isinstance(handle, Handle):
        return _describe_status(reader, handle)
    if handle.names(getattr(reader.state.constants, f"{kind}_null"), _FORTRAN_NULLS[kind]):
        return f"MPI_{kind.upper()}_NULL"
    describe, unknown = _DESCRIBERS[kind]
    return describe(reader, handle) or f"{handle.value:#x} ({unknown})"


def _describe_there(
    targets: Sequence[Target], kind: str, handle: Handle | dict[str, int]
) -> list[str]:
    """In the gdb of another node."""
    with contextlib.suppress(KeyError):
        return [_describe(fresh_reader(process_of(t.pid)), kind, handle) for t in targets]
    return []


class _Printer:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def mpi_handles(value: gdb.Value) -> _Printer | None:
    job = session.current()
    kind = kind_of(value.type) if job else None
    if not job or not kind or value.is_optimized_out:
        return None
    if not (process := job.selected()) and job.selected_rank() is None:
        return None
    try:
        handle = _fields_of(value) if kind == "status" else handle_of(value)
        if process:
            texts = [_describe(job.reader(process), kind, handle)]
        elif not (texts := remote_rank.ask_selected(_describe_there, kind, handle)):
            return None
        text = printable(texts[0])
        return _Printer(text.encode("ascii", "backslashreplace").decode())
    except (MpidbgError, OSError, KeyError, gdb.error):
        return None  # gdb prints it plainly


def register() -> None:
    gdb.pretty_printers.append(mpi_handles)
