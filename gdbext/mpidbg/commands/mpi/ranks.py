"""Commands that attach to the ranks, or select one."""

from __future__ import annotations

import glob
from argparse import Namespace

import gdb

from ...render.listings import activity
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import show
from ..ranks.attaching import attach
from ..ranks.inferiors import is_users
from ..ranks.one_rank import python_place
from ..ranks.remote_rank import select_rank


class Attach(Command):
    """Attach to every rank of an MPI job, or open their core files.

    The ranks stop. `continue` runs them all, and quitting gdb leaves them running."""

    name = "attach"
    covers_job = True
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
        number = job.chosen_rank(arguments.rank)
        if arguments.rank:
            job.rank_numbers(arguments.rank)  # which a pane refuses
            select_rank(job, number)
        for rank in (rank for rank in job.read().ranks if rank.rank == number):
            where = "" if job.selected() else f" on {rank.host}"
            show([f"rank {number}, pid {rank.pid}{where}: {activity(rank)}"])
        if not gdb.selected_thread().is_stopped():
            return
        if not is_users(gdb.selected_frame()) and (place := python_place(job, number)):
            show([f"at {place}; for Python's frames and variables, use `mpi all -r {number} ...`"])
        else:
            gdb.execute("frame")

    def complete_positional(self, text: str) -> list[str]:
        job = session.current()
        numbers = map(str, job.rank_numbers()) if job else ()
        return [number for number in numbers if number.startswith(text.strip())]
