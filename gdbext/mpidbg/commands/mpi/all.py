"""`mpi all`, which runs a gdb command on each rank."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

import gdb

from ...analysis.differences import differences
from ...model.answers import Answer, Part
from ...render.answers import answer_lines, difference_line
from .. import session
from ..arguments import Parser, whole_number
from ..base import Command
from ..console import show
from ..lookup import each_rank


class All(Command):
    """Run a gdb command on each rank, and merge equal answers."""

    name = "all"

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_ranks()
        parser.add_argument(
            "-f",
            "--frame",
            metavar="FUNCTION",
            help="Use the innermost call of this function, or the frame with this number in `bt`.",
        )
        parser.add_argument(
            "-t",
            "--thread",
            type=whole_number,
            metavar="THREAD",
            help="Use this thread, numbered as in `mpi bt`. The main thread is 0.",
        )
        parser.add_argument(
            "command",
            metavar="COMMAND",
            help="COMMAND runs in the innermost frame of your own code, so `mpi all print step`"
            " works while the ranks are inside MPI. A variable that is not there is sought in the"
            " callers, and then in the whole program.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        alive = {process.rank for process in job.statuses() if process.alive}
        ranks = job.rank_numbers(arguments.ranks)
        answers = {rank: Answer("not attached" if rank in alive else "has ended") for rank in ranks}
        request = arguments.command, arguments.frame, arguments.thread
        answers.update(job.ask_by_rank(each_rank.execute, ranks, *request))
        show(answer_lines(answers))

        def ask_parts(some: Sequence[int], path: Sequence[int]) -> dict[int, list[Part]]:
            return job.ask_by_rank(each_rank.parts, some, path)

        show(map(difference_line, differences(answers, ask_parts)))

    def complete_positional(self, text: str) -> int:
        return gdb.COMPLETE_EXPRESSION if " " in text else gdb.COMPLETE_COMMAND
