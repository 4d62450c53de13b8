"""Damage to Open MPI's own structures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...model import Finding, Job, Location, Rank, Site
from ...model.calls import traits_of
from ...model.internals import Damage, Internals, describe_word
from ...model.observations import LostClass
from ...phrases import counted, short_site
from ...rankset import fold
from ..crashes.arguments import unknown_handle
from ..folding import fold_findings

_MOST_PER_RANK = 3
_MOST_NOTES = 4
_CLASSES: dict[str | None, str] = {
    "communicator": "ompi_communicator_t",
    "datatype": "ompi_datatype_t",
}
_FIND_THE_WRITER = (
    "Something wrote over Open MPI's memory: look for an overrun or a stale pointer,"
    " with gdb's `watch -l` on that address or with AddressSanitizer."
)
_SHARED = " Every rank on the node can write to a FIFO or a fast box."


def describe_damage(damage: Damage) -> str:
    value = describe_word(damage.value)
    if damage.kind == "class":
        return f"the class pointer of {damage.what} ({damage.expected}) is now {value}"
    if damage.kind == "cycle":
        return f"{damage.what} leads back to an earlier one, in a cycle"
    where = "leaves its segment" if damage.kind == "segment" else "leads to no such object"
    return f"{damage.what} {where}: it is now {value}"


def _of_rank(rank: int, found: Internals, made: Mapping[int, Location]) -> Iterator[Finding]:
    """One overrun can damage a whole pool."""
    groups = fold((i, (d.kind, d.what)) for i, d in enumerate(found.damage))
    for positions in list(groups.values())[:_MOST_PER_RANK]:
        first = min((found.damage[i] for i in positions), key=lambda d: d.address not in made)
        advice = _FIND_THE_WRITER + _SHARED if first.is_shared else _FIND_THE_WRITER
        yield Finding(
            "corruption",
            "error",
            f"{describe_damage(first)}, at {first.address:#x}",
            [rank],
            [made[first.address]] if first.address in made else [],
            advice,
            len(positions),
        )


def _torn_fifos(ranks: Mapping[int, Internals], rank: int, site: Site) -> Iterator[Finding]:
    """A writer swaps the old tail out before it follows it, so only the tear is left to see."""
    writer = ranks[rank]
    for target, found in ranks.items():
        fifo = found.fifo
        is_near = writer.node and found.node == writer.node and found.stopped and target != rank
        if fifo and is_near and fifo.torn and fifo.tail >> 32 == writer.local_rank:
            yield Finding(
                "corruption",
                "error",
                f"the tail of rank {target}'s FIFO, at {fifo.address + 8:#x}, left its segment:"
                f" rank {rank} crashed as it linked a fragment to it",
                sorted({rank, target}),
                [Location("crashed", site)] * bool(site.stack),
                _FIND_THE_WRITER + _SHARED,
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
    role = "made" if origin_traits.makes or origin_traits.kind in ("init", "other") else "posted"
    origin = f" when {role} at {short_site(seen.posted.site)}" if seen.posted.site.stack else ""
    word = describe_word(seen.class_word)
    message = f"this was an {seen.symbol}{origin}; its class pointer is now {word}"
    locations = [Location("used", seen.site, f"the object at {seen.address:#x}")]
    locations += [Location(role, seen.posted.site)] * bool(origin)
    return Finding("corruption", "error", message, [rank.rank], locations, _FIND_THE_WRITER)


def _origins(rank: Rank) -> dict[int, Location]:
    made = {one.handle: Location("made", one.site) for one in rank.comms if one.call}
    made.update((t.handle, Location("made", t.site)) for t in rank.datatypes if t.constructor)
    return made | {r.handle: Location("posted", r.site) for r in rank.requests if r.handle}


def _of_freed(rank: Rank) -> list[Damage]:
    """The memory of a freed object is no longer Open MPI's, though the program passes it on."""
    if not (rank.internals and rank.internals.damage):
        return []
    classes = {_CLASSES.get(unknown_handle(thread.call, rank)) for thread in rank.threads}
    live = {comm.handle for comm in rank.comms} | {one.handle for one in rank.datatypes}
    return [d for d in rank.internals.damage if d.expected in classes and d.address not in live]


def damage_findings(job: Job) -> list[Finding]:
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
        *fold_findings(_lost_class(rank, seen) for rank, seen in lost),
        *corruption_findings(untold, [(rank.rank, rank.stack) for rank in faults], origins),
    ]


def queue_notes(job: Job) -> list[str]:
    """The evidence of Open MPI's own queues, for the ranks that a hang is laid to."""
    hangs = (found for found in job.findings if found.kind in ("deadlock", "stall"))
    accused = {number for found in hangs for number in found.ranks}
    notes = []
    for rank in (rank for rank in job.ranks if rank.rank in accused):
        if waiting := [m for m in rank.undelivered if m.has_arrived and not m.internal]:
            first = waiting[0]
            notes.append(
                f"Open MPI holds {counted(len(waiting), 'message')} for rank {rank.rank} that no"
                f" receive matches, first {counted(first.bytes, 'byte')} from rank {first.source},"
                f" tag {first.tag}, {first.comm}"
            )
    return notes[:_MOST_NOTES]
