"""Operations that reach outside the window of their target."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, kinds, roles, variants
from ...model.races import Race, RacingAccess
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import side


def _span(access: RacingAccess, unit: int) -> range:
    run = access.run
    start = access.position * unit + run.offset
    return range(start, start + (run.blocks - 1) * run.stride + run.length)


def _advice(unit: int, size: int) -> str:
    if not size:
        return "That rank has exposed no memory. Check the target, and the size that it gave."
    counts = f", which counts in the target's unit of {unit} bytes," if unit > 1 else ","
    return f"Check the displacement{counts} the count, and the window's size, which is in bytes."


def _outside(race: Race, facts: Facts) -> tuple[str, list[Location], str]:
    access, target = race.accesses
    unit, size = target.run.length, target.run.blocks  # see MPIDBG_ACTION_OPEN
    span = _span(access, unit)
    verb = "starts before" if span.start < 0 else "runs past the end of"
    window = f"{counted(size, 'byte')}, in units of {unit}"
    return (
        f"{access.call} {verb} the window of rank {target.rank}",
        [
            side(roles.CALLED, access, facts, f"bytes {span.start} to {span.stop - 1}"),
            side(roles.EXPOSED, target, facts, window),
        ],
        _advice(unit, size),
    )


def _addresses(access: RacingAccess, facts: Facts) -> Location:
    span = _span(access, 1)
    return side(roles.CALLED, access, facts, f"addresses {span.start:#x} to {span.stop - 1:#x}")


def _unattached(race: Race, facts: Facts) -> tuple[str, list[Location], str]:
    access, target = race.accesses
    return (
        f"{access.call} reaches memory that rank {target.rank} has not attached to the window",
        [_addresses(access, facts), side(roles.MADE, target, facts)],
        "In a dynamic window, the displacement is the address that MPI_Get_address gives on the"
        " target. Check that, and the size that was attached.",
    )


def _detached(race: Race, facts: Facts) -> tuple[str, list[Location], str]:
    access, target = race.accesses
    return (
        f"{access.call} reaches memory that rank {target.rank} has detached from the window",
        [_addresses(access, facts), side(roles.DETACHED, target, facts)],
        "Detach memory only once no rank will access it, and send the address of any new piece.",
    )


_WORDINGS = {"outside": _outside, "unattached": _unattached, "detached": _detached}


@detector(Stage.MISUSE)
def window_bounds(facts: Facts) -> Iterator[Finding]:
    bypassed = {rank.rank for rank in facts.ranks if rank.bypasser}  # they may have attached more
    for race in sorted(facts.job.races.found, key=lambda race: race.accesses[0].rank):
        if race.offence == "outside" or (race.offence in _WORDINGS and race.owner not in bypassed):
            message, locations, advice = _WORDINGS[race.offence](race, facts)
            yield Finding.of(
                kinds.BUFFER_OVERRUN,
                message,
                [race.accesses[0].rank],
                locations,
                advice,
                variant=variants.OUTSIDE_WINDOW,
            )
