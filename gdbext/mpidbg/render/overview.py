"""All that `mpidbg inspect` says of a job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..model import Job, kinds
from ..model.internals import Internals
from ..phrases import counted
from .crashes import crash_lines, setting_lines
from .findings import finding_lines, verdict_lines
from .internals import fifo_lines, queue_lines, without_collectives
from .listings import rank_lines, request_lines, stack_lines
from .memory import memory_section

_FEW_RANKS = 4


def _open_mpi_sections(internals: Mapping[int, Internals]) -> Iterator[list[str]]:
    which = ""
    if len(internals) > _FEW_RANKS:
        internals = {rank: without_collectives(found) for rank, found in internals.items()}
        which = ", without the traffic inside collectives"
    yield [f"Open MPI's FIFOs{which}", *fifo_lines(internals)]
    if any(found.comms for found in internals.values()):
        yield [f"Open MPI's queues{which}", *queue_lines(internals)]


def _rank_sections(job: Job) -> Iterator[list[str]]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    yield [", ".join([counted(len(job.ranks), "rank"), *libraries]), *rank_lines(job.ranks)]
    yield ["Stacks, outermost frame first", *stack_lines(job.ranks)]
    yield ["Requests", *request_lines(job.ranks)]
    if memory := memory_section(job.ranks):
        yield ["Memory", *memory]
    if job.internals:
        yield from _open_mpi_sections(job.internals)
    yield list(crash_lines(job.ranks))
    has_crash = any(r.crash for r in job.ranks) or any(f.kind == kinds.CRASH for f in job.findings)
    if job.setting and has_crash:
        yield ["Setting", *setting_lines(job.setting)]


def overview_lines(job: Job) -> Iterator[str]:
    sections = list(_rank_sections(job)) if job.ranks else []
    for finding in job.suppressed:
        sections.append([f"Set aside by {finding.suppressed_by}", *finding_lines(finding)])
    sections.append(list(verdict_lines(job)))
    for position, section in enumerate(filter(None, sections)):
        if position:
            yield ""
        yield from section
