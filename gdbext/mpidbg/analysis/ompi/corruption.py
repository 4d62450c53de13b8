"""Damage to Open MPI's own structures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...model import Finding, Location, Rank, Site, kinds, roles, variants
from ...model.calls import traits_of
from ...model.internals import Damage, Internals, describe_word
from ...model.observations import LostClass
from ...phrases import describe_damage, short_site
from ...rankset import fold
from ..causes import Cause, anywhere
from ..crashes.arguments import unknown_handle
from ..detectors import Stage, detector
from ..facts import Facts

_MOST_PER_RANK = 3
_CLASSES: dict[str | None, str] = {
    "communicator": "ompi_communicator_t",
    "datatype": "ompi_datatype_t",
}
_FIND_THE_WRITER = (
    "Something wrote over Open MPI's memory: look for an overrun or a stale pointer,"
    " with gdb's `watch -l` on that address or with AddressSanitizer."
)
_SHARED = " Every rank on the node can write to a FIFO or a fast box."


def _of_rank(rank: int, found: Internals, made: Mapping[int, Location]) -> Iterator[Finding]:
    """Groups like damage, since one overrun can hit a whole pool of objects."""
    groups = fold((i, (d.kind, d.what)) for i, d in enumerate(found.damage))
    for positions in list(groups.values())[:_MOST_PER_RANK]:
        first = min((found.damage[i] for i in positions), key=lambda d: d.address not in made)
        advice = _FIND_THE_WRITER + _SHARED if first.is_shared else _FIND_THE_WRITER
        yield Finding.of(
            kinds.CORRUPTION,
            f"{describe_damage(first)}, at {first.address:#x}",
            [rank],
            [made[first.address]] if first.address in made else [],
            advice,
            variant=variants.OPEN_MPI,
            count=len(positions),
            subject=(rank, first.address, first.what),
        )


def _torn_fifos(ranks: Mapping[int, Internals], rank: int, site: Site) -> Iterator[Finding]:
    """A writer swaps the old tail out before it follows it, so only the tear is left to see."""
    writer = ranks[rank]
    for target, found in ranks.items():
        fifo = found.fifo
        is_near = writer.node and found.node == writer.node and found.stopped and target != rank
        if fifo and is_near and fifo.torn and fifo.tail >> 32 == writer.local_rank:
            yield Finding.of(
                kinds.CORRUPTION,
                f"the tail of rank {target}'s FIFO, at {fifo.address + 8:#x}, left its segment:"
                f" rank {rank} crashed as it linked a fragment to it",
                [rank, target],
                [Location(roles.CRASHED, site)] if site.stack else [],
                _FIND_THE_WRITER + _SHARED,
                variant=variants.OPEN_MPI,
                subject=(rank, target),
            )


def corruption_findings(
    ranks: Mapping[int, Internals],
    faulted: Iterable[tuple[int, Site]] = (),
    origins: Mapping[int, Mapping[int, Location]] | None = None,
) -> list[Finding]:
    """`faulted` are the ranks that took a SIGSEGV or SIGBUS, with their stacks.

    `origins` say where objects came from, by rank and handle.
    """
    findings = [
        finding
        for rank, found in sorted(ranks.items())
        for finding in _of_rank(rank, found, (origins or {}).get(rank, {}))
    ]
    for rank, site in faulted:
        in_mpi = not site.stack or site.stack[0].owner == "mpi"
        findings += _torn_fifos(ranks, rank, site) if rank in ranks and in_mpi else ()
    return findings


def _lost_class(rank: Rank, seen: LostClass) -> Finding:
    """What the shim saw as the program handed the object to MPI."""
    origin_traits = traits_of(seen.posted.call)
    is_made = origin_traits.makes or origin_traits.kind in ("init", "other")
    role = roles.MADE if is_made else roles.POSTED
    origin = f" when {role} at {short_site(seen.posted.site)}" if seen.posted.site.stack else ""
    word = describe_word(seen.class_word)
    message = f"this was an {seen.symbol}{origin}; its class pointer is now {word}"
    locations = [Location(roles.USED, seen.site, f"the object at {seen.address:#x}")]
    if origin:
        locations.append(Location(role, seen.posted.site))
    return Finding.of(
        kinds.CORRUPTION,
        message,
        [rank.rank],
        locations,
        _FIND_THE_WRITER,
        variant=variants.OPEN_MPI,
    )


def _origins(rank: Rank) -> dict[int, Location]:
    made = {one.handle: Location(roles.MADE, one.site) for one in rank.comms if one.call}
    made.update((t.handle, Location(roles.MADE, t.site)) for t in rank.datatypes if t.constructor)
    return made | {r.handle: Location(roles.POSTED, r.site) for r in rank.requests if r.handle}


def _of_freed(rank: Rank) -> list[Damage]:
    """The damage that is none: objects that the program has freed, but still passes to MPI."""
    if not (rank.internals and rank.internals.damage):
        return []
    classes = {_CLASSES.get(unknown_handle(thread.call, rank)) for thread in rank.threads}
    live = {comm.handle for comm in rank.comms} | {one.handle for one in rank.datatypes}
    return [d for d in rank.internals.damage if d.expected in classes and d.address not in live]


@detector(Stage.DAMAGE, Cause([variants.AT_ONCE], when=anywhere))
def damaged_structures(facts: Facts) -> list[Finding]:
    job = facts.job
    lost = [(r, seen) for r in job.ranks for seen in r.all_observed(LostClass)]
    told = {(rank.rank, seen.address) for rank, seen in lost}
    told.update((rank.rank, damage.address) for rank in job.ranks for damage in _of_freed(rank))
    untold = {
        number: found._replace(
            damage=tuple(d for d in found.damage if (number, d.address) not in told)
        )
        for number, found in job.internals.items()
    }
    faults = (r for r in job.ranks if r.crash and r.crash.signal in ("SIGSEGV", "SIGBUS"))
    origins = {r.rank: _origins(r) for r in job.ranks if r.internals and r.internals.damage}
    return [
        *(_lost_class(rank, seen) for rank, seen in lost),
        *corruption_findings(untold, [(rank.rank, rank.stack) for rank in faults], origins),
    ]
