"""Ranks that ran out of memory, and the size of one that was killed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model import Finding, Location, Rank, kinds, roles, variants
from ...model.memory import Refusal, by_line
from ...model.observations import Abort, UncaughtException
from ...phrases import (
    counted,
    describe_allocation,
    describe_backlog,
    describe_call,
    describe_refusal,
    in_units,
    requested,
    sizes_of,
)
from ...rankset import name_ranks
from ..causes import Cause, anywhere
from ..crashes.departures import departure
from ..detectors import Stage, detector
from ..facts import Facts
from .backlog import flood_of
from .evidence import open_refusal, ran_out
from .starvation import is_full_of_messages, is_jammed, refusal_in_call, retries, stands_still

_MOST_LINES = 3
_LEAST_SHARE = 0.1  # of the rank's size, for a line to be named
_ABSURD_BYTES = 1 << 46

_MORE_MEMORY = "Free what is no longer needed, ask for more memory, or put fewer ranks on a node."
_LARGE_SIZE = "Check that size, or ask for more memory."
_BAD_SIZE = "No node has that much: the size is probably negative, unset or overflowed."
_FLOW_CONTROL = (
    "A short send returns before it is received, so nothing holds the sender back."
    " Use MPI_Ssend now and then, or receive the messages as they come."
)


def _largest_lines(rank: Rank) -> list[Location]:
    return [
        Location(roles.ALLOCATED, line.site, describe_allocation(line))
        for line in by_line(rank.memory.allocations)[:_MOST_LINES]
        if line.bytes >= _LEAST_SHARE * rank.memory.size and line.site.stack
    ]


def _flooding_line(rank: Rank, facts: Facts) -> list[Location]:
    flood = flood_of(rank, facts.traffic.counts)
    return [Location(roles.SENT, flood.site, describe_backlog(flood))] if flood else []


def _beside_the_others(rank: Rank, ranks: Sequence[Rank]) -> str:
    own, others = sizes_of([rank]), [other for other in ranks if other is not rank]
    if not own:
        return ""
    when = "had" if rank.memory.is_current else "was last seen with"
    numbers = [other.rank for other in others if other.memory.size]
    beside = f"; {name_ranks(numbers)} had {sizes_of(others)}" if numbers else ""
    return f"Rank {rank.rank} {when} {own}{beside}."


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _out_of_memory(rank: Rank, facts: Facts, ending: Finding, refusal: Refusal | None) -> Finding:
    """What has filled the memory leads, and the way in which the rank ended comes last."""
    message, advice = ending.message, _MORE_MEMORY
    variant = variants.KILLED if ending.variant == variants.KILLED else variants.PLAIN
    locations = _largest_lines(rank)
    refused = [Location(roles.REFUSED, refusal.site, describe_refusal(refusal))] if refusal else []
    if refusal and refusal.bytes > rank.memory.size:
        locations = refused + locations
        advice = _BAD_SIZE if refusal.bytes >= _ABSURD_BYTES else _LARGE_SIZE
    elif sent := _flooding_line(rank, facts):
        locations = sent + refused
        message = f"messages that are not yet received have filled the memory of rank {rank.rank}"
        advice, variant = _FLOW_CONTROL, variants.FLOOD
    else:
        locations += refused
    return Finding.of(
        kinds.OUT_OF_MEMORY,
        message,
        ending.ranks,
        locations + ending.locations,
        _sentences(_beside_the_others(rank, facts.ranks), advice),
        variant=variant,
    )


def _exhausted(rank: Rank, facts: Facts, ending: Finding) -> Finding:
    refusal = open_refusal(rank)
    what = f"an allocation of {requested(refusal)} failed" if refusal else ending.message
    return _out_of_memory(rank, facts, replace(ending, message=f"out of memory: {what}"), refusal)


def _killed(finding: Finding, rank: Rank, facts: Facts) -> Finding:
    if rank.ending:  # a signal that can be caught is not the kernel's way
        return finding
    if facts.job.out_of_memory:
        if limit := rank.memory.cgroup_limit:
            message = f"{finding.message}, in a cgroup that is limited to {in_units(limit)}"
            finding = replace(finding, message=message)
        return _out_of_memory(rank, facts, finding, None)
    return replace(
        finding,
        locations=finding.locations + _largest_lines(rank) + _flooding_line(rank, facts),
        advice=_sentences(finding.advice, _beside_the_others(rank, facts.ranks)),
    )


def _failed_in_flood(rank: Rank, facts: Facts) -> bool:
    """Inside MPI, which may have asked the kernel for memory without malloc()."""
    is_inside = rank.lead_thread and rank.lead_thread.call and not rank.observed(Abort)
    return bool(is_inside) and is_full_of_messages(rank, facts.traffic.counts)


def _starved_cycle(finding: Finding, facts: Facts) -> Finding:
    """A short send waits for its receive only once the receiver has no room for it."""
    numbers = set(finding.ranks)
    for rank in (rank for rank in facts.ranks if rank.rank in numbers):
        refusal = refusal_in_call(rank)
        if refusal or is_full_of_messages(rank, facts.traffic.counts):
            ending = replace(
                finding, message=f"out of memory: {finding.message}", ranks=[rank.rank]
            )
            return _out_of_memory(rank, facts, ending, refusal)
    return finding


def _starved_stall(finding: Finding, facts: Facts) -> Finding:
    """No error yet, since the job may go on once another rank comes back to MPI."""
    for rank in () if stands_still(facts.job) else facts.ranks:
        if refusal := retries(rank):
            detail = f"rank {rank.rank} waits for memory: {describe_refusal(refusal)}"
            more = [Location(roles.REFUSED, refusal.site, detail), *_flooding_line(rank, facts)]
            return replace(finding, locations=finding.locations + more)
    return finding


def explain_memory(finding: Finding, facts: Facts) -> Finding:
    """Makes an `out-of-memory` of the way in which a rank ended, if that is the reason."""
    if finding.kind in kinds.CYCLES:
        return _starved_cycle(finding, facts)
    if finding.kind == kinds.STALL:
        return _starved_stall(finding, facts)
    is_ending = finding.kind in kinds.ENDINGS or finding.variant == variants.NULL_BUFFER
    if not is_ending or finding.kind == kinds.OUT_OF_MEMORY or finding.severity == "note":
        return finding
    if finding.variant == variants.KILLED and len(facts.lost) == 1:
        return _killed(finding, facts.lost[0], facts)
    numbers = set(finding.ranks)
    ranks = [rank for rank in facts.ranks if rank.rank in numbers]
    exhausted = (r for r in ranks if ran_out(r) or _failed_in_flood(r, facts))
    if rank := next(exhausted, None):
        return _exhausted(rank, facts, finding)
    for earlier in filter(None, map(open_refusal, ranks)):
        detail = f"earlier, {describe_refusal(earlier)}"
        also = Location(roles.ALSO, earlier.site, detail)
        return replace(finding, locations=[*finding.locations, also])
    return finding


@detector(Stage.MPI_ERROR)
def starving_calls(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks if not facts.deadlocked and stands_still(facts.job) else ():
        refusal, call = retries(rank), rank.latest_call
        if refusal:
            why = f"has tried {counted(refusal.times, 'time')} in {refusal.seconds:.0f} s"
        elif is_jammed(rank, facts.job, facts.traffic.counts):
            why = f"stands still, with {in_units(rank.memory.room or 0)} left under `ulimit -v`"
        else:
            continue
        if call:
            where = Location(roles.IN, call.site, f"{describe_call(call)} {why}")
            message = f"out of memory: {call.name} cannot go on"
            ending = Finding.of(kinds.OUT_OF_MEMORY, message, [rank.rank], [where])
            yield _out_of_memory(rank, facts, ending, refusal)


@detector(Stage.LEFTOVER, Cause(kinds.ENDINGS, when=anywhere))
def memory_errors(facts: Facts) -> Iterator[Finding]:
    """mpi4py finalizes after an exception, so nothing else tells of one that no rank waits for."""
    for rank in facts.primary_ranks:
        if rank.observed(UncaughtException) and ran_out(rank):
            left = departure(rank)
            ending = Finding.of(
                kinds.OUT_OF_MEMORY, f"a rank {left.way}", [rank.rank], [left.where]
            )
            yield _exhausted(rank, facts, ending)
