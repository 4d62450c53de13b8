"""The command lines that run mpidbg on another node."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Sequence

from .. import environment, log
from ..paths import PACKAGE, run_module
from ..read.processes.hosts import Host, slurm_job_options

KEEP_ALIVE_SECONDS = 20
# What modules set for Python and gdb, and the user's own choices.
_FORWARDED = ["PATH", "LD_LIBRARY_PATH", *(v.name for v in environment.VARIABLES if v.is_forwarded)]


def node_seconds() -> float:
    """How long a node may stay silent."""
    return environment.NODE_TIMEOUT.seconds(environment.DEFAULT_NODE_SECONDS)


def python() -> str:
    """The one that mpidbg is installed for, which gdb's is not."""
    if "_gdb" not in sys.builtin_module_names:
        return sys.executable
    beside = len(PACKAGE.parents) > 3 and PACKAGE.parents[3] / "bin/python3"
    found = os.environ.get("MPIDBG_PYTHON") or (beside and shutil.which(beside))
    return str(found or "python3")


def module_command(module: str, *arguments: str) -> list[str]:
    """It works on any node that shares this installation."""
    given = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
    settings = [f"{name}={value}" for name, value in {**given, **log.inherited_setting()}.items()]
    settings.append(f"PYTHONPATH={PACKAGE.parent}")
    return ["env", *settings, *run_module(python(), module), *arguments]


def without_slurm_settings() -> dict[str, str]:
    """The job's own would shape our step too."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in ("SLURM_CONF", "SLURM_CONF_SERVER") or not name.startswith(("SLURM_", "SRUN_"))
    }


def srun_on(host: Host) -> list[str]:
    """One task, which takes nothing away from the job's own steps."""
    shape = "--overlap --nodes=1 --ntasks=1 --cpus-per-task=1 --mem=0 --gres=none --mpi=none"
    where = *slurm_job_options(host), f"--nodelist={host.name}"
    return ["srun", *where, *shape.split(), "--job-name=mpidbg", "--quiet", "--chdir=/"]


def with_terminal_on(host: Host, command: Sequence[str]) -> list[str]:
    if not host.slurm_job:
        return ["ssh", "-t", "-x", host.name, shlex.join(command)]
    unset = (f"--unset={name}" for name in os.environ.keys() - without_slurm_settings().keys())
    return ["env", *unset, *srun_on(host), "--pty", *command]
