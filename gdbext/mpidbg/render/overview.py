"""All that `mpidbg inspect` says of a job."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Job
from ..phrases import counted
from .crashes import crash_lines, setting_lines
from .findings import verdict_lines
from .internals import fifo_lines, queue_lines
from .listings import rank_lines, request_lines, stack_lines


def overview_lines(job: Job) -> Iterator[str]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    has_crash = any(r.crash for r in job.ranks) or any(f.kind == "crash" for f in job.findings)
    is_readable = any(found.comms for found in job.internals.values())
    sections = [
        [", ".join([counted(len(job.ranks), "rank"), *libraries]), *rank_lines(job.ranks)],
        ["Stacks, outermost frame first", *stack_lines(job.ranks)],
        ["Requests", *request_lines(job.ranks)],
        ["Open MPI's FIFOs", *fifo_lines(job.internals)] * bool(job.internals),
        ["Open MPI's queues", *queue_lines(job.internals)] * is_readable,
        list(crash_lines(job.ranks)),
        ["Setting", *setting_lines(job.setting)] if job.setting and has_crash else [],
    ] * bool(job.ranks)
    for position, section in enumerate(filter(None, [*sections, list(verdict_lines(job))])):
        yield from [""] * bool(position) + section
