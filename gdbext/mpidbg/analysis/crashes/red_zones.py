"""Findings for heap blocks that were overrun into their red zones."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, Overrun, Rank, kinds, roles, variants
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts

_NOTICED = {"end": "at the end", "crash": "after the crash", "free": "on freeing it"}


def _overrun_finding(rank: Rank, overrun: Overrun) -> Finding:
    first, last = overrun.size + overrun.first, overrun.size + overrun.last
    span = f"byte {first} was" if first == last else f"bytes {first} to {last} were"
    text = overrun.content.rstrip(b"\0").decode("latin-1")
    is_text = len(text) > 1 and text.isascii() and text.isprintable()
    content = f'the text "{text}"' if is_text else overrun.content[:16].hex(" ")
    detail = (
        f"a block of {counted(overrun.size, 'byte')}; {span} written, with {content};"
        f" seen {_NOTICED[overrun.noticed]}"
    )
    locations = [Location(roles.ALLOCATED, overrun.allocated, detail)]
    if overrun.noticed == "free":
        locations.append(Location(roles.FREED, overrun.freed))
    inner = next((f for f in overrun.allocated.stack if f.owner != "runtime"), None)
    whose = "one of MPI's heap blocks" if inner and inner.owner == "mpi" else "a heap block"
    advice = "Check the size of the allocation against what is stored in it."
    if is_text or overrun.content == b"\0":
        advice += " A string needs one more byte for its end."
    message = f"something wrote past the end of {whose}"
    return Finding.of(
        kinds.CORRUPTION, message, [rank.rank], locations, advice, variant=variants.RED_ZONE
    )


@detector(Stage.DAMAGE)
def overrun_blocks(facts: Facts) -> Iterator[Finding]:
    return (_overrun_finding(rank, overrun) for rank in facts.ranks for overrun in rank.overruns)
