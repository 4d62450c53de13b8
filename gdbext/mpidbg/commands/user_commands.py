"""The `mpi` commands that users add with `mpidbg.command`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Callable

from ..errors import UsageError
from ..model import Job
from . import session
from .arguments import Parser
from .base import Command


class UserCommand(Command):
    covers_job = True
    is_ours = False

    def __init__(self, name: str, action: Callable[[Job, str], object]) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
            raise UsageError(f"'{name}' cannot be the name of a command; use letters, digits and -")
        self.name, self._action = name, action
        self.__doc__ = action.__doc__ or "Your own command."
        super().__init__()

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_ranks()
        parser.add_argument("argument", nargs="?", default="", metavar="ARGUMENT")

    def run(self, arguments: Namespace) -> None:
        attached = session.required()
        job = attached.examine()
        chosen = attached.ranks_of_job(arguments.ranks)
        job.ranks = [rank for rank in job.ranks if rank.rank in chosen]
        self._action(job, arguments.argument)
