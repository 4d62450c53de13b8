"""The user's own `mpi` commands and scripts."""

from __future__ import annotations

import re
from collections.abc import Callable

import gdb

from ..errors import UsageError
from ..model import Job
from ..scripting import find_script, run_scripts
from . import session
from .base import Command, Invocation, LeadingOptions


def add_command(name: str, action: Callable[[Job, str], object]) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise UsageError(f"'{name}' cannot be the name of a command; use letters, digits and -")

    def run(_: Command, invocation: Invocation) -> None:
        attached = session.required()
        job = attached.examine()
        chosen = attached.numbers(invocation.options)
        job.ranks = [rank for rank in job.ranks if rank.rank in chosen]
        action(job, invocation.rest)

    members = {"name": name, "valued": "r", "takes_text": True, "run": run}
    type("Own", (LeadingOptions,), {**members, "__doc__": action.__doc__ or "Your own command."})()


class Script(Command):
    """Run a Python script, which gets the job as `job`.

    Usage: mpi script FILE
    Bundled: nan_in_buffers, odd_one_out, first_difference."""

    name = "script"
    takes_text = True
    completes = gdb.COMPLETE_FILENAME

    def run(self, invocation: Invocation) -> None:
        run_scripts([find_script(invocation.rest)], session.required().examine())


COMMANDS = (Script,)
