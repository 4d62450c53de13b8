"""Commands that show the ranks."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable

import gdb

from ...model import Job
from ...render import listings
from .. import session
from ..arguments import Parser, positive_number
from ..base import View
from ..console import show
from ..ranks.one_rank import named_request

_HISTORY_SHOWN = 16


class Ranks(View):
    """List the ranks, and what each is doing."""

    name = "ranks"

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return listings.rank_lines(job.ranks, session.required().selected_rank())


class Requests(View):
    """List pending requests, with the lines that posted them."""

    name = "requests"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "-a",
            "--all",
            action="store_true",
            help="List every request, even where one line has posted many.",
        )
        parser.add_argument(
            "request",
            nargs="?",
            metavar="REQUEST",
            help="REQUEST shows just one request of the current rank. It is the request's number,"
            " or a variable that holds its handle, which in Fortran is an integer.",
        )

    def run(self, arguments: Namespace) -> None:
        if not arguments.request:
            return super().run(arguments)
        attached = session.required()
        request = named_request(attached, attached.chosen_rank(arguments.ranks), arguments.request)
        show([listings.site_with_source(request.site), f"  {listings.describe_request(request)}"])

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return listings.request_lines(job.ranks, arguments.all)


class Comms(View):
    """List communicators, windows and files, with their members.

    One that has no name of its own gets a name that is the same on all its ranks."""

    name = "comms"

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return listings.comm_lines(job.ranks)


class History(View):
    """Show each rank's latest MPI calls, oldest first."""

    name = "history"

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "-n",
            "--count",
            type=positive_number,
            default=_HISTORY_SHOWN,
            metavar="COUNT",
            help="Show this many calls of each thread."
            f" The default is {_HISTORY_SHOWN}, and 64 are kept.",
        )

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return listings.history_lines(job.ranks, arguments.count)


class Backtrace(View):
    """Show all ranks' stacks as one tree, without MPI's own frames and threads.

    The outermost frame comes first, and ranks at the same place are merged."""

    name = "bt"
    needs_stacks = True

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        if (only := session.required().only) is not None:
            job.notes.append(
                f"this gdb has only rank {only}, so the others have a stack only while in MPI"
            )
        return listings.stack_lines(job.ranks)
