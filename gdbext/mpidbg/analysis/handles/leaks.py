"""Lines whose handles pile up, and under `--leaks`, all whose handles are never freed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...model import Finding, Location, Observation, Rank, kinds, roles
from ...model.calls import traits_of
from ...model.observations import FatalError
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts
from ..memory.evidence import ran_out
from .wording import handle_kind

# Before its end, a program may yet come back to a table that it has just filled.
_LARGE_PILE = 500


@dataclass(frozen=True)
class LiveHandles(Observation):
    """Of the line in `posted`. The numbers are exact once the rank has finalized."""

    handle: int = 0
    piles_up: int = 0
    live: int = 0
    made: int = 0


def _leak(seen: LiveHandles, rank: Rank) -> Finding:
    kind, is_over = handle_kind(seen.handle), rank.phase == "finalized"
    if is_over:
        detail = f"{seen.live:,} of {counted(seen.made, kind.noun)} never freed"
    else:
        detail = f"about {counted(seen.live, kind.noun)} not freed so far"
    if seen.piles_up:
        message = f"the {kind.noun}s that this line makes pile up"
        advice = f"Free each with {kind.freeing_call}, or make one and keep it."
    else:
        message = f"{kind.with_article} is never freed"
        advice = f"Free it with {kind.freeing_call} before MPI_Finalize."
    made = Location(roles.MADE, seen.site, f"{seen.posted.call}; {detail}")
    return Finding.of(
        kinds.HANDLE_LEAK, message, [rank.rank], [made], advice, count=seen.live, subject=kind
    )


def _gave_up_on_one(seen: LiveHandles, rank: Rank) -> bool:
    """Intel MPI gives a communicator shared memory in its first collective, or asserts."""
    error = rank.observed(FatalError)
    comm = error.posted.arguments.comm if error and error.is_own_abort else None
    return bool(comm and comm.site.place == seen.site.place) and not ran_out(rank)


def _lines_of(rank: Rank) -> list[LiveHandles]:
    """The largest first, as it speaks for the other callers of its line."""
    if rank.bypasser or "handle_calls" in rank.gaps:  # they may have been freed unseen
        return []
    lines = (seen for seen in rank.all_observed(LiveHandles) if seen.live)
    is_over = rank.phase == "finalized"
    # MPICH may abort in MPI_Finalize over windows that are left.
    died_at_end = rank.crash and any(traits_of(call.name).kind == "finalize" for call in rank.calls)
    least = 0 if died_at_end else _LARGE_PILE
    kept = (
        seen
        for seen in lines
        if is_over or (seen.piles_up and (seen.live >= least or _gave_up_on_one(seen, rank)))
    )
    return sorted(kept, key=lambda seen: (-seen.piles_up, -seen.live))


def _exhausted(seen: LiveHandles, rank: Rank) -> Finding | None:
    """If the line then failed to make another, or MPI gave up on one that it had made."""
    error = rank.observed(FatalError)
    if not error:
        return None
    leak = _leak(seen, rank)
    if error.site.place != seen.site.place:
        if not _gave_up_on_one(seen, rank):
            return None
        failed = Location(roles.NOTICED, error.site, f"{error.posted.call} ended the job")
        leak = replace(leak, locations=[*leak.locations, failed])
    why = f": {error.summary}" if error.summary else ""
    return replace(leak, severity="error", message=f"{leak.message}, until MPI fails{why}")


@detector(Stage.DAMAGE)
def handle_leaks(facts: Facts) -> Iterator[Finding]:
    lines = [(seen, rank) for rank in facts.ranks for seen in _lines_of(rank)]
    fatal = {seen.site.place: found for seen, rank in lines if (found := _exhausted(seen, rank))}
    for seen, rank in lines:
        leak, worst = _leak(seen, rank), fatal.get(seen.site.place)
        if worst:
            locations = leak.locations + worst.locations[1:]
            leak = replace(leak, severity="error", message=worst.message, locations=locations)
        yield leak
