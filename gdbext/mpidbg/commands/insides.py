"""Commands that show Open MPI's own structures."""

from __future__ import annotations

from collections.abc import Iterable

import gdb

from ..errors import UsageError
from ..model import Job
from ..read.ompi import list_classes, read_object
from ..render.internals import class_lines, fifo_lines, object_lines, queue_lines
from ..snapshot.gdb_interface import target_of
from . import session
from .base import Invocation, LeadingOptions, show
from .inferiors import keeping_selection, select_target
from .views import View


class Fifos(View):
    """Show each rank's shared-memory FIFO, and every undelivered message.

    Usage: mpi fifos [-r RANKS] [-a]
    A message may be in a FIFO, a fast box, its sender's backlog, or unexpected.
    -a keeps all tags and sizes apart. This needs Open MPI with the PML ob1."""

    name = "fifos"
    flags = "a"
    inside = True

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        return fifo_lines(job.internals, "-a" in invocation.options)


class Queues(View):
    """Show posted receives and unexpected messages, by communicator.

    Usage: mpi queues [-r RANKS] [-a]
    -a keeps all tags and sizes apart. This needs Open MPI with the PML ob1."""

    name = "queues"
    flags = "a"
    inside = True

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        return queue_lines(job.internals, "-a" in invocation.options)


class Object(LeadingOptions):
    """Show an Open MPI object's class, parents and references, and if it is alive.

    Usage: mpi object [-r RANK] EXPRESSION
    EXPRESSION is a handle of C's, or an address."""

    name = "object"
    valued = "r"
    takes_text = True
    completes = gdb.COMPLETE_EXPRESSION

    def run(self, invocation: Invocation) -> None:
        if not invocation.rest:
            raise UsageError("give a handle or an address: mpi object requests[0]")
        job = session.required()
        process = job.one(invocation.options.get("-r"))
        with keeping_selection():
            if process is not job.selected():
                select_target(target_of(process))
            address = int(gdb.parse_and_eval(invocation.rest))
        show(object_lines(read_object(process.space(), address)))


class Classes(LeadingOptions):
    """List Open MPI's classes as a tree.

    Usage: mpi classes [-r RANK] [TEXT]
    With TEXT, only those whose name holds it."""

    name = "classes"
    valued = "r"
    takes_text = True

    def run(self, invocation: Invocation) -> None:
        process = session.required().one(invocation.options.get("-r"))
        show(class_lines(list_classes(process.space()), invocation.rest))


COMMANDS = Fifos, Queues, Object, Classes
