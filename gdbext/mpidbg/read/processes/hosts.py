"""Which nodes a job runs on."""

from __future__ import annotations

import os
import re
import subprocess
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
        return self.name.partition(".")[0] == os.uname().nodename.partition(".")[0]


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


def slurm_hosts(job: str) -> list[Host]:
    """Empty unless it is a running job of this user's. JOB may be an array's task, like 7_2."""
    listing = _slurm("squeue", "-h", f"--jobs={job}", "--states=running", "--format=%A %U %N")
    number, user, nodes = [*listing.split(), "", "", ""][:3]
    if user != str(os.getuid()):
        return []
    return [Host(name, number) for name in _slurm("scontrol", "show", "hostnames", nodes).split()]
