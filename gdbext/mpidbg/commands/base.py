"""What every `mpi` command shares: parsing, help, completion and how errors read."""

from __future__ import annotations

import inspect
import re
from argparse import Namespace
from collections.abc import Iterable

import gdb

from ..analysis.coverage.gaps import gap_spots
from ..analysis.coverage.limits import line_notes
from ..analysis.coverage.summary import blind_spot_notes
from ..analysis.coverage.unchecked import FROM_OPEN_MPI
from ..garbage import without_collection
from ..model import Job
from ..render.findings import note_lines
from ..render.terminal import printable
from ..snapshot.reading import shown_sites
from . import editor, session
from .arguments import Parser
from .console import as_gdb_errors, show
from .ranks import remote_rank


class Prefix(gdb.Command):
    """Debug every rank of an MPI job.

    Start the job with `mpidbg run -- mpirun ...`, then use `mpi attach`.
    Most commands take -r RANKS, written like 0-3,7.
    `print` shows what an MPI_Request, MPI_Comm, MPI_Datatype or MPI_Status means."""

    def __init__(self) -> None:
        self.__doc__ = inspect.cleandoc(self.__doc__ or "")
        super().__init__("mpi", gdb.COMMAND_RUNNING, gdb.COMPLETE_COMMAND, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(printable(f'Undefined mpi command: "{argument}".  Try "help mpi".'))
        gdb.execute("help mpi")


class Command(gdb.Command):
    """The command `mpi NAME`. Its help is made from the subclass's docstring and arguments."""

    name: str
    completer = gdb.COMPLETE_NONE  # for the positional argument
    covers_job = False  # even in a tmux pane, as it needs no gdb on the other ranks
    is_ours = True  # so that an unexpected exception is a bug in mpidbg

    def __init__(self) -> None:
        self.parser = Parser(f"mpi {self.name}")
        self.add_arguments(self.parser)
        self.__doc__ = self.parser.gdb_help(inspect.cleandoc(self.__doc__ or ""))
        super().__init__(self.parser.prog, gdb.COMMAND_RUNNING)

    def add_arguments(self, parser: Parser) -> None:
        """Declares any options, and at most one positional argument."""

    def run(self, arguments: Namespace) -> None:
        raise NotImplementedError

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        with as_gdb_errors(self.is_ours), editor.as_one_step():
            arguments, job = self.parser.parse_text(argument), session.current()
            if job and job.only is not None and not self.covers_job:
                show([f"This covers only rank {job.only}; `mpidbg attach` covers all ranks."])
            with remote_rank.kept_selected(may_change=not self.covers_job):
                self.run(arguments)

    def complete_positional(self, text: str) -> int | list[str]:
        return self.completer

    def complete(self, text: str, word: str | None) -> int | list[str]:
        _, rest = self.parser.split(text)
        typed = re.split(r"\s", text)[-1]
        may_be_option = not self.parser.options_first or rest in ("", typed)
        flags = [flag for option in self.parser.options for flag in option.option_strings]
        flags = [flag for flag in flags if flag.startswith(typed)]
        if may_be_option and typed.startswith("-") and flags:
            # gdb replaces only the last word, and a minus sign starts a new one.
            return [flag[typed.rindex("-") + 1 :] for flag in flags]
        return self.complete_positional(rest)


class View(Command):
    """A command that reads the job and prints lines about the ranks of its option -r."""

    covers_job = True
    needs_stacks = False
    needs_open_mpi = False  # its own structures, in `job.internals`

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()

    def lines(self, job: Job, arguments: Namespace) -> Iterable[str]:
        raise NotImplementedError

    @without_collection()
    def run(self, arguments: Namespace) -> None:
        attached = session.required()
        chosen = set(attached.ranks_of_job(arguments.ranks))
        job = attached.read(self.needs_stacks, self.needs_open_mpi, counters=False)
        job.ranks = [rank for rank in job.ranks if rank.rank in chosen]
        show(self.lines(job, arguments))
        missing_lines = line_notes(shown_sites(job.ranks), job.line_problems)
        spots = [*job.blind_spots, *gap_spots(job.ranks)]
        if self.needs_open_mpi:  # the shim would add nothing to this view
            spots = [spot for spot in spots if spot != FROM_OPEN_MPI]
        blind = blind_spot_notes(job.ranks, spots)
        show(note_lines([*job.notes, *blind, *missing_lines]))
