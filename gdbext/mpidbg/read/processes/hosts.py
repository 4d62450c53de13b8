"""Which nodes a job runs on."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...errors import MpidbgError

_ENTRY = re.compile(r"(\w[\w.-]{0,254})@(\d{0,12})", re.ASCII)
_SLURM_SECONDS = 30


class Host(NamedTuple):
    name: str
    slurm_job: str = ""  # without one, it is reached by ssh

    def __str__(self) -> str:
        return f"{self.name}@{self.slurm_job}"

    @property
    def is_this_one(self) -> bool:
        names = os.uname().nodename, this_host().name
        return any(self.name.partition(".")[0] == name.partition(".")[0] for name in names)


def this_host() -> Host:
    """Slurm may know a node by another name than its own, as in most clouds."""
    job = os.environ.get("SLURM_JOB_ID", "")
    return Host((job and os.environ.get("SLURMD_NODENAME")) or os.uname().nodename, job)


def host_named(name: str) -> Host | None:
    """One to reach by ssh, unless the name could be taken for anything else."""
    return Host(name) if _ENTRY.fullmatch(f"{name}@") else None


def announced_hosts(rendezvous: Path) -> list[Host]:
    """Those on which a process of an `mpidbg run` has started."""
    try:
        matches = map(_ENTRY.fullmatch, sorted(os.listdir(rendezvous)))
        return [Host(*match.groups()) for match in matches if match]
    except OSError:
        return []


def _slurm(*command: str) -> str:
    own = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    try:
        done = subprocess.run(command, capture_output=True, env=own, timeout=_SLURM_SECONDS)
    except FileNotFoundError:
        return ""
    except subprocess.TimeoutExpired:
        raise MpidbgError(f"Slurm did not answer within {_SLURM_SECONDS} s") from None
    return os.fsdecode(done.stdout)


class _Component(NamedTuple):
    """A Slurm job, or one of the parts of a heterogeneous one."""

    job: str  # which is the first part's
    group: str  # empty unless it is a part
    nodes: str  # in Slurm's notation

    @property
    def hosts(self) -> list[Host]:
        names = _slurm("scontrol", "show", "hostnames", self.nodes).split()
        return [Host(name, self.job) for name in names]


def _components(job: str) -> list[_Component]:
    listing = _slurm("squeue", "-h", f"--jobs={job}", "--states=running", "--format=%A %i %U %N")
    rows = (line.split() for line in listing.splitlines())
    found = []
    for number, shown, _, nodes in (r for r in rows if len(r) == 4 and r[2] == str(os.getuid())):
        leader, _, group = shown.partition("+")
        found.append(_Component(leader if group else number, group, nodes))
    if found and found[0].group and found[0].job != job:
        return _components(found[0].job)
    return found if found and found[0].group else found[:1]


def slurm_hosts(job: str) -> list[Host]:
    """Empty unless it is a running job of this user's. JOB may be an array's task, like 7_2."""
    return list(dict.fromkeys(host for component in _components(job) for host in component.hosts))


@cache
def _parts_by_node(job: str) -> dict[str, _Component]:
    with contextlib.suppress(MpidbgError):
        return {host.name: part for part in _components(job) if part.group for host in part.hosts}
    return {}


def slurm_job_options(host: Host) -> list[str]:
    """For an srun on that node. It would take the first part of a heterogeneous job."""
    if part := _parts_by_node(host.slurm_job).get(host.name):
        return [f"--jobid={part.job}", f"--het-group={part.group}"]
    return [f"--jobid={host.slurm_job}"]
