"""A trace as text, for `mpidbg dump`."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..phrases import short_site
from .folder import Trace
from .kernel import events_of


def trace_lines(trace: Trace, ranks: Collection[int]) -> Iterator[str]:
    """Each call has the number that `--stop-at` takes, and is followed by what came of it."""
    for _, own in trace.rank_traces():
        if own.rank not in ranks:
            continue
        yield f"rank {own.rank} of {own.size}: {own.path}"
        for event in events_of(own, lambda shape: True):
            if event.own.step == "call":
                site = short_site(trace.sites[event.own.stack])
                yield f"{event.call_number:8}  {site}  {event.text()}"
            else:
                yield f"{'':12}{event.text()}"
        yield f"  the end: {own.ending}"
