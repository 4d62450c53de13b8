"""Findings for heap blocks that were overrun into their red zones."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, Overrun, Rank, kinds, roles, variants
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts

_NOTICED = {"end": "at the end", "crash": "after the crash", "free": "on freeing it"}
_CHECK_THE_SIZE = "Check the size of the allocation against what is stored in it."


def _is_mpis(overrun: Overrun) -> bool:
    inner = next((f for f in overrun.allocated.stack if f.owner != "runtime"), None)
    return bool(inner and inner.owner == "mpi")


def _whose(overrun: Overrun) -> str:
    return "one of MPI's heap blocks" if _is_mpis(overrun) else "a heap block"


def stopped_write(rank: int, overrun: Overrun) -> Finding:
    distance = counted(overrun.first, "byte") if overrun.first else "just"
    where = f"at byte {overrun.size + overrun.first} of the block, {distance} past its end"
    locations = [
        Location(roles.WRITTEN, overrun.site, where),
        Location(roles.ALLOCATED, overrun.allocated, f"a block of {counted(overrun.size, 'byte')}"),
    ]
    message = f"a write goes past the end of {_whose(overrun)}"
    return Finding.of(
        kinds.CORRUPTION, message, [rank], locations, _CHECK_THE_SIZE, variant=variants.INSTRUCTION
    )


def _damaged_red_zone(rank: Rank, overrun: Overrun) -> Finding:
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
        locations.append(Location(roles.FREED, overrun.site))
    advice = _CHECK_THE_SIZE
    if is_text or overrun.content == b"\0":
        advice += " A string needs one more byte for its end."
    if rank.phase != "unrecorded" and not _is_mpis(overrun):
        option = f"--watch-size {overrun.size}" if rank.level == "watch" else "--level watch"
        advice += f" To stop at the write, try {option}."
    message = f"something wrote past the end of {_whose(overrun)}"
    return Finding.of(
        kinds.CORRUPTION, message, [rank.rank], locations, advice, variant=variants.RED_ZONE
    )


@detector(Stage.DAMAGE)
def overrun_blocks(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        for overrun in rank.overruns:
            is_stopped = overrun.noticed == "write"
            yield (
                stopped_write(rank.rank, overrun)
                if is_stopped
                else _damaged_red_zone(rank, overrun)
            )
