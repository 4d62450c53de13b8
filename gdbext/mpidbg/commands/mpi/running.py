"""Commands that run or step a set of ranks."""

from __future__ import annotations

from argparse import Namespace

from .. import session
from ..arguments import Parser, whole_number
from ..base import Command
from ..run_control import BLOCKED_SECONDS, BLOCKED_SECONDS_FOR_ALL, run_ranks


class _Resume(Command):
    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "-t",
            "--timeout",
            type=whole_number,
            metavar="SECONDS",
            help="Count a rank as blocked once it has spent this long in one MPI call. The default"
            f" is {BLOCKED_SECONDS} s. If no rank is stopped, it is at least"
            f" {BLOCKED_SECONDS_FOR_ALL} s.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        run_ranks(job, job.rank_numbers(arguments.ranks), self.name, arguments.timeout)


class Continue(_Resume):
    """Run the ranks until each has stopped, has ended or is blocked in MPI.

    Ctrl-C stops them all. A blocked rank goes on when it is next resumed."""

    name = "continue"


class Next(_Resume):
    """Run each rank to the next line of your own code."""

    name = "next"


class Step(_Resume):
    """Run each rank to the next line of your own code, stepping into functions."""

    name = "step"


class Finish(_Resume):
    """Run each rank until the innermost function of your own code returns."""

    name = "finish"
