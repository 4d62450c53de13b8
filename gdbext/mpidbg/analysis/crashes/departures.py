"""How ranks left the job: by an MPI error, MPI_Abort, exit() or an exception."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from ...model import Call, Finding, Location, Observation, Rank, Severity, Site
from ...model.calls import traits_of
from ...model.observations import (
    Abort,
    Exit,
    FatalError,
    LateCall,
    MpiError,
    ReturnedError,
    Truncated,
    UncaughtException,
)
from ...phrases import describe_arguments, describe_transfer
from ...rankset import name_ranks
from .first_failure import leaders

_NULL_COMM = (
    "It may be MPI_COMM_NULL, as it is once freed, and on the ranks that MPI_Comm_split or"
    " MPI_Cart_create leaves out."
)


def _has_line(call: Call) -> bool:
    return bool(call.site.where and call.site.where.line)


class Way(str, Enum):
    """Of leaving the job. Its value is how a report says it."""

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
    def variant(self) -> str:
        """For a finding about it."""
        return "python-exception" if self.way is Way.RAISED else ""


def departure(rank: Rank) -> Departure:
    """For a rank that left of its own accord: what it did, and where."""
    latest = rank.latest_call
    after = Location("after", latest.site if latest else Site(), "its last MPI call")
    if raised := rank.observed(UncaughtException):
        return Departure(Way.RAISED, Location("raised", raised.site, raised.message))
    if rank.crashed:
        return Departure(Way.CRASHED, after._replace(detail=""))
    if latest and latest.name == "MPI_Finalize":
        # At the end of a Python program, no line calls it.
        earlier = [call for thread in rank.threads for call in thread.history if _has_line(call)]
        if not _has_line(latest) and earlier:
            return Departure(Way.FINALIZED, after._replace(site=earlier[-1].site))
        return Departure(Way.FINALIZED, Location("finalized", latest.site))
    exited = rank.observed(Exit)
    if rank.died and not exited:
        return Departure(Way.QUIT if rank.ending == "itself" else Way.ENDED, after)
    status = f"with status {exited.status}" if exited else ""
    if exited and exited.site.where and exited.site.where.owner in ("user", "library"):
        return Departure(Way.EXITED, Location("exited", exited.site, status))
    return Departure(Way.EXITED, after._replace(detail=f"its last MPI call; exited {status}"))


def departure_finding(rank: Rank, kind: str, severity: Severity, advice: str = "") -> Finding:
    left = departure(rank)
    message = f"a rank {left.way}"
    return Finding(kind, severity, message, [rank.rank], [left.where], advice, variant=left.variant)


def _failed_call(rank: Rank, seen: Observation) -> list[Location]:
    if seen.posted.call == "?":  # one that the shim does not wrap
        return [Location("called", seen.site)]
    detail = f"{seen.posted.call}({describe_arguments(seen.posted.arguments)})"
    if traits_of(seen.posted.call).has_blocks:
        detail += "; a count is that of all blocks"
    awaited = [request for request in rank.requests if request.awaited_by][:1]
    return [
        Location("called", seen.site, detail),
        *(Location("posted", r.site, describe_transfer(r.arguments)) for r in awaited),
    ]


def _error_of(rank: Rank) -> MpiError | None:
    """An error that was returned counts if the rank's next step was an uncaught exception."""
    if fatal := rank.observed(FatalError):
        return fatal
    calls = [call for thread in rank.threads for call in thread.history[-2:]]
    failed = {call.site for call in calls if call.state == "failed"}
    returned = (seen for seen in rank.all_observed(ReturnedError) if seen.site in failed)
    return next(returned, None) if rank.observed(UncaughtException) else None


def _misplaced(rank: Rank) -> Finding | None:
    """Calls that end the process without passing through an error handler."""
    call = rank.lead_thread.call if rank.lead_thread and (rank.crash or not rank.alive) else None
    operands = [o for o in (call.arguments.send, call.arguments.recv) if o] if call else []
    if late := rank.observed(LateCall):
        message, where = (
            f"{late.posted.call} was called after MPI_Finalize",
            Location("called", late.site),
        )
    elif call and rank.phase == "starting" and traits_of(call.name).kind != "init":
        message, where = f"{call.name} was called before MPI_Init", Location("called", call.site)
    elif call and any((operand.elements or 0) < 0 for operand in operands):
        message = f"{call.name} was given a negative count, and the rank died in it"
        where = Location("called", call.site, describe_arguments(call.arguments))
    else:
        return None
    return Finding("mpi-error", "error", message, [rank.rank], [where])


def _abort_finding(rank: Rank, abort: Abort) -> Finding:
    if rank.observed(UncaughtException):
        finding = departure_finding(rank, "early-exit", "error")
        finding.message += ", and aborted the job"
        return finding
    called = Location("called", abort.site, f"with error code {abort.code}")
    # Code 0 is how some programs end, having done their work.
    severity: Severity = "error" if abort.code else "note"
    return Finding("mpi-error", severity, "the program called MPI_Abort", [rank.rank], [called])


def mpi_errors(ranks: Sequence[Rank], causes: Sequence[Finding]) -> Iterator[Finding]:
    """Those that none of `causes` explains."""
    kinds = {finding.kind for finding in causes if finding.severity == "error"}
    leading = leaders(ranks)
    if any(rank.aborted for rank in ranks) and not any(r.aborted or r.crash for r in leading):
        yield from exits(ranks)  # which those aborts have followed
    for rank in leading:
        seen = _error_of(rank)
        if not seen and (misplaced := _misplaced(rank)):
            yield misplaced
        in_collective = seen and traits_of(seen.posted.call).kind == "collective"
        if seen and not (
            seen.may_be_truncation
            and ("collective-mismatch" if in_collective else "truncation") in kinds
        ):
            summary = seen.message.partition("\n")[0].partition(", error stack")[0]
            message = f"MPI error: {summary or seen.code}"
            advice = _NULL_COMM if "invalid communicator" in summary.lower() else ""
            yield Finding(
                "mpi-error", "error", message, [rank.rank], _failed_call(rank, seen), advice
            )
        elif not seen and (abort := rank.observed(Abort)) and not rank.observed(Truncated):
            yield _abort_finding(rank, abort)


def exits(ranks: Sequence[Rank]) -> Iterator[Finding]:
    """Of ranks that nobody was seen waiting for."""
    others_killed = any(rank.died for rank in ranks)
    for rank in leaders(ranks):
        if rank.crashed and not (rank.observed(UncaughtException) and rank.observed(Truncated)):
            yield departure_finding(rank, "crash", "error")
        elif (exited := rank.observed(Exit)) and rank.phase == "running":
            cut_short = others_killed and exited.status == 0
            killed = name_ranks(other.rank for other in ranks if other.died) if cut_short else ""
            advice = (
                f"The launcher then ended {killed}."
                if cut_short
                else "End with MPI_Finalize, or with MPI_Abort."
            )
            yield departure_finding(rank, "early-exit", "error" if cut_short else "warning", advice)
