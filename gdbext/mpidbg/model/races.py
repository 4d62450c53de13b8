"""Accesses to the same bytes of a window or file that nothing orders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .code import Site
from .contract import layout
from .mpi import Run


class LogCounts(NamedTuple):
    """See struct mpidbg_log."""

    written: int = 0
    skipped: int = 0
    unwatched: int = 0


class LogPiece(NamedTuple):
    """Consecutive actions of one rank."""

    world_size: int
    first: int  # the number of the first
    data: bytes

    @property
    def last_action(self) -> LogPiece:
        """With which the next piece should start, since a repeat's count may still grow."""
        size = layout("action").size
        skipped = max(len(self.data) // size - 1, 0)
        return self._replace(first=self.first + skipped, data=self.data[skipped * size :])


class RacingAccess(NamedTuple):
    rank: int
    kind: Literal["get", "put", "accumulate", "data", "load", "store", "origin", "result", "free"]
    call: str  # empty for a load or a store
    site: Site
    run: Run  # of its bytes, the one that has those of the race
    lock: Literal["shared", "exclusive"] | None
    op: str | None
    content: int  # see enum mpidbg_access
    position: int = 0  # a displacement that `run` does not include


class Race(NamedTuple):
    accesses: Sequence[RacingAccess]  # two
    object: int  # a window's identity, or what stands for a file
    owner: int | None  # the rank whose part of a window it is
    shared: range  # the first bytes that both touch
    made: Site  # of a window
    made_by: str  # the call
    offence: str = ""  # if it is no plain race: see enum mpidbg_offence


class Races(NamedTuple):
    found: Sequence[Race] = ()
    lost: int = 0  # actions that were never judged
    unjudged: int = 0  # accesses that were past a limit
    problem: str = ""  # why nothing is judged
