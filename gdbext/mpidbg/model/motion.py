"""Where a rank has got to, after it was told to run."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Halt(NamedTuple):
    state: Literal["stopped", "running", "ended"]
    why: str = ""  # unless it has stopped where it was meant to
    function: str = ""
    file: str = ""
    line: int = 0
    tid: int = 0
    call: str | None = None  # of MPI's, that it is in
    libraries: int = 0  # how many it has loaded, if it is still running
