"""List your jobs on this node."""

from __future__ import annotations

import argparse
import shlex
import sys

from ..cluster.targets import spread_runs
from ..model.secrets import Secrets
from ..output import show
from ..read import procfs
from ..read.processes.discovery import LiveJob, live_jobs
from ..read.processes.ssh_launches import ssh_links
from ..render.terminal import columns, shorten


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


def main(_: argparse.Namespace) -> int:
    rows = [_row(job) for job in live_jobs()]
    for folder in spread_runs().values():
        if all(row[0] != str(folder.owner) for row in rows):
            command = shlex.join(_command(folder.owner)).partition(" -- ")[2]
            rows.append((str(folder.owner), "", "yes", "on other nodes", shorten(command, 80)))
    for pid in dict.fromkeys(link.pid for link in ssh_links() if link.target):
        above = set(map(str, procfs.ancestors(pid)))
        if all(row[0] not in above for row in rows):
            command = shorten(shlex.join(_command(pid)), 80)
            rows.append((str(pid), "", "no", "on other nodes", command))
    table = columns([("pid", "ranks", "shim", "rank pids", "program"), *rows])
    show(table if rows else ["You have no MPI job on this node."], sys.stdout)
    return 0
