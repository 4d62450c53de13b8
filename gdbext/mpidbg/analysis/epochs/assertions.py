"""Assertions that another rank contradicts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...model import Finding, kinds, roles, variants
from ...model.races import Race
from ..causes import Cause, on_its_line
from ..detectors import Stage, detector
from ..facts import Facts
from ..races.evidence import proven_races
from .wording import side


class _Words(NamedTuple):
    message: str  # with the two calls
    remarks: tuple[str, str]
    advice: str


def _lone(mode: str) -> _Words:
    return _Words(
        f"only some ranks give {mode} to a fence",
        (f"with {mode}", "without it"),
        "If any rank of the window gives this assertion, all must. Otherwise they may hang.",
    )


_WORDS = {
    "lone_noprecede": _lone("MPI_MODE_NOPRECEDE"),
    "lone_nosucceed": _lone("MPI_MODE_NOSUCCEED"),
    "lone_nocheck": _Words(
        "{0} asserts MPI_MODE_NOCHECK, but its matching {1} does not",
        ("with MPI_MODE_NOCHECK", "without it"),
        "Give this assertion to both calls, or to neither.",
    ),
    "false_noput": _Words(
        "{0} asserts MPI_MODE_NOPUT, but {1} writes to its window in that epoch",
        ("with MPI_MODE_NOPUT", ""),
        "The assertion is about what other ranks do to this one after the call. Drop it here.",
    ),
    "early_start": _Words(
        "{0} asserts MPI_MODE_NOCHECK, but nothing makes its {1} come first",
        ("", ""),
        "Put a barrier or a message between the post and the start, or drop both assertions.",
    ),
    "contested_lock": _Words(
        "a lock asserts MPI_MODE_NOCHECK, but another rank may hold one that conflicts with it",
        ("", ""),
        "With this assertion MPI need not take the lock at all, so it keeps nobody out. Drop it.",
    ),
}


def _finding(race: Race, facts: Facts) -> Finding:
    message, remarks, advice = _WORDS[race.offence]
    accesses = list(race.accesses)
    if race.offence == "contested_lock":  # one that MPI does not check counts as no lock
        accesses.sort(key=lambda one: (bool(one.lock), str(one.site.place), one.rank))
        first, second = ("" if one.lock else "with MPI_MODE_NOCHECK" for one in accesses)
        remarks = first, second
    return Finding.of(
        kinds.RMA_SYNC,
        message.format(*(one.call for one in accesses)),
        [one.rank for one in accesses],
        [side(roles.CALLED, one, facts, remark) for one, remark in zip(accesses, remarks)],
        advice,
        variant=variants.ASSERTION,
        subject=race.offence,
    )


def _shares_its_assertion(cause: Finding, effect: Finding) -> bool:
    """A rank's own operation has already shown that the assertion is false."""
    return on_its_line(cause, effect) and cause.subject is None


@detector(Stage.MISMATCH, Cause([variants.ASSERTION], when=_shares_its_assertion))
def false_assertions(facts: Facts) -> Iterator[Finding]:
    for race in sorted(proven_races(facts), key=lambda race: [one.rank for one in race.accesses]):
        is_nested = race.offence == "contested_lock" and len({a.rank for a in race.accesses}) == 1
        if race.offence in _WORDS and not is_nested:
            yield _finding(race, facts)
