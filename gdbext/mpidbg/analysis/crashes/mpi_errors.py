"""Findings for fatal errors of MPI's, and for MPI_Abort."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...model import Finding, Location, Observation, Rank, kinds, roles, variants
from ...model.calls import kind_of, traits_of
from ...model.observations import (
    Abort,
    FatalError,
    LateCall,
    MpiError,
    ReturnedError,
    Truncated,
    UncaughtException,
)
from ...phrases import describe_arguments, describe_transfer
from ..causes import Cause, Outcome, anywhere, on_its_ranks
from ..detectors import Stage, detector
from ..facts import Facts
from .departures import departure_finding
from .exits import exit_findings

_NULL_COMM = (
    "It may be MPI_COMM_NULL, as it is once freed, and on the ranks that MPI_Comm_split or"
    " MPI_Cart_create leaves out."
)
_OWN_ABORT = (
    "The library may have run out of something, met an argument that it does not check, or had its"
    " memory overwritten."
)


def _failed_call(rank: Rank, seen: Observation) -> list[Location]:
    if seen.posted.call == "?":  # one that the shim does not wrap
        return [Location(roles.CALLED, seen.site)]
    detail = f"{seen.posted.call}({describe_arguments(seen.posted.arguments)})"
    if traits_of(seen.posted.call).has_blocks:
        detail += "; a count is that of all blocks"
    awaited = [request for request in rank.requests if request.awaited_by][:1]
    return [
        Location(roles.CALLED, seen.site, detail),
        *(Location(roles.POSTED, r.site, describe_transfer(r.arguments)) for r in awaited),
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
        message = f"{late.posted.call} was called after MPI_Finalize"
        where = Location(roles.CALLED, late.site)
    elif call and rank.phase == "starting" and traits_of(call.name).kind != "init":
        message, where = (
            f"{call.name} was called before MPI_Init",
            Location(roles.CALLED, call.site),
        )
    elif call and any((operand.elements or 0) < 0 for operand in operands):
        message = f"{call.name} was given a negative count, and the rank died in it"
        where = Location(roles.CALLED, call.site, describe_arguments(call.arguments))
    else:
        return None
    return Finding.of(kinds.MPI_ERROR, message, [rank.rank], [where])


def _own_abort_finding(rank: Rank, error: MpiError) -> Finding:
    return Finding.of(
        kinds.MPI_ERROR,
        f"MPI ended the rank: {error.summary or f'exit status {error.code}'}",
        [rank.rank],
        _failed_call(rank, error),
        _OWN_ABORT,
        variant=variants.OWN_ABORT,
    )


def _error_finding(rank: Rank, error: MpiError) -> Finding:
    if error.is_own_abort:
        return _own_abort_finding(rank, error)
    variant = variants.PLAIN
    if error.may_be_truncation:
        in_collective = kind_of(error.posted.call) == "collective"
        variant = variants.TRUNCATED_COLLECTIVE if in_collective else variants.TRUNCATED_MESSAGE
    return Finding.of(
        kinds.MPI_ERROR,
        f"MPI error: {error.summary or error.code}",
        [rank.rank],
        _failed_call(rank, error),
        _NULL_COMM if "invalid communicator" in error.summary.lower() else "",
        variant=variant,
        subject=variant,  # or another rank's error on that line would be suppressed with it
    )


def _abort_finding(rank: Rank, abort: Abort) -> Finding:
    if rank.observed(UncaughtException):
        finding = departure_finding(rank, kinds.EARLY_EXIT)
        return replace(finding, message=f"{finding.message}, and aborted the job")
    return Finding.of(
        kinds.MPI_ERROR,
        "the program called MPI_Abort",
        [rank.rank],
        [Location(roles.CALLED, abort.site, f"with error code {abort.code}")],
        # Code 0 is how some programs end, having done their work.
        severity="error" if abort.code else "note",
        variant=variants.ABORT,
    )


def _is_abort_at_end(error: MpiError) -> bool:
    return bool(error.is_own_abort) and error.posted.call == "MPI_Finalize"


def _may_have_failed(rank: Rank) -> bool:
    return bool(rank.observations or rank.crash or not rank.alive)


@detector(
    Stage.MPI_ERROR,
    Cause([variants.NULL_BUFFER, kinds.INVALID_HANDLE, kinds.INVALID_ARGUMENT, kinds.HANDLE_LEAK]),
    Cause([kinds.RMA_SYNC, variants.OUTSIDE_WINDOW, variants.AT_ONCE], outcome=Outcome.FOLD),
    Cause(
        [kinds.THREAD_LEVEL, kinds.RMA_SYNC],
        of=[variants.PLAIN],
        when=on_its_ranks,
        outcome=Outcome.LINK,
    ),
    Cause(of=[variants.OWN_ABORT]),
    Cause([variants.AT_ONCE], of=[variants.OWN_ABORT], when=on_its_ranks, outcome=Outcome.FOLD),
    Cause([kinds.TRUNCATION], of=[variants.TRUNCATED_MESSAGE], when=anywhere),
    Cause([kinds.COLLECTIVE_MISMATCH], of=[variants.TRUNCATED_COLLECTIVE], when=anywhere),
)
def mpi_errors(facts: Facts) -> Iterator[Finding]:
    if facts.job.interrupted:
        return
    if facts.has_aborted and not any(rank.aborted or rank.crash for rank in facts.primary_ranks):
        yield from exit_findings(facts)  # the aborts have only followed these
    for rank in filter(_may_have_failed, facts.primary_ranks):
        if error := _error_of(rank):
            if not _is_abort_at_end(error):
                yield _error_finding(rank, error)
            continue
        if misplaced := _misplaced(rank):
            yield misplaced
        if (abort := rank.observed(Abort)) and not rank.observed(Truncated):
            yield _abort_finding(rank, abort)


@detector(Stage.STALL, Cause(when=anywhere))
def aborts_at_end(facts: Facts) -> Iterator[Finding]:
    """MPICH 5 aborts over what an earlier mistake has left, such as an unreceived message."""
    if facts.job.interrupted or any(rank.alive for rank in facts.ranks):
        return  # what is left can be told only once all have ended
    for rank in facts.primary_ranks:
        if (error := rank.observed(FatalError)) and _is_abort_at_end(error):
            yield _own_abort_finding(rank, error)
