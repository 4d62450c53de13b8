"""Findings for what the shim saw of buffers, in the order in which it saw them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...model import Finding, Observation, Rank, kinds, observations, variants
from ..causes import Cause, Outcome
from ..detectors import Stage, detector
from ..facts import Facts
from . import in_flight, overruns
from .libraries import excuse_library
from .locals import OversizedLocal, local_overrun

_WORDINGS: dict[type[Observation], Callable[[Any, int], Finding]] = {
    observations.Freed: in_flight.freed,
    observations.Reallocated: in_flight.freed,
    observations.Unmapped: in_flight.gone,
    observations.Dangling: in_flight.gone,
    observations.OutOfScope: in_flight.out_of_scope,
    observations.Overlap: in_flight.overlap,
    observations.Aliased: in_flight.aliased,
    observations.Changed: in_flight.changed,
    observations.Written: in_flight.touched,
    observations.Read: in_flight.touched,
    observations.Accessed: in_flight.touched,
    observations.OutOfBounds: overruns.overrun,
    observations.NullBuffer: overruns.null,
    OversizedLocal: overruns.oversized_local,
}


def buffer_finding(seen: Observation, rank: int) -> Finding:
    (seen,) = observations.select([seen], *_WORDINGS)
    return excuse_library(replace(_WORDINGS[type(seen)](seen, rank), count=seen.times))


def buffer_findings(ranks: Iterable[Rank]) -> Iterator[Finding]:
    for rank in (rank for rank in ranks if rank.observations):
        told = rank.all_observed(observations.Oversized, *_WORDINGS)
        of_locals = map(local_overrun, rank.all_observed(observations.LocalBuffer))
        for seen in *told, *filter(None, of_locals):
            if isinstance(seen, observations.Oversized):
                yield replace(overruns.oversized(seen, rank), count=seen.times)
            else:
                yield buffer_finding(seen, rank.rank)


def _leads_with_its_line(cause: Finding, effect: Finding) -> bool:
    return cause.places[:1] == effect.places[:1]


_WRONG_COUNTS = Cause(
    [variants.PAIRS], of=[kinds.BUFFER_OVERRUN], when=_leads_with_its_line, outcome=Outcome.LINK
)


@detector(Stage.MISUSE, _WRONG_COUNTS)
def misused_buffers(facts: Facts) -> Iterator[Finding]:
    return buffer_findings(facts.ranks)
