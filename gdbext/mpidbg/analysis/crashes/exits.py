"""Findings for ranks that left without MPI_Finalize, although nobody was seen waiting for them."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, kinds
from ...model.observations import Exit, Truncated, UncaughtException
from ...rankset import name_ranks
from ..causes import Cause, anywhere
from ..detectors import Stage, detector
from ..facts import Facts
from .departures import departure_finding


def exit_findings(facts: Facts) -> Iterator[Finding]:
    killed = [rank.rank for rank in facts.ranks if rank.died]
    for rank in facts.primary_ranks:
        if rank.crashed and not (rank.observed(UncaughtException) and rank.observed(Truncated)):
            yield departure_finding(rank, kinds.CRASH)
        elif (exited := rank.observed(Exit)) and rank.phase == "running":
            if killed and exited.status == 0:
                advice = f"The launcher then ended {name_ranks(killed)}."
                yield departure_finding(rank, kinds.EARLY_EXIT, advice)
            else:
                advice = "End with MPI_Finalize, or with MPI_Abort."
                yield departure_finding(rank, kinds.EARLY_EXIT, advice, "warning")


@detector(Stage.EXIT, Cause([*kinds.CYCLES, kinds.EARLY_EXIT], when=anywhere))
def exits(facts: Facts) -> Iterator[Finding]:
    if not (facts.has_failed or facts.job.interrupted):
        yield from exit_findings(facts)
