"""How a rank left the job of its own accord, and where."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from ...model import (
    Call,
    Finding,
    Location,
    Rank,
    Severity,
    Site,
    roles,
    variants,
)
from ...model.kinds import Kind
from ...model.observations import (
    Exit,
    UncaughtException,
)
from ...model.variants import Variant


def _has_line(call: Call) -> bool:
    return bool(call.site.where and call.site.where.line)


class Way(str, Enum):
    """How a rank left the job, in the words of a report."""

    RAISED = "raised a Python exception"
    CRASHED = "crashed, and hangs in its signal handler"
    FINALIZED = "finalized"
    QUIT = "called _exit() without MPI_Finalize"
    ENDED = "was ended"
    EXITED = "exited without MPI_Finalize"

    def __str__(self) -> str:
        return self.value


class Departure(NamedTuple):
    way: Way
    where: Location

    @property
    def variant(self) -> Variant:
        """The variant of a finding about this departure."""
        return variants.PYTHON_EXCEPTION if self.way is Way.RAISED else variants.PLAIN


def departure(rank: Rank) -> Departure:
    """What the rank did to leave, and on which line."""
    latest = rank.latest_call
    after = Location(roles.AFTER, latest.site if latest else Site(), "its last MPI call")
    if raised := rank.observed(UncaughtException):
        return Departure(Way.RAISED, Location(roles.RAISED, raised.site, raised.with_variables))
    if rank.crashed:
        return Departure(Way.CRASHED, after._replace(detail=""))
    if latest and latest.name == "MPI_Finalize":
        # At the end of a Python program, no line calls it.
        earlier = [call for thread in rank.threads for call in thread.history if _has_line(call)]
        if not _has_line(latest) and earlier:
            return Departure(Way.FINALIZED, after._replace(site=earlier[-1].site))
        return Departure(Way.FINALIZED, Location(roles.FINALIZED, latest.site))
    exited = rank.observed(Exit)
    if rank.died and not exited:
        return Departure(Way.QUIT if rank.ending == "itself" else Way.ENDED, after)
    status = f"with status {exited.status}" if exited else ""
    if exited and exited.site.where and exited.site.where.owner in ("user", "library"):
        return Departure(Way.EXITED, Location(roles.EXITED, exited.site, status))
    return Departure(Way.EXITED, after._replace(detail=f"its last MPI call; exited {status}"))


def departure_finding(
    rank: Rank, kind: Kind, advice: str = "", severity: Severity = "error"
) -> Finding:
    left = departure(rank)
    message = f"a rank {left.way}"
    return Finding.of(
        kind, message, [rank.rank], [left.where], advice, severity=severity, variant=left.variant
    )
