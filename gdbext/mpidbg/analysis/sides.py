"""Which ranks of a finding went one way through the program, and which went another."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ..model import Finding, Rank, Site, kinds
from ..model.findings import Side
from ..model.observations import Exit
from ..rankset import fold


def _site_of(rank: Rank) -> Site:
    if exited := rank.observed(Exit):
        return exited.site
    return rank.latest_call.site if rank.latest_call else rank.stack


def _way_of(rank: Rank) -> Hashable:
    """Ranks that wait on one line may still wait for different tags."""
    call = rank.lead_thread.call if rank.lead_thread else None
    operands = (call.arguments.send, call.arguments.recv) if call else ()
    path = tuple(frame.place for frame in _site_of(rank).stack if frame.owner == "user")
    return path, tuple(operand.tag for operand in operands if operand)


def sides_of(finding: Finding, ranks: Sequence[Rank]) -> list[Side]:
    """Those with the finding's own ranks come first. Empty unless there are several."""
    sides = list(finding.sides)
    if finding.kind in (*kinds.CYCLES, kinds.EARLY_EXIT):
        by_number, own = {rank.rank: rank for rank in ranks}, set(finding.ranks)
        ways = fold((rank.rank, _way_of(rank)) for rank in ranks).values()
        sides = [Side(some, _site_of(by_number[some[0]])) for some in ways]
        sides.sort(key=lambda side: own.isdisjoint(side.ranks))
        involved = [side for side in sides if own.intersection(side.ranks)]
        sides = involved if len(involved) > 1 else sides
    return sides if len({frozenset(side.ranks) for side in sides}) > 1 else []


def has_moved(sides: Sequence[Side], ranks: Sequence[Rank]) -> bool:
    """Whether some rank has left the call of its side, so that its variables may have changed."""
    places = {number: side.site.place for side in sides for number in side.ranks}
    return any(
        _site_of(rank).place != places[rank.rank]
        or not (rank.observed(Exit) or any(thread.call for thread in rank.threads))
        for rank in ranks
        if rank.rank in places
    )
