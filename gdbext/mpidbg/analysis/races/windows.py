"""Two accesses to the same bytes of a window, with nothing to order them."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, kinds, roles
from ...model.races import Race, RacingAccess
from ..detectors import Stage, detector
from ..facts import Facts
from .evidence import proven_races

RMA_RACE = kinds.declare(
    "rma-race",
    "races",
    "Two accesses reach the same bytes of a window, one of them writes, and nothing orders them."
    " See [Races in windows](windows.md).",
)

_OWN = "load", "store", "origin", "result"  # of the rank whose memory it is
_AS_BUFFER = {"origin": "'s origin buffer", "result": "'s result buffer"}


def _writes(access: RacingAccess) -> bool:
    return access.kind not in ("get", "load", "origin") and access.op != "MPI_NO_OP"


def _place(race: Race, first: int, end: int) -> str:
    if race.made_by == "MPI_Win_create_dynamic":  # whose displacements are addresses
        return f"address {first:#x}" if end - first == 1 else f"addresses {first:#x}-{end - 1:#x}"
    return f"byte {first}" if end - first == 1 else f"bytes {first}-{end - 1}"


def _location(race: Race, access: RacingAccess) -> Location:
    run = access.run
    what = f"{access.call}{_AS_BUFFER.get(access.kind, '')}" if access.call else f"a {access.kind}"
    words = [f"{what} with {access.op}" if access.op else what, f"on rank {access.rank}"]
    if access.lock:
        words.append(f"under {'a shared' if access.lock == 'shared' else 'an exclusive'} lock")
    start = run.offset
    if run.blocks > 1:  # the block that races
        start += (race.shared.start - start) // run.stride * run.stride
    where = _place(race, start, start + run.length) + (", among others" if run.blocks > 1 else "")
    role = roles.WRITTEN if _writes(access) else roles.READ
    return Location(role, access.site, f"{' '.join(words)}: {where}")


def _advice(first: RacingAccess, second: RacingAccess) -> str:
    if first.kind == second.kind == "accumulate":
        return (
            "Accumulates may overlap only if they have the same predefined type, the same"
            " boundaries, and the same operation or MPI_NO_OP."
        )
    if first.rank == second.rank and {first.kind, second.kind} <= {*_OWN}:
        return "Make the other threads wait until the operation is complete."
    is_passive = any(one.lock for one in (first, second) if one.kind not in _OWN)
    if not is_passive:
        return "The accesses of one epoch take place in any order. Put them in separate epochs."
    if first.rank == second.rank:
        return (
            "Even one rank's operations take place in any order. Call MPI_Win_flush between them."
        )
    return (
        "Complete one with a flush or an unlock, and then tell the other rank, as with a barrier."
        " Or take exclusive locks."
    )


def _window_name(race: Race, facts: Facts) -> str:
    comms = (comm for rank in facts.ranks for comm in (*rank.comms, *rank.freed_comms))
    named = (comm.given_name for comm in comms if comm.identity == race.object)
    return next((f"the window {name}" for name in named if name), "a window")


def _finding(race: Race, facts: Facts) -> Finding:
    # In an order that does not depend on which the judge met first.
    first, second = sorted(
        race.accesses,
        key=lambda one: (one.kind not in _OWN, _writes(one), str(one.site.place), one.rank),
    )
    where = _place(race, race.shared.start, race.shared.stop)
    how = "two writes" if _writes(first) and _writes(second) else "a read and a write"
    locations = [_location(race, first), _location(race, second)]
    if race.made.where:
        locations.append(Location(roles.MADE, race.made, "the window"))
    return Finding.of(
        RMA_RACE,
        f"{how} race for {where} of {_window_name(race, facts)} on rank {race.owner}",
        [first.rank, second.rank],
        locations,
        _advice(first, second),
    )


@detector(Stage.MISMATCH)
def window_races(facts: Facts) -> Iterator[Finding]:
    findings = [
        _finding(race, facts)
        for race in proven_races(facts)
        if race.owner is not None and not race.offence
        if all(one.kind != "free" for one in race.accesses)  # which is a `buffer-free`
    ]
    yield from sorted(findings, key=lambda finding: finding.ranks)
