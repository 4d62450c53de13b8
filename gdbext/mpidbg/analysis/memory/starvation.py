"""MPI calls that find no memory, and go on asking for ever instead of failing."""

from __future__ import annotations

from ...model import Job, Rank, kinds
from ...model.memory import Refusal
from ..messages.channels import Channels, unfinished_sends
from .backlog import flood_of
from .evidence import open_refusal

_SECONDS, _TIMES = 2, 100
_LITTLE_ROOM = 16 << 20  # UCX asks for 4 MiB at a time


def _is_waiting(rank: Rank) -> bool:
    return rank.alive and not (rank.crash or rank.aborted)


def refusal_in_call(rank: Rank) -> Refusal | None:
    """An allocation that has failed in the MPI call that it is still in."""
    refusal = open_refusal(rank)
    if not (refusal and refusal.by_mpi and _is_waiting(rank)):
        return None
    calls = (thread.call for thread in rank.threads if thread.tid == refusal.tid)
    return refusal if any(call and call.number == refusal.calls for call in calls) else None


def retries(rank: Rank) -> Refusal | None:
    """The allocation that its MPI call has tried again and again, as Open MPI's do."""
    refusal = refusal_in_call(rank)
    return refusal if refusal and refusal.seconds >= _SECONDS and refusal.times >= _TIMES else None


def is_full_of_messages(rank: Rank, channels: Channels) -> bool:
    room = rank.memory.room
    return room is not None and room < _LITTLE_ROOM and bool(flood_of(rank, channels))


def stands_still(job: Job) -> bool:
    """Inside MPI. A rank that is anywhere else may yet receive what fills another's memory."""
    living = (rank for rank in job.ranks if rank.alive)
    return all(rank.quiet and rank.lead_thread and rank.lead_thread.call for rank in living)


def is_jammed(rank: Rank, job: Job, channels: Channels) -> bool:
    """It can take no more messages, and a send waits for it.

    UCX keeps messages in shared memory, so no malloc() fails to tell of this.
    """
    if not (rank.quiet >= _SECONDS and _is_waiting(rank) and is_full_of_messages(rank, channels)):
        return False
    living = (other for other in job.ranks if other.alive)
    return any(route.target == rank.rank for one in living for route, _ in unfinished_sends(one))


def starves_for_good(job: Job) -> bool:
    """A rank has such a finding at a limit of its own, and no thread that could free something."""
    findings = (f for f in (*job.findings, *job.suppressed) if f.kind == kinds.OUT_OF_MEMORY)
    starving = {number for found in findings for number in found.ranks}

    def has_limit(rank: Rank) -> bool:
        refusal = rank.memory.refusal
        return rank.memory.room is not None or bool(refusal and refusal.data_limit)

    return any(r.rank in starving and has_limit(r) and not r.free_threads for r in job.ranks)
