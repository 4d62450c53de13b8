"""All that `mpidbg inspect` says of a job."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Job
from ..phrases import counted
from .crashes import crash_lines, setting_lines
from .findings import verdict_lines
from .internals import fifo_lines, queue_lines, without_collectives
from .listings import rank_lines, request_lines, stack_lines

_FEW_RANKS = 4


def overview_lines(job: Job) -> Iterator[str]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    has_crash = any(r.crash for r in job.ranks) or any(f.kind == "crash" for f in job.findings)
    is_readable = any(found.comms for found in job.internals.values())
    internals, which = job.internals, ""
    if len(internals) > _FEW_RANKS:
        internals = {rank: without_collectives(found) for rank, found in internals.items()}
        which = ", without the traffic inside collectives"
    sections = [
        [", ".join([counted(len(job.ranks), "rank"), *libraries]), *rank_lines(job.ranks)],
        ["Stacks, outermost frame first", *stack_lines(job.ranks)],
        ["Requests", *request_lines(job.ranks)],
        [f"Open MPI's FIFOs{which}", *fifo_lines(internals)] * bool(internals),
        [f"Open MPI's queues{which}", *queue_lines(internals)] * is_readable,
        list(crash_lines(job.ranks)),
        ["Setting", *setting_lines(job.setting)] if job.setting and has_crash else [],
    ] * bool(job.ranks)
    for position, section in enumerate(filter(None, [*sections, list(verdict_lines(job))])):
        yield from [""] * bool(position) + section
