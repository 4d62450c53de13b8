"""Commands that show Open MPI's own structures."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable

import gdb

from ...model import Job
from ...render.internals import fifo_lines, queue_lines
from .. import session
from ..arguments import Parser
from ..base import Command, View
from ..console import show
from ..ranks.one_rank import describe_classes, describe_object


class _MessageView(View):
    needs_open_mpi = True

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "-a", "--all", action="store_true", help="Give each tag and size a row of its own."
        )


class Fifos(_MessageView):
    """Show Open MPI's shared-memory FIFOs, and every undelivered message.

    A message may be in a FIFO, in a fast box, in its sender's backlog or among the
    unexpected messages. This needs Open MPI with the PML ob1."""

    name = "fifos"

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return fifo_lines(job.internals, arguments.all)


class Queues(_MessageView):
    """Show Open MPI's posted receives and unexpected messages, by communicator.

    This needs Open MPI with the PML ob1."""

    name = "queues"

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        return queue_lines(job.internals, arguments.all)


class Object(Command):
    """Show an Open MPI object's class, parents and references, and whether it is alive."""

    name = "object"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_rank()
        parser.add_argument(
            "expression",
            metavar="EXPRESSION",
            help="EXPRESSION is a C handle, such as `requests[0]`, or an address.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        show(describe_object(job, job.chosen_rank(arguments.rank), arguments.expression))


class Classes(Command):
    """List Open MPI's classes as a tree."""

    name = "classes"

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_rank()
        parser.add_argument(
            "text",
            nargs="?",
            default="",
            metavar="TEXT",
            help="With TEXT, it lists only the classes that have TEXT in their name.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        show(describe_classes(job, job.chosen_rank(arguments.rank), arguments.text))
