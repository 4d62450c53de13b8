"""`mpidbg inspect` and `mpidbg ps`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator

from ..model import Job
from ..phrases import counted
from ..read import procfs
from ..read.activity import observe
from ..read.discovery import LiveJob, find_job, live_jobs
from ..read.symbols import Symbols
from ..render.findings import verdict_lines
from ..render.listings import rank_lines, request_lines, stack_lines
from ..render.terminal import columns, shorten
from ..snapshot import finish_job, read_job, shown_sites
from . import statuses
from .debugger import stopped_with_stacks
from .output import Reports, show


def _overview(job: Job) -> Iterator[str]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    yield ", ".join([counted(len(job.ranks), "rank"), *libraries])
    yield from rank_lines(job.ranks)
    yield ""
    yield "Stacks, outermost frame first"
    yield from stack_lines(job.ranks)
    yield ""
    yield "Requests"
    yield from request_lines(job.ranks)
    if job.findings or job.notes:
        yield ""
        yield from verdict_lines(job)


def inspect(pid: int | None, reports: Reports, stacks: bool) -> int:
    reports.check()
    live = find_job(pid)
    symbols = Symbols()
    evidence = observe(live.ranks)
    if stacks:
        with stopped_with_stacks(live) as (raw_stacks, problems):
            job = read_job(live, symbols, raw_stacks, evidence)
        job.notes += problems
    else:
        job = read_job(live, symbols, evidence=evidence)
    job.stalled_for = 0 if evidence else None
    finish_job(job, symbols, shown_sites(job.ranks))
    reports.write([job])
    show(_overview(job), sys.stdout)
    return statuses.of_jobs([job])


def _row(job: LiveJob) -> tuple[str, ...]:
    first = job.ranks[0]
    supervised = job.folder and job.folder.is_supervised
    owner = job.folder.owner if job.folder and supervised else job.launcher or first.pid
    program = next((words for rank in job.ranks if (words := procfs.command_line(rank.pid))), [])
    recorded = any(rank.state for rank in job.ranks)
    return (
        str(owner),
        str(len(job.living)),
        "yes" if recorded else "no",
        shorten(" ".join(str(rank.pid) for rank in job.living), 32),
        shorten(shlex.join(program), 80),
    )


def list_jobs() -> int:
    rows = [_row(job) for job in live_jobs()]
    table = columns([("pid", "ranks", "shim", "rank pids", "program"), *rows])
    show(table if rows else ["You have no MPI job on this node."], sys.stdout)
    return 0
