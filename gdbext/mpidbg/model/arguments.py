"""The observations of arguments that the reader adds to. See the shim's contract/handles.h."""

from __future__ import annotations

from dataclasses import dataclass

from .contract import names_of
from .mpi import Buffer, Datatype, Run
from .observations import GivenBuffer, Observation

_BYTE = Datatype(1, 1, (Run(0, 1),), "MPI_BYTE")


class GivenOutput(GivenBuffer):
    """Memory that a call writes a result to, which is no fault by itself."""

    @property
    def argument(self) -> int:
        return self.position

    @property
    def content(self) -> str:
        return str(names_of("output").get(self.output, "array"))

    @property
    def items(self) -> int:
        data = self.posted.arguments.recv
        return (data.elements or 0) if data else 0

    @property
    def buffer(self) -> Buffer | None:
        """As bytes."""
        data = self.posted.arguments.recv
        if not (data and data.address and data.bytes):
            return None
        return Buffer(self.role, data.address, data.bytes, _BYTE)


class BadOutput(GivenOutput):
    """It leaves its heap block or its variable `symbol`. Without a home, it cannot be written."""


@dataclass(frozen=True)
class FortranCall(Observation):
    """The first from a line, through a binding that takes an ierror."""

    position: int = 0  # of that among the arguments
    target: int = 0
    is_passed: bool | None = None  # as the caller's code shows, once it has been resolved
