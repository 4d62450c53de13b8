"""Commands that attach to the ranks, or select one."""

from __future__ import annotations

import glob
from argparse import Namespace

import gdb

from ...errors import MpidbgError
from ...render.listings import activity
from ...snapshot.gdb_interface import target_of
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
