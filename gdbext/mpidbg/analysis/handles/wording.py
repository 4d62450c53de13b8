"""The names of the kinds of handle."""

from __future__ import annotations

from typing import NamedTuple

from ...model.contract import names_of


class HandleKind(NamedTuple):
    noun: str
    freeing_call: str

    @property
    def with_article(self) -> str:
        return f"{'an' if self.noun[0] in 'aeiou' else 'a'} {self.noun}"


_KINDS = {
    "comm": HandleKind("communicator", "MPI_Comm_free"),
    "group": HandleKind("group", "MPI_Group_free"),
    "datatype": HandleKind("datatype", "MPI_Type_free"),
    "op": HandleKind("operation", "MPI_Op_free"),
    "info": HandleKind("info object", "MPI_Info_free"),
    "window": HandleKind("window", "MPI_Win_free"),
    "file": HandleKind("file", "MPI_File_close"),
    "request": HandleKind("persistent request", "MPI_Request_free"),
}


def handle_kind(number: int) -> HandleKind:
    return _KINDS.get(names_of("handle_kind").get(number, ""), HandleKind("handle", "its own call"))
