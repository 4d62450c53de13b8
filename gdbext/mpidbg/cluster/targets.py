"""From what the user names to what there is to look at: a pid, a Slurm job, a report, or cores."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..errors import UsageError
from ..read import procfs
from ..read.memory.core import is_core
from ..read.processes.cores import job_of_cores
from ..read.processes.discovery import LiveJob, find_job, launcher_size, live_jobs
from ..read.processes.hosts import announced_hosts, slurm_hosts
from ..read.processes.job_folders import JobFolder, job_folders
from ..read.processes.ssh_launches import ssh_links
from ..read.state.options import HOSTS_VARIABLE, JOB_VARIABLE
from .cluster import Cluster
from .node import Node
from .remotes import Assignment

# A pid, or a Slurm job as squeue shows it: an array's task, a heterogeneous job's part, or a step.
_NUMBER = re.compile(r"\s*\d{1,10}([_+]\d{1,10})?(\.\d{1,10})?\s*", re.ASCII)


def _starts_like_a_core(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(64)
    if head.startswith(b"\x7fELF") and len(head) == 64 and not is_core(head):
        raise UsageError(f"{path} is a program, not a core; name just the cores, which know theirs")
    return head.startswith(b"\x7fELF")


def report_among(words: Sequence[str]) -> str | None:
    """If they are one file that is no core."""
    if len(words) != 1 or _NUMBER.fullmatch(words[0]) or not os.path.isfile(words[0]):
        return None
    return None if _starts_like_a_core(words[0]) else words[0]


def _cores_among(words: Sequence[str]) -> list[str]:
    """A folder stands for the cores in it."""
    paths = []
    for word in words:
        if os.path.isdir(word):
            inside = sorted(str(p) for p in Path(word).glob("*core*") if p.is_file())
            paths += [path for path in inside if not path.endswith(".partial")]
        elif os.path.isfile(word):
            _starts_like_a_core(word)
            paths.append(word)
        else:
            raise UsageError(f"'{word}' is not a pid and not a file; `mpidbg ps` lists your jobs")
    if not paths:
        raise UsageError(f"there is no core in {words[0]}")
    return paths


def spread_runs() -> dict[str, JobFolder]:
    """The runs with ranks on other nodes that have a folder here, by their rendezvous."""
    folders = ((folder.notice("hosts"), folder) for folder in job_folders() if folder.is_supervised)
    return {
        path: folder
        for path, folder in folders
        if path and not all(host.is_this_one for host in announced_hosts(Path(path)))
    }


def _spread_run(pid: int | None) -> str | None:
    runs = spread_runs()
    if pid is not None:
        own, above = procfs.environment(pid).get(HOSTS_VARIABLE), set(procfs.ancestors(pid))
        related = (
            p
            for p, f in runs.items()
            if p == own or f.owner in above or pid in procfs.ancestors(f.owner)
        )
        return next(related, None)
    others = (
        [job for job in live_jobs() if job.folder and job.folder.notice("hosts") not in runs]
        if runs
        else []
    )
    if len(runs) + len(others) > 1:
        raise UsageError(
            f"there are {len(runs) + len(others)} jobs; name one by a pid (see `mpidbg ps`)"
        )
    return next(iter(runs), None)


def _ssh_launch(pid: int | None) -> list[str]:
    """The addresses of that which the pid is part of, or else of the user's only job."""
    links = [link for link in ssh_links() if JOB_VARIABLE not in procfs.environment(link.pid)]
    if pid is not None:
        above = set(procfs.ancestors(pid))
        links = [link for link in links if link.pid in above or pid in procfs.ancestors(link.pid)]
    if not links:
        return []
    addresses = sorted({link.address for link in links if link.pid == links[0].pid})
    starters = {link.pid for link in links if link.address in addresses}
    has_others = any(link.pid not in starters for link in links)
    if pid is None:
        jobs = live_jobs()
        if any(job.folder for job in jobs):
            return []
        has_others |= len(jobs) > len(Assignment(ssh_launch=addresses).jobs())
    if has_others:
        raise UsageError("there are several jobs; name one by a pid (see `mpidbg ps`)")
    return addresses


def _local(live: LiveJob) -> tuple[Cluster, str]:
    return Cluster(Node.of_jobs(lambda: [live])), live.name


def _over_nodes(cluster: Cluster, pid: int | None, step: str = "") -> tuple[Cluster, str]:
    """Asks the other nodes only if this one does not tell which world is meant."""
    local = cluster.local.jobs.values()
    named = [job.name for job in local if any(rank.pid == pid for rank in job.ranks)]
    worlds = named or [name for name, status in cluster.statuses().items() if not status.is_over]
    if step:
        worlds = sorted({name for some in cluster.ask(Node.worlds_of_step, step) for name in some})
    if len(worlds) == 1:
        return cluster, worlds[0]
    cluster.close()
    cause = "no MPI job is running in it"
    if worlds:
        cause = f"{len(worlds)} MPI jobs run in it; name a rank's pid on its node"
        if (job := cluster.remotes.assignment.slurm_job) and not step:
            cause += f", or a step as {job}.STEP (see `squeue --steps --jobs {job}`)"
    raise UsageError("; ".join([cause, *cluster.problems]))


def _of_slurm(name: str, pid: int | None = None) -> tuple[Cluster, str] | None:
    job, _, step = name.strip().partition(".")
    if not (hosts := slurm_hosts(job)):
        return None
    assignment = Assignment(slurm_job=hosts[0].slurm_job)
    return _over_nodes(Cluster(Node.of_jobs(assignment.jobs), assignment, lambda: hosts), pid, step)


def _with_its_slurm_nodes(live: LiveJob) -> tuple[Cluster, str]:
    """No shim has announced the other nodes of a job that runs without it."""
    for rank in [] if live.folder else live.living[:1]:
        given = procfs.environment(rank.pid)
        is_part = launcher_size(given) > len(live.ranks)
        job = given.get("SLURM_JOB_ID", "") if given.get("SLURM_JOB_NUM_NODES") != "1" else ""
        if is_part and _NUMBER.fullmatch(job) and (found := _of_slurm(job, rank.pid)):
            return found
    return _local(live)


def _of_this_node(pid: int | None) -> tuple[Cluster, str]:
    try:
        live = find_job(pid)
    except UsageError as error:
        if found := _of_slurm(str(pid)) if pid else None:
            return found
        if shutil.which("squeue") and not live_jobs():
            hint = "Nor is it a Slurm job of yours" if pid else "For a Slurm job, give its id"
            raise UsageError(f"{error}. {hint}.") from None
        raise
    return _with_its_slurm_nodes(live)


def find_cluster(words: Sequence[str], slurm: str | None = None) -> tuple[Cluster, str]:
    """With the name of the world that is meant. A number is a pid, or else a Slurm job."""
    if words and not (len(words) == 1 and _NUMBER.fullmatch(words[0])):
        return _local(job_of_cores(_cores_among(words)))
    pid = int(words[0]) if words and words[0].strip().isdecimal() else None
    if slurm or (words and pid is None):
        job = slurm or words[0]
        if found := _NUMBER.fullmatch(job) and _of_slurm(job, pid):
            return found
        raise UsageError(f"you have no running Slurm job {job}; see `squeue --me`")
    if rendezvous := _spread_run(pid):
        assignment = Assignment(rendezvous)
        hosts = partial(announced_hosts, Path(rendezvous))
        return _over_nodes(Cluster(Node.of_jobs(assignment.jobs), assignment, hosts), pid)
    if launch := _ssh_launch(pid):
        assignment = Assignment(ssh_launch=launch)
        return _over_nodes(Cluster(Node.of_jobs(assignment.jobs), assignment), pid)
    return _of_this_node(pid)
