"""Findings for what the shim saw of buffers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...model import BlindSpot, Finding, Observation, Rank, kinds, observations, variants
from ..causes import Cause, Outcome
from ..detectors import Stage, detector
from ..epochs.flushes import name_wrong_flush
from ..facts import Facts
from . import in_flight, overruns
from .libraries import excuse_library
from .numpy_arrays import array_findings
from .variables import OversizedLocal, local_overrun, mismatch, one_for_each_call, unknown_types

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
    observations.WildDatatype: overruns.wild,
    observations.NullBuffer: overruns.null,
    OversizedLocal: overruns.oversized_local,
}


def buffer_finding(seen: Observation, rank: int) -> Finding:
    (seen,) = observations.select([seen], *_WORDINGS)
    finding = replace(_WORDINGS[type(seen)](seen, rank), count=seen.times)
    return name_wrong_flush(excuse_library(finding), seen)


def _worded(seen: Observation, rank: Rank) -> Finding:
    if isinstance(seen, observations.Oversized):
        return replace(overruns.oversized(seen, rank), count=seen.times)
    return buffer_finding(seen, rank.rank)


def _line_of(seen: Observation) -> Hashable:
    return seen.site.place, seen.role


def _findings_of(rank: Rank) -> Iterator[Finding]:
    """An overrun that the variable's type explains is one finding with that."""
    given = rank.all_observed(observations.GivenBuffer)
    worded = rank.all_observed(observations.Oversized, *_WORDINGS)
    told = [seen for seen in worded if not isinstance(seen, observations.Changed)]
    overrun = {_line_of(seen) for seen in told if isinstance(seen, observations.OutOfBounds)}
    told += (seen for seen in map(local_overrun, given) if seen and _line_of(seen) not in overrun)
    viewed = [
        (one, one.variables.first) for one in given if one.variables and not overruns.is_window(one)
    ]
    mismatches = [
        (one, found) for one, views in viewed if (found := mismatch(one, views, rank.rank))
    ]
    causes = {_line_of(one): found for one, found in mismatches if found.severity == "error"}
    for seen in told:
        finding = _worded(seen, rank)
        cause = causes.get(_line_of(seen))
        if not cause or not isinstance(seen, observations.OutOfBounds):
            yield finding
        elif not seen.symbol:  # the heap is damaged, which matters more
            mismatches = [pair for pair in mismatches if pair[1] is not cause]
            yield replace(finding, severity="error", advice=f"Its cause: {cause.message}.")
    yield from one_for_each_call(found for _, found in mismatches)


def buffer_findings(ranks: Sequence[Rank]) -> Iterator[Finding]:
    """All but those of checksums."""
    yield from (one for rank in ranks if rank.observations for one in _findings_of(rank))
    yield from array_findings(ranks)


def _leads_with_its_line(cause: Finding, effect: Finding) -> bool:
    return cause.places[:1] == effect.places[:1]


_WRONG_COUNTS = Cause(
    [variants.PAIRS], of=[kinds.BUFFER_OVERRUN], when=_leads_with_its_line, outcome=Outcome.LINK
)


_WRONG_ARGUMENT = Cause([kinds.INVALID_ARGUMENT], of=[kinds.BUFFER_OVERRUN, kinds.BUFFER_OVERLAP])


@detector(Stage.MISUSE, _WRONG_ARGUMENT, _WRONG_COUNTS)
def misused_buffers(facts: Facts) -> Iterator[Finding | BlindSpot]:
    yield from buffer_findings(facts.ranks)
    yield from unknown_types(facts.ranks)


def _was_caught_writing(cause: Finding, checksum: Finding) -> bool:
    posted = checksum.locations[0].site.place
    return cause.kind == kinds.BUFFER_WRITE and cause.locations[1].site.place == posted


@detector(Stage.MISUSE, Cause([variants.INSTRUCTION], when=_was_caught_writing))
def changed_buffers(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        for seen in rank.all_observed(observations.Changed):
            yield buffer_finding(seen, rank.rank)
