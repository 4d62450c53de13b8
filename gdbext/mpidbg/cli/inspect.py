"""`mpidbg inspect` and `mpidbg ps`."""

from __future__ import annotations

import contextlib
import shlex
import sys
from collections.abc import Sequence

from .. import exit_status
from ..cluster.targets import find_cluster, report_among, spread_runs
from ..model import Job
from ..model.secrets import Secrets
from ..output import Reports, show
from ..read import procfs
from ..read.discovery import LiveJob, live_jobs
from ..render.overview import overview_lines
from ..render.terminal import columns, shorten
from ..report.load import load_report
from ..scripting import run_scripts


def _present(jobs: Sequence[Job], reports: Reports, scripts: Sequence[str]) -> int:
    reports.write(jobs)
    show(
        (line for n, job in enumerate(jobs) for line in [""] * bool(n) + [*overview_lines(job)]),
        sys.stdout,
    )
    for job in jobs:
        run_scripts(scripts, job)
    return exit_status.of_jobs(jobs)


def inspect(
    words: Sequence[str], slurm: str | None, reports: Reports, stacks: bool, scripts: Sequence[str]
) -> int:
    reports.check()
    if path := report_among(words):
        return _present(load_report(path), reports, scripts)
    cluster, world = find_cluster(words, slurm)
    with contextlib.closing(cluster):
        inside = stacks or bool(scripts or reports.json)
        job = cluster.inspect(world, "all" if stacks else "none", bool(scripts), inside)
        return _present([job], reports, scripts)


def _command(pid: int) -> list[str]:
    return Secrets(procfs.environment(pid).items()).mask_command(procfs.command_line(pid))


def _row(job: LiveJob) -> tuple[str, ...]:
    first = job.ranks[0]
    supervised = job.folder and job.folder.is_supervised
    owner = job.folder.owner if job.folder and supervised else job.launcher or first.pid
    program = next((words for rank in job.ranks if (words := _command(rank.pid))), [])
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
    for folder in spread_runs().values():
        if all(row[0] != str(folder.owner) for row in rows):
            command = shlex.join(_command(folder.owner)).partition(" -- ")[2]
            rows.append((str(folder.owner), "", "yes", "on other nodes", shorten(command, 80)))
    table = columns([("pid", "ranks", "shim", "rank pids", "program"), *rows])
    show(table if rows else ["You have no MPI job on this node."], sys.stdout)
    return 0
