"""`mpi restart`."""

from __future__ import annotations

from argparse import Namespace

from .. import session
from ..base import Command
from ..control import started_job, stop_points
from ..ranks import attaching


class Restart(Command):
    """End the job and start it again, with its breakpoints, watches and displays.

    It is for a job that was started with `mpidbg attach -- mpirun ...`. A variable
    stays watched if it exists at the start: a global, or a local of the main program."""

    name = "restart"

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        starter = started_job.starter_of(job)
        with stop_points.carried_over(job):
            attaching.attach([str(started_job.replace(job))])
            started_job.adopt(starter)
