"""Commands that show Open MPI's own structures."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable

import gdb

from ...model import Job
from ...read.ompi import list_classes, read_object
from ...render.internals import class_lines, fifo_lines, object_lines, queue_lines
from ...snapshot.gdb_interface import target_of
from .. import session
from ..arguments import Parser
from ..base import Command, View
from ..console import show
from ..inferiors import keeping_selection, select_target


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
        process = job.one_rank(arguments.rank)
        with keeping_selection():
            if process is not job.selected():
                select_target(target_of(process))
            address = int(gdb.parse_and_eval(arguments.expression))
        show(object_lines(read_object(process.space(), address)))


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
        process = session.required().one_rank(arguments.rank)
        show(class_lines(list_classes(process.space()), arguments.text))
