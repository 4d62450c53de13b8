"""What Open MPI's own queues add to the account of a hang."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...model import Finding, Rank, kinds
from ...phrases import counted

_MOST_NOTES = 4


def queue_notes(ranks: Sequence[Rank], findings: Iterable[Finding]) -> list[str]:
    """For the ranks that a hang is blamed on."""
    hangs = (found for found in findings if found.kind in (kinds.DEADLOCK, kinds.STALL))
    accused = {number for found in hangs for number in found.ranks}
    notes = []
    for rank in (rank for rank in ranks if rank.rank in accused):
        if waiting := [m for m in rank.undelivered if m.has_arrived and not m.internal]:
            first = waiting[0]
            notes.append(
                f"Open MPI holds {counted(len(waiting), 'message')} for rank {rank.rank} that no"
                f" receive matches, first {counted(first.bytes, 'byte')} from rank {first.source},"
                f" tag {first.tag}, {first.comm}"
            )
    return notes[:_MOST_NOTES]
