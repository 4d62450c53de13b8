"""Findings for ranks that wait for ever: for each other, or for a rank that has left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model import Finding, Location, Rank, kinds, roles, variants
from ...model.calls import traits_of
from ...model.observations import UncaughtException
from ...rankset import fold, name_ranks
from ..causes import Cause, anywhere
from ..crashes.departures import departure
from ..detectors import Stage, detector
from ..facts import Facts
from ..library_calls import differing_calls
from ..messages.traffic import name_of
from .hang import Hang
from .waits import Wait
from .wording import WaitWording, has_near_miss

# After one of these, a call may never complete.
_BLOCKERS = Cause(
    [
        kinds.COLLECTIVE_MISMATCH,
        kinds.TRUNCATION,
        kinds.MPI_ERROR,
        kinds.THREAD_LEVEL,
        kinds.RMA_SYNC,
    ],
    but=[variants.OWN_BLOCKS, variants.OUTSIDE_EPOCH, variants.INSTRUCTION],
    when=anywhere,
)


def _ranks_wait(ranks: Sequence[int]) -> str:
    return f"{name_ranks(ranks)} {'waits' if len(ranks) == 1 else 'wait'}"


def _is_standard_send(wait: Wait) -> bool:
    return wait.kind == "send" and traits_of(name_of(wait.operation)).mode == "standard"


def _may_return_early(wait: Wait, rank: Rank) -> bool:
    """Whether it could be only our own barrier that the rank waits in."""
    traits, arguments = traits_of(name_of(wait.operation)), wait.operation.arguments
    if not (rank.sync_collectives and wait.kind == "collective" and traits.blocks):
        return False
    is_root = arguments.root in (rank.rank, "root")
    needs_all = traits.flow == "everyone" or (traits.flow == "to_root" and is_root)
    return bool(arguments.send or arguments.recv) and not needs_all


def _cycle_finding(waits: list[Wait], hang: Hang, wording: WaitWording) -> Finding:
    ranks = sorted({wait.rank for wait in waits})
    who = f"{_ranks_wait(ranks)} for {'each other' if len(ranks) > 1 else 'itself'}"
    if differing := differing_calls((w.rank, w.call.site, w.call.name) for w in waits):
        who += f": {differing}"
    locations = wording.explain(waits)
    early = [wait for wait in waits if _may_return_early(wait, hang.waiting.ranks[wait.rank])]
    if early and not has_near_miss(locations):
        return Finding.of(
            kinds.UNSAFE_COLLECTIVE,
            f"if {name_of(early[0].operation)} synchronises, {who}",
            ranks,
            wording.explain([*early, *(wait for wait in waits if wait not in early)]),
            "MPI need not let a rank leave a collective before all have entered it. Have all ranks"
            " call it at the same point, or use its nonblocking form.",
        )
    sends = list(filter(_is_standard_send, waits))
    if not sends or has_near_miss(locations):
        return Finding.of(kinds.DEADLOCK, f"deadlock: {who}", ranks, locations)
    if not hang.waiting.ranks[ranks[0]].sync_sends:
        advice = "A send this large waits for its receive. Receive first, or use MPI_Sendrecv."
        return Finding.of(kinds.DEADLOCK, f"deadlock: {who}", ranks, locations, advice)
    return Finding.of(
        kinds.UNSAFE_SEND,
        f"without buffering, {who}",
        ranks,
        wording.explain([*sends, *(wait for wait in waits if wait.kind != "send")]),
        "It works only because MPI buffers small messages; a larger one would hang."
        " Receive first, or use MPI_Sendrecv or MPI_Isend.",
    )


def _departure_findings(
    gone: list[Rank], waits: list[Wait], hang: Hang, wording: WaitWording
) -> Iterator[Finding]:
    """`waits` are those that need one of the ranks that are gone."""
    locations = wording.explain(waits)
    waiting = sorted({wait.rank for wait in waits})
    if has_near_miss(locations) and not any(rank.observed(UncaughtException) for rank in gone):
        message = f"deadlock: {_ranks_wait(waiting)} for a message that was sent differently"
        yield Finding.of(kinds.DEADLOCK, message, waiting, locations, subject=roles.LEFT)
        return
    departures = {rank.rank: departure(rank) for rank in gone}
    alike = fold((rank, (left.way, left.where.site.place)) for rank, left in departures.items())
    for ranks in alike.values():
        left, whom = departures[ranks[0]], "it" if len(ranks) == 1 else "them"
        leading = [left.where]
        advice = "Every call needs its counterpart. A rank that gives up should call MPI_Abort."
        if collective := hang.waiting.unjoined(ranks[0], waiting[0]):
            detail = f"rank {ranks[0]}: {collective.call}, which rank {waiting[0]} never joined"
            leading.append(Location(roles.CALLED, collective.site, detail))
            advice = "All ranks must call a collective: no send or receive matches it."
        if left.variant == variants.PYTHON_EXCEPTION:
            advice = "`python -m mpi4py` ends all ranks when one of them raises."
        yield Finding.of(
            kinds.EARLY_EXIT,
            f"{name_ranks(ranks)} {left.way} while {_ranks_wait(waiting)} for {whom}",
            ranks,
            leading + locations,
            advice,
            variant=left.variant,
            subject=left.way,
        )


def _endless_waits(facts: Facts) -> list[Wait]:
    """A rank that was killed counts with the call that it was in."""
    ranks = facts.hang.waiting.ranks
    waits = [] if facts.has_failed else facts.hang.stuck_waits
    if any(wait.kind == "replay" for wait in waits):  # which has a finding of its own
        return []
    return [wait for wait in waits if ranks[wait.rank].alive or ranks[wait.rank].died]


def _waits_for(gone: list[Rank], waits: list[Wait], hang: Hang, has_cycle: bool) -> list[Wait]:
    if not gone:
        return []
    graph, size = hang.waiting.graph, hang.waiting.size
    numbers = {rank.rank for rank in gone}
    direct = graph.needing(numbers, size)
    found = [wait for wait in waits if wait.node in direct and wait.node not in hang.roots]
    if not has_cycle:
        return found
    # A wildcard that the cycle could have served is only held up.
    others = graph.needing(hang.waiting.ranks.keys() - numbers, size)
    return [wait for wait in found if wait.kind != "recv" or wait.node not in others]


@detector(Stage.HANG, _BLOCKERS)
def hangs(facts: Facts) -> list[Finding]:
    """The first finding also shows the ranks that merely wait."""
    hang, ranks, waits = facts.hang, facts.hang.waiting.ranks, _endless_waits(facts)
    if not waits:
        return []
    wording = WaitWording(hang, facts.traffic)
    # A rank that was killed is the launcher's doing, or a crash, unless the rest hang on.
    have_left = hang.waiting.left & hang.roots
    left = (rank for number, rank in ranks.items() if number in have_left)
    gone = [rank for rank in left if hang.is_deadlocked or not rank.died]
    living = [wait for wait in waits if ranks[wait.rank].alive]
    in_cycle = [wait for wait in living if wait.node in hang.roots]
    found = [_cycle_finding(in_cycle, hang, wording)] if in_cycle else []
    if for_gone := _waits_for(gone, waits, hang, bool(in_cycle)):
        awaited = hang.awaited(for_gone)
        missed = [rank for rank in gone if rank.rank in awaited]
        found += _departure_findings(missed, for_gone, hang, wording)
    if found:
        named = {wait.rank for wait in (*in_cycle, *for_gone)}
        held_up = wording.held_up(wait for wait in living if wait.rank not in named)
        found[0] = replace(found[0], locations=found[0].locations + held_up)
    return found


def name_held_up_ranks(findings: Sequence[Finding], facts: Facts) -> list[Finding]:
    """A hang that an error explains has no finding of its own, so the first such error tells it."""
    cause = next(filter(_BLOCKERS.admits, findings), None)
    if not cause or not (waits := _endless_waits(facts)):
        return list(findings)
    wording = WaitWording(facts.hang, facts.traffic)
    held_up = wording.held_up(wait for wait in waits if wait.kind != "collective")
    message = f"{cause.message}, and the job hangs" if facts.hang.is_deadlocked else cause.message
    told = replace(cause, message=message, locations=cause.locations + held_up)
    return [told if finding is cause else finding for finding in findings]
