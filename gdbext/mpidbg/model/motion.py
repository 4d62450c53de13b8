"""Where a rank has got to, after it was told to run."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .crash import Overrun
from .findings import Finding
from .observations import Observation


class Motion(NamedTuple):
    """What the ranks are told to do."""

    action: str  # continue, next, step, finish, until or start
    times: int = 1
    location: str = ""  # of an until


class Halt(NamedTuple):
    state: Literal["stopped", "running", "ended"]
    why: str = ""  # unless it has stopped where it was meant to
    function: str = ""
    file: str = ""
    line: int = 0
    tid: int = 0
    call: str | None = None  # of MPI's, that it is in
    libraries: int = 0  # how many it has loaded, if it is still running


class Notice(NamedTuple):
    """What a breakpoint or a watch has to say about a rank."""

    rank: int
    text: str
    ends: int = 0  # the number of the stop point that is now over on this rank
    observation: Observation | None = None  # of an access to a buffer
    when: str = ""  # whether the rank stands "before" or "after" that access
    overrun: Overrun | None = None  # of a heap block, at which the rank has stopped
    finding: Finding | None = None  # at which it has stopped
