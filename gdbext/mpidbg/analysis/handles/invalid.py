"""Handles that are used after their free, and datatypes that are used before their commit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...model import Finding, Location, Observation, Rank, Site, kinds, roles
from ...model.observations import FatalError, UncaughtException
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import handle_kind


@dataclass(frozen=True)
class FreedHandle(Observation):
    """`symbol` is the call that was given it. `posted` has made it, and `current` has freed it."""

    handle: int = 0
    is_freeing: int = 0


class Uncommitted(FreedHandle):
    pass


class ResetHandle(FreedHandle):
    """It is null, and so still is the variable of the latest free of its kind."""


def _line(role: roles.Role, site: Site, call: str) -> Location:
    """The line itself shows the call, unless it is made in a library."""
    return Location(role, site, "" if site.caller_of_mpi else call)


def _freed(seen: FreedHandle, rank: int) -> Finding:
    kind = handle_kind(seen.handle)
    gone = "closed" if kind.noun == "file" else "freed"
    message = f"{seen.symbol} was given {kind.with_article} that had been {gone}"
    advice = "Free it only after its last use."
    if seen.is_freeing:
        message, advice = f"{kind.with_article} was {gone} twice", "Let only one owner free it."
    locations = [
        _line(roles.CALLED if seen.is_freeing else roles.USED, seen.site, seen.symbol),
        *([_line(roles.FREED, seen.current.site, seen.current.call)] if seen.current else []),
        _line(roles.MADE, seen.posted.site, seen.posted.call),
    ]
    advice += f" {kind.freeing_call} resets the variable that it is given, but no copy of it."
    return Finding.of(kinds.INVALID_HANDLE, message, [rank], locations, advice, count=seen.times)


def _uncommitted(seen: Uncommitted, rank: int) -> Finding:
    return Finding.of(
        kinds.INVALID_HANDLE,
        f"{seen.symbol} was given a datatype that is not committed",
        [rank],
        [
            _line(roles.USED, seen.site, seen.symbol),
            _line(roles.MADE, seen.posted.site, seen.posted.call),
        ],
        "Call MPI_Type_commit on it first. Committing the types that it is made of is not enough.",
        count=seen.times,
    )


def _has_failed(seen: ResetHandle, rank: Rank) -> bool:
    """Some calls allow a null handle, and a program may try one to see the error."""
    errors = [*rank.all_observed(FatalError), *rank.all_observed(UncaughtException)]
    sites = [*(error.site for error in errors), *([rank.crash.site] if rank.crash else [])]
    return any(site.place == seen.site.place for site in sites)


def _reset(seen: ResetHandle, rank: int) -> Finding:
    kind, found = handle_kind(seen.handle), _freed(seen, rank)
    used, freed, *made = found.locations
    freed = freed._replace(detail="the latest of its kind, whose variable is still null")
    return replace(
        found,
        message=f"{seen.symbol} was given a null {kind.noun}, as a free leaves it",
        locations=[used, freed, *made],
        advice=f"{kind.freeing_call} sets its variable to null. Free it after its last use, once.",
    )


@detector(Stage.MISUSE)
def invalid_handles(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        for seen in rank.all_observed(FreedHandle, Uncommitted):
            yield (
                _uncommitted(seen, rank.rank)
                if isinstance(seen, Uncommitted)
                else _freed(seen, rank.rank)
            )
        failed = (seen for seen in rank.all_observed(ResetHandle) if _has_failed(seen, rank))
        yield from (_reset(seen, rank.rank) for seen in failed)
