"""Damage to Open MPI's own structures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..model import Finding, Location, Site
from ..model.internals import Damage, Internals, describe_word
from ..rankset import fold

_MOST_PER_RANK = 3
_FIND_THE_WRITER = (
    "Something wrote over Open MPI's memory: look for an overrun or a stale pointer,"
    " with gdb's `watch -l` on that address or with AddressSanitizer."
)
_SHARED = " Every rank on the node can write to a FIFO."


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
        advice = _FIND_THE_WRITER + _SHARED * first.what.endswith("its FIFO")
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
