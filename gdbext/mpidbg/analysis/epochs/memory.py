"""Windows over memory that is null, too small, freed or in a frame that has returned."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...model import Finding, Location, Observation, Rank, kinds, roles, variants
from ...model.contract import names_of
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts
from ..races.evidence import proven_races
from .wording import ending_at, is_call, side, step

_KEEP_IT = "Keep the memory until MPI_Win_free or MPI_Win_detach has returned."


@dataclass(frozen=True)
class BadWindow(Observation):
    """`posted` gave the memory. `current`, if any, has used the window since that went."""

    fault: int = 0


class WindowMemoryFreed(Observation):
    """No fault by itself, as the window may never be used again."""


def _use(seen: Observation) -> list[Location]:
    use = seen.current
    return [step(roles.NOTICED, use, "the window is still in use")] if use and is_call(use) else []


def _freed(seen: Observation, rank: Rank) -> Finding:
    return Finding.of(
        kinds.BUFFER_FREE,
        "a window's memory was freed before the window",
        [rank.rank],
        [Location(roles.FREED, seen.site), step(roles.EXPOSED, seen.posted), *_use(seen)],
        _KEEP_IT,
        count=seen.times,
    )


def _freed_idle(seen: Observation, rank: Rank) -> Finding:
    """Many programs do this, among them MPICH's own tests, and no operation can have noticed."""
    return replace(_freed(seen, rank), severity="error" if rank.crash else "note")


def _reaching(seen: Observation, rank: Rank, facts: Facts) -> Location | None:
    """An operation that nothing puts before the end of that memory."""
    for race in proven_races(facts):
        freed, other = sorted(race.accesses, key=lambda one: one.kind != "free")
        is_this = (freed.kind, freed.rank, freed.site.place) == ("free", rank.rank, seen.site.place)
        if is_this and other.call:
            return side(roles.CALLED, other, facts, "it may reach the freed memory")
    return None


def _returned(seen: Observation, rank: Rank) -> Finding:
    return Finding.of(
        kinds.BUFFER_SCOPE,
        "a window's memory went out of scope before the window was freed",
        [rank.rank],
        [step(roles.EXPOSED, seen.posted), *_use(seen)],
        f"It is a local variable of a function that has returned. {_KEEP_IT}",
        count=seen.times,
    )


def _given(seen: Observation, rank: Rank) -> list[Location]:
    memory = seen.posted.arguments.main
    detail = f"{counted(memory.bytes or 0, 'byte')} at {memory.address or 0:#x}"
    remarks = filter(None, [detail, ending_at(seen.site, rank)])
    return [Location(roles.EXPOSED, seen.site, "; ".join(remarks))]


def _null(seen: Observation, rank: Rank) -> Finding:
    return Finding.of(
        kinds.BUFFER_OVERRUN,
        "a window's memory is a null pointer",
        [rank.rank],
        _given(seen, rank),
        "A rank that exposes nothing has to give a size of 0.",
        variant=variants.NULL_BUFFER,
        count=seen.times,
    )


def _gone(seen: Observation, rank: Rank) -> Finding:
    return Finding.of(
        kinds.BUFFER_FREE,
        "a window is given memory that has been freed",
        [rank.rank],
        _given(seen, rank),
        "The pointer is that of a heap block which is no longer there.",
        count=seen.times,
    )


_WORDINGS = {
    "null": _null,
    "gone": _gone,
    "freed": _freed,
    "freed_idle": _freed_idle,
    "returned": _returned,
}


@detector(Stage.MISUSE)
def bad_windows(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        bad = rank.all_observed(BadWindow)
        for seen in bad:
            fault = names_of("memory_fault").get(seen.fault, "")
            if fault == "freed_idle" and (reaching := _reaching(seen, rank, facts)):
                finding = _freed(seen, rank)
                yield replace(finding, locations=[*finding.locations[:2], reaching])
            elif wording := _WORDINGS.get(fault):
                yield wording(seen, rank)
        if rank.crash and not bad:  # other ranks may have written there
            yield from (_freed(freed, rank) for freed in rank.all_observed(WindowMemoryFreed))
