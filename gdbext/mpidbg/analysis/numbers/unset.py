"""The first use of heap memory that was never set, blamed on the rank that allocated it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model import Finding, Location, Rank, kinds, roles
from ...model.contract import CONSTANTS
from ...model.numbers import NumberCarried, OddNumber, UnsetUsed
from ...rankset import name_ranks
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import carried, formula, library_function, with_variables


class _Use(NamedTuple):
    rank: int
    seen: OddNumber
    owner: int | None  # the rank that allocated it
    source: OddNumber | None  # that rank's own sight of it

    @property
    def allocation(self) -> object:
        current = self.source.current if self.source else None
        stack = tuple(frame.place for frame in current.site) if current else ()
        return stack or self.seen.site.place


def _uses(ranks: Sequence[Rank]) -> Iterator[_Use]:
    senders = {
        seen.mark: (rank.rank, seen)
        for rank in ranks
        for seen in reversed(rank.all_observed(NumberCarried, UnsetUsed))
        if "own" in seen.clues and seen.posted.arguments.comm
    }
    for rank in ranks:
        for seen in rank.all_observed(UnsetUsed):
            owner = (rank.rank, seen) if "own" in seen.clues else senders.get(seen.mark)
            yield _Use(rank.rank, seen, *(owner or (None, None)))


def _used(seen: OddNumber) -> Location:
    if not seen.arithmetic:
        return carried(seen)._replace(role=roles.USED)
    function = library_function(seen)
    parts = function and f"in {function}", formula(seen.arithmetic, "unset")
    return Location(
        roles.USED, seen.site, with_variables(": ".join(filter(None, parts)), seen, "unset")
    )


def _allocated(use: _Use) -> Iterator[Location]:
    seen, source = use.seen, use.source
    if not source or not source.current:
        return
    size = (seen if "exact" in seen.clues else source).block_bytes
    is_known = "exact" in seen.clues or (seen.offset >= 0 and size <= CONSTANTS["UNSET_PERIOD"])
    detail = f"{size:,} bytes"
    if is_known:
        detail = f"element {seen.offset // seen.width:,} of {size // seen.width:,} was never set"
    if source is not seen:
        detail += f", on rank {use.owner}"
    if len(source.current.site):
        yield Location(roles.ALLOCATED, source.current.site, detail)
    if source is not seen:
        yield carried(source)


def _finding(group: Sequence[_Use]) -> Finding:
    first = group[0]
    message = "a value that was never set is used here"
    if first.owner is None:
        message = "a value that another rank never set is used here"
    elif first.owner != first.rank:
        users = name_ranks({use.rank for use in group if use.owner != use.rank})
        message = f"a value that was never set went out in a message, and is used on {users}"
    elif first.seen.oddity == "tainted":
        message = "a value that was never set, or was computed from one, is used here"
    blamed = [use for use in group if use.seen.oddity == first.seen.oddity]
    return Finding.of(
        kinds.UNINITIALIZED,
        message,
        {use.rank if use.owner is None else use.owner for use in blamed},
        [_used(first.seen), *_allocated(first)],
        "Set every element before it is used. Check the bounds of the loop that fills this block.",
    )


@detector(Stage.DAMAGE)
def unset_values(facts: Facts) -> Iterator[Finding]:
    ranks = [rank for rank in facts.ranks if "uninitialized" in rank.trapping.seeks]
    groups: dict[object, list[_Use]] = {}
    by_mark: dict[int, object] = {}
    for use in sorted(_uses(ranks), key=lambda u: (u.seen.oddity == "tainted", u.seen.nanoseconds)):
        groups.setdefault(by_mark.setdefault(use.seen.mark, use.allocation), []).append(use)
    return map(_finding, groups.values())
