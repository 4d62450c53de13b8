"""Why is my MPI job stuck, who touched this buffer, and why did it crash?"""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar, Union

from .errors import MpidbgError
from .model import Call, Crash, Finding, Frame, Job, Rank, Request, Site

__all__ = [
    "Call",
    "Crash",
    "Finding",
    "Frame",
    "Job",
    "MpidbgError",
    "Rank",
    "Request",
    "Site",
    "command",
    "open",
]

_Path = Union[str, "os.PathLike[str]"]
_Action = TypeVar("_Action", bound=Callable[[Job, str], object])


def _job_html(job: Job) -> str:
    from .render.notebook import job_html

    return job_html(job)


Job._repr_html_ = _job_html  # type: ignore[attr-defined]  # for Jupyter; the model renders nothing


def open(target: int | _Path | Sequence[_Path] | None = None) -> Job:
    """A job with its findings. A live one is not stopped.

    `target` is the pid of a launcher, an `mpidbg run` or any rank; a Slurm job; a report; a
    core, several, or their folder. Without it: in gdb the attached job, or else your only one.
    """
    from .cluster.targets import find_cluster, report_among
    from .report.load import load_report

    given = (
        []
        if target is None
        else [target]
        if isinstance(target, (int, str, os.PathLike))
        else target
    )
    words = [str(one) for one in given]
    if path := report_among(words):
        jobs = load_report(path)
        return next((job for job in jobs if job.findings), jobs[0])
    session = sys.modules.get("mpidbg.commands.session")
    attached: Job | None = session.job_named(words) if session else None
    if attached:
        return attached
    cluster, world = find_cluster(words)
    in_cores = any(job.is_in_cores for job in cluster.local.jobs.values())
    job = cluster.inspect(world, "all" if in_cores else "none", hold=True)
    weakref.finalize(cluster, cluster.local.detach)
    weakref.finalize(cluster, cluster.remotes.close)
    return job


def command(name: str) -> Callable[[_Action], _Action]:
    """Makes `function(job, argument)` the gdb command `mpi NAME`. Does nothing outside gdb."""

    def register(action: _Action) -> _Action:
        if "mpidbg.commands.startup" in sys.modules:
            from .commands.user_commands import UserCommand

            UserCommand(name, action)
        return action

    return register
