"""`mpi memory`."""

from __future__ import annotations

from argparse import Namespace

from ...analysis.coverage.limits import line_notes
from ...analysis.memory.backlog import backlogs
from ...analysis.messages.channels import Channels
from ...cluster.node import Node
from ...render.findings import note_lines
from ...render.memory import memory_lines
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import show


class Memory(Command):
    """Show each rank's size, and the lines that allocated most of it.

    The bytes of a line are those not yet freed. They are estimated from samples."""

    name = "memory"
    covers_job = True

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()

    def run(self, arguments: Namespace) -> None:
        attached = session.required()
        numbers = attached.ranks_of_job(arguments.ranks)
        nodes = attached.cluster.ask(Node.allocations, attached.world, numbers)
        found = {number: largest for node in nodes for number, largest in node.items()}
        job = attached.read()
        chosen = [rank for rank in job.ranks if rank.rank in numbers]
        for rank in chosen:
            rank.memory = rank.memory._replace(allocations=found.get(rank.rank, ()))
        others = [rank for rank in job.ranks if rank.rank not in numbers]
        waiting = backlogs(Channels(job.ranks, job.consistent), numbers)
        show(memory_lines(chosen, others, [lines[0] for lines in waiting.values()]))
        largest = [one.site for rank in chosen for one in rank.memory.allocations[:1]]
        show(note_lines([*job.notes, *line_notes(largest, job.line_problems)]))
