"""Commands that run or step a set of ranks."""

from __future__ import annotations

from argparse import Namespace

import gdb

from .. import session
from ..arguments import Parser, positive_number, whole_number
from ..base import Command
from ..control.breakpoints import in_current_file
from ..control.run_control import BLOCKED_SECONDS, BLOCKED_SECONDS_FOR_ALL, run_ranks


class _Resume(Command):
    def add_arguments(self, parser: Parser) -> None:
        parser.set_defaults(times=1, location="")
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
        ranks, location = job.rank_numbers(arguments.ranks), in_current_file(arguments.location)
        run_ranks(job, ranks, self.name, arguments.timeout, arguments.times, location)


class _Repeated(_Resume):
    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "times",
            nargs="?",
            type=positive_number,
            metavar="N",
            help="With N, each rank does so N times, unless something stops it earlier.",
        )


class Continue(_Resume):
    """Run the ranks until each has stopped, has ended or is blocked in MPI.

    Ctrl-C stops them all. A blocked rank goes on when it is next resumed."""

    name = "continue"


class Next(_Repeated):
    """Run each rank to the next line of your own code."""

    name = "next"


class Step(_Repeated):
    """Run each rank to the next line of your own code, stepping into functions."""

    name = "step"


class Finish(_Resume):
    """Run each rank until the innermost function of your own code returns."""

    name = "finish"


class Until(_Resume):
    """Run each rank to a location, or out of a loop.

    If the location is in a rank's current function, the rank also stops when that
    function returns, and does not stop in recursive calls of it."""

    name = "until"
    completer = gdb.COMPLETE_LOCATION

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "location",
            nargs="?",
            metavar="LOCATION",
            help="Without a location, it is like `mpi next`, but goes on to a later line.",
        )
