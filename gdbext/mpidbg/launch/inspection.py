"""`mpidbg inspect` and `mpidbg ps`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence

from ..model import Job
from ..read import procfs
from ..read.discovery import LiveJob, live_jobs
from ..read.report import load_report
from ..render.overview import overview_lines
from ..render.terminal import columns, shorten
from . import statuses
from .output import Reports, show
from .scripts import run_scripts
from .targets import find_target, fleet_of, report_among


def _present(jobs: Sequence[Job], reports: Reports, scripts: Sequence[str]) -> int:
    reports.write(jobs)
    show(
        (line for n, job in enumerate(jobs) for line in [""] * bool(n) + [*overview_lines(job)]),
        sys.stdout,
    )
    for job in jobs:
        run_scripts(scripts, job)
    return statuses.of_jobs(jobs)


def inspect(words: Sequence[str], reports: Reports, stacks: bool, scripts: Sequence[str]) -> int:
    reports.check()
    if path := report_among(words):
        return _present(load_report(path), reports, scripts)
    live = find_target(words)
    fleet = fleet_of(live)
    try:
        job = fleet.inspect(live.name, "all" if stacks else "none", hold=bool(scripts))
        return _present([job], reports, scripts)
    finally:
        fleet.ask("let_go")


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
