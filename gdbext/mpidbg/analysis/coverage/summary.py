"""Says which checks saw all of the job, and where and why the others went blind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...model import BlindSpot, Coverage, Rank
from ...model.coverage import CHECKS, OPTIONAL_CHECKS, SELDOM_WHOLE, Check
from ...rankset import name_ranks
from ..facts import Facts
from .gaps import gap_spots
from .limits import absence_spots, motion_spots

_AT_EVERY_LEVEL: tuple[Check, ...] = "deadlocks", "crashes", "lines"
# By a spot that hides all else.
_IMPLIED = {"races", "handles", "arguments", "watch", "crashes", *OPTIONAL_CHECKS, *SELDOM_WHOLE}


def _is_in_level(check: Check, level: str) -> bool:
    if check == "watch":
        return level == "watch"
    return check in _AT_EVERY_LEVEL or (level != "record" and check not in OPTIONAL_CHECKS)


def _checks_on(level: str, seeks: frozenset[str]) -> set[Check]:
    return {check for check in CHECKS if check in seeks or _is_in_level(check, level)}


def _settings(ranks: Sequence[Rank]) -> set[tuple[str, frozenset[str]]]:
    return {(rank.level, rank.trapping.seeks) for rank in ranks}


def _that_matter(ranks: Sequence[Rank], spots: Iterable[BlindSpot]) -> Iterator[BlindSpot]:
    """Leaves out the checks that are off in this job anyway."""
    usual = _checks_on("check", frozenset())
    on = {check for setting in _settings(ranks) for check in _checks_on(*setting)} or usual
    for spot in spots:
        wanted = on if spot.ranks else on | usual  # a job without the shim has no level
        if checks := [check for check in spot.checks if check in wanted]:
            yield spot._replace(checks=checks)


def all_blind_spots(facts: Facts, of_detectors: Iterable[BlindSpot]) -> list[BlindSpot]:
    """The general ones come first, and those of single checks last."""
    return [
        *facts.job.blind_spots,
        *gap_spots(facts.ranks),
        *absence_spots(facts.ranks),
        *facts.uncertain.blind_spots(),
        *facts.traffic.blind_spots,
        *of_detectors,
        *facts.collectives.blind_spots,
        *motion_spots(facts.job),
    ]


def coverage_of(ranks: Sequence[Rank], spots: Iterable[BlindSpot]) -> list[Coverage]:
    """For each check: its blind spots, or else one entry that says whether it was on."""
    spots = list(_that_matter(ranks, spots))
    settings, entries = _settings(ranks), []
    for check in CHECKS:
        own = [Coverage(check, s.state, s.ranks, s.reason) for s in spots if check in s.checks]
        if own:
            entries += own
        elif on := {setting for setting in settings if check in _checks_on(*setting)}:
            where = [rank.rank for rank in ranks if (rank.level, rank.trapping.seeks) in on]
            entries.append(Coverage(check, "ran", where))
        elif ranks:
            reason = f"it is not part of level {ranks[0].level}"
            if check in OPTIONAL_CHECKS:
                reason = f"it needs --{check}"
            entries.append(Coverage(check, "off", [rank.rank for rank in ranks], reason))
    return entries


def blind_spot_notes(ranks: Sequence[Rank], spots: Iterable[BlindSpot]) -> Iterator[str]:
    """One line for each cause."""
    for all_checks, reason, where, state in _that_matter(ranks, spots):
        if not (checks := [check for check in all_checks if check not in SELDOM_WHOLE]):
            continue
        how = "not checked" if state == "blind" else "only partly checked"
        on = f" on {name_ranks(where)}" if where else ""
        which = "" if {*CHECKS} - {*checks} <= _IMPLIED else f" ({', '.join(checks)})"
        yield f"{how}{on}{which}: {reason}"
