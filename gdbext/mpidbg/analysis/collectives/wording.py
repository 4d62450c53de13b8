"""Puts a mismatch of collectives into words."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from ...model import CallCounter, Comm, Finding, Location, Site, findings, kinds, roles, variants
from ...model.variants import Variant
from ...phrases import counted
from ...rankset import name_ranks
from ..counts.signatures import describe_signature
from ..library_calls import differing_calls
from .steps import Step, step_of

_MOST_SIDES = 4
_ADVICE = "All ranks of a communicator must make the same collective calls in the same order."
SAME_SIZES = (
    "All ranks must pass the same count and datatype, and a count is that of one rank's block."
)
SAME_TYPES = "Each block must be received as the datatype that it was sent as."
_PAIRS = "What each rank sends must equal the count that its receiver gives for it."
_PROBLEMS = {
    variants.CALLS: "make different calls",
    variants.ROOTS: "give {call} different roots",
    variants.OPERATIONS: "give {call} different operations",
    variants.AMOUNTS: "give {call} different amounts of data",
    variants.DATATYPES: "give {call} different datatypes",
    variants.ORDER: "call collectives in different orders",
    variants.PAIRS: "give {call} amounts of data that do not pair up",
    variants.ABSENCE: "call a collective that {behind} never joined",
}

Counted = tuple[int, CallCounter]  # with its rank


class Side(NamedTuple):
    ranks: list[int]
    counter: CallCounter
    step: Step


def _describe(side: Side, others_have_data: bool) -> str:
    step, parts = side.step, []
    if step.bytes or step.signature:
        parts.append(describe_signature(step.signature, step.bytes or None))
    if others_have_data and step.bytes == 0:
        parts.append("no data")
    if step.op:
        parts.append(step.op)
    if step.root >= 0:
        parts.append(f"root {step.root}")
    return f"{name_ranks(side.ranks)}: {side.counter.call}({', '.join(parts)})"


def _fork(one: Site, other: Site) -> Location | None:
    """Where the first one's path through the program parts from the second's."""
    theirs = {frame.place for frame in other.stack}
    parting = [frame for frame in one.callers if frame.place not in theirs]
    if not parting or one.place == other.place:
        return None
    return Location(roles.REACHED_FROM, Site(one.stack[one.stack.index(parting[-1]) :]))


def _advice(problem: Variant, has_data: bool) -> str:
    if problem == variants.PAIRS:
        return _PAIRS
    if problem == variants.DATATYPES and not has_data:
        return SAME_TYPES
    return SAME_SIZES if problem in (variants.AMOUNTS, variants.DATATYPES) else _ADVICE


def mismatch(
    comm: Comm | None,
    problem: Variant,
    sides: Sequence[Side],
    ordinal: int = 0,
    behind: Iterable[int] = (),
) -> Finding:
    """The odd ones out come first."""
    sides = sorted(sides, key=lambda side: len(side.ranks))[:_MOST_SIDES]
    has_data = any(side.step.bytes for side in sides)
    shows_lack = has_data and problem == variants.AMOUNTS
    locations = [Location(roles.CALLED, s.counter.site, _describe(s, shows_lack)) for s in sides]
    if len(sides) > 1 and (fork := _fork(sides[0].counter.site, sides[-1].counter.site)):
        locations.insert(1, fork)
    name = comm.name if comm else "a communicator"
    where = f"in collective #{ordinal} on {name}" if ordinal else f"on {name}"
    what = _PROBLEMS[problem].format(call=sides[0].step.call, behind=name_ranks(behind))
    message, advice = f"ranks {what} {where}", _advice(problem, has_data)
    calls = ((rank, side.counter.site, side.counter.call) for side in sides for rank in side.ranks)
    if differing := differing_calls(calls):
        message, advice = f"{differing}, which meet {where}", _ADVICE
    ranks = (rank for side in sides for rank in side.ranks)
    ways = [findings.Side(side.ranks, side.counter.site) for side in sides]
    return Finding.of(
        kinds.COLLECTIVE_MISMATCH, message, ranks, locations, advice, variant=problem, sides=ways
    )


def grouped(
    counters: Iterable[Counted], key: Callable[[CallCounter], Hashable]
) -> list[list[Counted]]:
    groups: dict[Hashable, list[Counted]] = {}
    for pair in counters:
        groups.setdefault(key(pair[1]), []).append(pair)
    return list(groups.values())


def is_unbalanced(counters: Iterable[Counted]) -> bool:
    return sum(counter.balance for _, counter in counters) % 2**64 != 0


def unbalanced_lines(comm: Comm | None, counters: Iterable[Counted]) -> Finding:
    """Leaves out the lines that balance by themselves."""
    lines = grouped(counters, lambda counter: counter.site.place)
    sides = [
        Side(sorted({rank for rank, _ in line}), line[0][1], step_of(line[0][1]))
        for line in (list(filter(is_unbalanced, lines)) or lines)[:2]
    ]
    return mismatch(comm, variants.PAIRS, sides)


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def unpaired(comm: Comm, counters: Sequence[CallCounter]) -> tuple[list[int], str] | None:
    """The sender and receiver that disagree, and by how much, if they are the only two."""
    surplus, by_pair, check = (_signed(sum(sums)) for sums in zip(*(t.surplus for t in counters)))
    pair = by_pair // (surplus or 1)
    members = list(comm.world_ranks())
    sender, receiver = divmod(pair, len(members) + 1)
    if not (surplus and 0 <= sender < len(members)):
        return None
    if (by_pair, check) != (surplus * pair, _signed(surplus * (2 * pair + 1) ** 5)):
        return None
    sends, more = f"rank {members[sender]} sends", "more" if surplus > 0 else "less"
    if receiver == len(members):
        return [members[sender]], f"{sends} {more} than its entry in the receive counts"
    detail = f"{sends} {counted(abs(surplus), 'byte')} {more} than rank {members[receiver]} expects"
    if sum(counter.times for counter in counters) > len(members):
        detail += ", over all calls"
    return sorted({members[sender], members[receiver]}), detail
