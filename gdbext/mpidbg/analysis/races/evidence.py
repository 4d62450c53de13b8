"""Which of the judge's races can be trusted, and what it did not see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import BlindSpot, Finding
from ...model.races import Race
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts


def _has_all_order(facts: Facts) -> bool:
    """A call that the shim has not seen may have ordered anything."""
    return facts.has_all_calls and all(rank.phase != "unrecorded" for rank in facts.ranks)


def proven_races(facts: Facts) -> Sequence[Race]:
    return facts.job.races.found if _has_all_order(facts) else ()


@detector(Stage.MISMATCH)
def unseen_races(facts: Facts) -> Iterator[Finding | BlindSpot]:
    races, logs = facts.job.races, {r.rank: r.log for r in facts.ranks if any(r.log)}
    if logs and (races.problem or not _has_all_order(facts)):
        reason = races.problem or "some calls were not seen, and may have ordered the ranks"
        yield BlindSpot(["races"], reason, list(logs), "blind")
        return
    if logs and any(facts.uncertain.blind_spots()):
        reason = "messages or collectives that could not be counted may have ordered the ranks"
        yield BlindSpot(["races"], reason, list(logs))
    if races.lost:
        reason = f"{races.lost:,} logged calls went by faster than they could be read and judged"
        yield BlindSpot(["races"], reason, list(logs))
    if races.unjudged:
        reason = f"{races.unjudged:,} accesses were past the limit of those that can be compared"
        yield BlindSpot(["races"], reason, list(logs))
    if skipped := {rank: log.skipped for rank, log in logs.items() if log.skipped}:
        reason = (
            f"{sum(skipped.values()):,} accesses or windows were left out, for an intricate"
            " datatype, a group that reaches another job, or a callback that synchronises"
        )
        yield BlindSpot(["races"], reason, list(skipped))
    if unwatched := {rank: log.unwatched for rank, log in logs.items() if log.unwatched}:
        parts = counted(sum(unwatched.values()), "part")
        reason = f"in {parts} of windows, the owner's loads and stores were not all seen"
        yield BlindSpot(["watch"], reason, list(unwatched))
