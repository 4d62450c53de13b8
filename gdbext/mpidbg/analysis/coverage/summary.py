"""Says which checks saw all of the job, and where and why the others went blind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...model import BlindSpot, Coverage, Rank
from ...model.coverage import CHECKS, Check
from ...rankset import name_ranks
from ..facts import Facts
from .gaps import gap_spots
from .limits import absence_spots, motion_spots

_AT_EVERY_LEVEL: tuple[Check, ...] = "deadlocks", "crashes", "lines"


def _is_on(check: Check, level: str) -> bool:
    if check == "watch":
        return level == "watch"
    return check in _AT_EVERY_LEVEL or level != "record"


def _that_matter(ranks: Sequence[Rank], spots: Iterable[BlindSpot]) -> Iterator[BlindSpot]:
    """Leaves out the checks that are off at the job's level anyway."""
    levels = {rank.level for rank in ranks} or {"check"}
    for spot in spots:
        wanted = levels if spot.ranks else {*levels, "check"}  # a job without the shim has no level
        if checks := [c for c in spot.checks if any(_is_on(c, level) for level in wanted)]:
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
    levels, entries = {rank.level for rank in ranks}, []
    for check in CHECKS:
        own = [Coverage(check, s.state, s.ranks, s.reason) for s in spots if check in s.checks]
        if own:
            entries += own
        elif on := {level for level in levels if _is_on(check, level)}:
            entries.append(Coverage(check, "ran", [r.rank for r in ranks if r.level in on]))
        elif ranks:
            reason = f"it is not part of level {ranks[0].level}"
            entries.append(Coverage(check, "off", [rank.rank for rank in ranks], reason))
    return entries


def blind_spot_notes(ranks: Sequence[Rank], spots: Iterable[BlindSpot]) -> Iterator[str]:
    """One line for each cause."""
    for checks, reason, where, state in _that_matter(ranks, spots):
        how = "not checked" if state == "blind" else "only partly checked"
        on = f" on {name_ranks(where)}" if where else ""
        which = "" if {*CHECKS} - {*checks} <= {"watch", "crashes"} else f" ({', '.join(checks)})"
        yield f"{how}{on}{which}: {reason}"
