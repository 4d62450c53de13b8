"""Commands that attach to the ranks, select one, or run a gdb command on each."""

from __future__ import annotations

import glob
from argparse import Namespace
from collections.abc import Sequence

import gdb

from ...analysis.differences import differences
from ...errors import MpidbgError
from ...model.answers import Answer, Part
from ...render.listings import activity
from ...render.motion import answer_lines, difference_line
from ...snapshot.gdb_interface import Gdb, target_of
from .. import session
from ..arguments import Parser
from ..attaching import attach
from ..base import Command
from ..console import show
from ..inferiors import select_target


class Attach(Command):
    """Attach to every rank of an MPI job, or open their core files.

    The ranks stop. `continue` runs them all, and quitting gdb leaves them running."""

    name = "attach"
    completer = gdb.COMPLETE_FILENAME

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            "words",
            nargs="?",
            type=gdb.string_to_argv,
            default=[],
            metavar="PID | CORES...",
            help="PID is a launcher, an `mpidbg run`, any rank or a Slurm job. Leave it out if you"
            " have only one job. CORES are files, patterns such as `core.*`, or the folder that"
            " `mpidbg run --cores` wrote.",
        )

    def run(self, arguments: Namespace) -> None:
        attach([path for word in arguments.words for path in sorted(glob.glob(word)) or [word]])


class Rank(Command):
    """Select a rank, at the innermost frame of your own code."""

    name = "rank"

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            "rank", nargs="?", metavar="N", help="Without N, it says which rank is selected."
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        process = job.one_rank(arguments.rank)
        if arguments.rank:
            try:
                select_target(target_of(process))
            except MpidbgError as error:
                raise MpidbgError(f"rank {process.rank}: {error}") from error
        rank = next(rank for rank in job.read().ranks if rank.rank == process.rank)
        show([f"rank {process.rank}, pid {process.pid}: {activity(rank)}"])
        if gdb.selected_thread().is_stopped():
            gdb.execute("frame")

    def complete_positional(self, text: str) -> list[str]:
        job = session.current()
        numbers = (str(rank.rank) for rank in job.live.ranks) if job else ()
        return [number for number in numbers if number.startswith(text.strip())]


class All(Command):
    """Run a gdb command on each rank, and merge equal answers."""

    name = "all"

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_ranks()
        parser.add_argument(
            "command",
            metavar="COMMAND",
            help="COMMAND runs in the innermost frame of your own code, so `mpi all print step`"
            " works while the ranks are inside MPI.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        alive = {process.rank for process in job.statuses() if process.alive}
        ranks = job.rank_numbers(arguments.ranks)
        answers = {rank: Answer("not attached" if rank in alive else "has ended") for rank in ranks}
        for some in job.ask(Gdb.execute, ranks, arguments.command):
            answers.update(some)
        show(answer_lines(answers))

        def ask_parts(some: Sequence[int], path: Sequence[int]) -> dict[int, list[Part]]:
            nodes = job.ask(Gdb.parts, some, path)
            return {rank: parts for node in nodes for rank, parts in node.items()}

        show(map(difference_line, differences(answers, ask_parts)))

    def complete_positional(self, text: str) -> int:
        return gdb.COMPLETE_EXPRESSION if " " in text else gdb.COMPLETE_COMMAND
