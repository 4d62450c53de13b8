"""How ranks left the job: by an MPI error, MPI_Abort, exit() or an exception."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..calls import kind_of
from ..model import Call, Finding, Location, Observation, Rank, Site
from ..phrases import describe_arguments, describe_transfer
from ..rankset import name_ranks

_NULL_COMM = (
    "It may be MPI_COMM_NULL, as it is once freed, and on the ranks that MPI_Comm_split or"
    " MPI_Cart_create leaves out."
)


def _has_line(call: Call) -> bool:
    return bool(call.site.where and call.site.where.line)


def departure(rank: Rank) -> tuple[str, Location]:
    """For a rank that left of its own accord: what it did, and where."""
    latest = rank.latest_call
    if raised := rank.observed("raised"):
        return "raised a Python exception", Location("raised", raised.site, raised.text)
    if rank.crashed:
        after = Location("after", latest.site if latest else Site())
        return "crashed, and hangs in its signal handler", after
    if latest and latest.name == "MPI_Finalize":
        # At the end of a Python program, no line calls it.
        earlier = [call for thread in rank.threads for call in thread.history if _has_line(call)]
        if not _has_line(latest) and earlier:
            return "finalized", Location("after", earlier[-1].site, "its last MPI call")
        return "finalized", Location("finalized", latest.site)
    exited = rank.observed("exit")
    if rank.died and not exited:
        how = "called _exit() without MPI_Finalize" if rank.ending == "itself" else "was ended"
        return how, Location("after", latest.site if latest else Site(), "its last MPI call")
    how = "exited without MPI_Finalize"
    status = f"with status {exited.offset}" if exited else ""
    if exited and exited.site.where and exited.site.where.owner in ("user", "library"):
        return how, Location("exited", exited.site, status)
    return how, Location(
        "after", latest.site if latest else Site(), f"its last MPI call; exited {status}"
    )


def _failed_call(rank: Rank, seen: Observation) -> list[Location]:
    if seen.posted.call == "?":  # one that the shim does not wrap
        return [Location("called", seen.site)]
    detail = f"{seen.posted.call}({describe_arguments(seen.posted.arguments)})"
    detail += "; a count is that of all blocks" * bool(
        re.search("ather|catter|lltoall", seen.posted.call)
    )
    awaited = [request for request in rank.requests if request.awaited_by][:1]
    return [
        Location("called", seen.site, detail),
        *(Location("posted", r.site, describe_transfer(r.arguments)) for r in awaited),
    ]


def _error_of(rank: Rank) -> Observation | None:
    """An error that was returned counts if the rank's next step was an uncaught exception."""
    if fatal := rank.observed("fatal"):
        return fatal
    calls = [call for thread in rank.threads for call in thread.history[-2:]]
    failed = {call.site for call in calls if call.state == "failed"}
    returned = (seen for seen in rank.observations if seen.kind == "failed" and seen.site in failed)
    return next(returned, None) if rank.observed("raised") else None


def _misplaced(rank: Rank) -> Finding | None:
    """Calls that end the process without passing through an error handler."""
    call = rank.lead_thread.call if rank.lead_thread and (rank.crash or not rank.alive) else None
    operands = [o for o in (call.arguments.send, call.arguments.recv) if o] if call else []
    if late := rank.observed("late"):
        message, where = (
            f"{late.posted.call} was called after MPI_Finalize",
            Location("called", late.site),
        )
    elif call and rank.phase == "starting" and kind_of(call.name) != "init":
        message, where = f"{call.name} was called before MPI_Init", Location("called", call.site)
    elif call and any((operand.elements or 0) < 0 for operand in operands):
        message = f"{call.name} was given a negative count, and the rank died in it"
        where = Location("called", call.site, describe_arguments(call.arguments))
    else:
        return None
    return Finding("mpi-error", "error", message, [rank.rank], [where])


def mpi_errors(ranks: Sequence[Rank], causes: Sequence[Finding]) -> Iterator[Finding]:
    """Those that none of `causes` explains."""
    kinds = {finding.kind for finding in causes if finding.severity == "error"}
    for rank in ranks:
        seen = _error_of(rank)
        if not seen and (misplaced := _misplaced(rank)):
            yield misplaced
        in_collective = seen and kind_of(seen.posted.call) == "collective"
        if seen and not (
            seen.bytes and ("collective-mismatch" if in_collective else "truncation") in kinds
        ):
            summary = seen.text.partition("\n")[0].partition(", error stack")[0]
            message = f"MPI error: {summary or seen.offset}"
            advice = _NULL_COMM * ("invalid communicator" in summary.lower())
            yield Finding(
                "mpi-error", "error", message, [rank.rank], _failed_call(rank, seen), advice
            )
        elif not seen and (abort := rank.observed("abort")) and not rank.observed("truncated"):
            if rank.observed("raised"):
                how, where = departure(rank)
                yield Finding(
                    "early-exit",
                    "error",
                    f"a rank {how}, and aborted the job",
                    [rank.rank],
                    [where],
                )
            else:
                called = Location("called", abort.site, f"with error code {abort.offset}")
                yield Finding(
                    "mpi-error", "error", "the program called MPI_Abort", [rank.rank], [called]
                )


def exits(ranks: Sequence[Rank]) -> Iterator[Finding]:
    """Of ranks that nobody was seen waiting for."""
    others_killed = any(rank.died for rank in ranks)
    for rank in ranks:
        if rank.crashed and not (rank.observed("raised") and rank.observed("truncated")):
            how, where = departure(rank)
            yield Finding("crash", "error", f"a rank {how}", [rank.rank], [where])
        elif (exited := rank.observed("exit")) and rank.phase == "running":
            how, where = departure(rank)
            cut_short = others_killed and exited.offset == 0
            killed = name_ranks(other.rank for other in ranks if other.died) if cut_short else ""
            advice = (
                f"The launcher then ended {killed}."
                if cut_short
                else "End with MPI_Finalize, or with MPI_Abort."
            )
            yield Finding(
                "early-exit",
                "error" if cut_short else "warning",
                f"a rank {how}",
                [rank.rank],
                [where],
                advice,
            )
