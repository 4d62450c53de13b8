"""All that `mpidbg inspect` says of a job."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Job
from ..phrases import counted
from .crashes import crash_lines, setting_lines
from .findings import verdict_lines
from .listings import rank_lines, request_lines, stack_lines


def overview_lines(job: Job) -> Iterator[str]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    has_crash = any(finding.kind == "crash" for finding in job.findings)
    sections = [
        [", ".join([counted(len(job.ranks), "rank"), *libraries]), *rank_lines(job.ranks)],
        ["Stacks, outermost frame first", *stack_lines(job.ranks)],
        ["Requests", *request_lines(job.ranks)],
        list(crash_lines(job.ranks)),
        ["Setting", *setting_lines(job.setting)] if job.setting and has_crash else [],
    ] * bool(job.ranks)
    for position, section in enumerate(filter(None, [*sections, list(verdict_lines(job))])):
        yield from [""] * bool(position) + section
