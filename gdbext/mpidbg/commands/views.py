"""Commands that show the job."""

from __future__ import annotations

from collections.abc import Iterable

import gdb

from ..analysis.coverage.gaps import gap_spots
from ..analysis.coverage.limits import line_notes
from ..analysis.coverage.summary import blind_spot_notes
from ..errors import UsageError
from ..model import Job
from ..render import listings
from ..render.findings import note_lines, verdict_lines
from ..snapshot.reading import shown_sites
from . import session
from .base import Command, Invocation, show
from .handles import named_request

_HISTORY_SHOWN = 16


class View(Command):
    valued = "r"
    with_stacks = False
    inside = False  # it shows Open MPI's own structures

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        raise NotImplementedError

    def run(self, invocation: Invocation) -> None:
        attached = session.required()
        chosen = set(attached.numbers(invocation.options))
        job = attached.read(self.with_stacks, self.inside)
        job.ranks = [rank for rank in job.ranks if rank.rank in chosen]
        show(self.lines(job, invocation))
        missing_lines = line_notes(shown_sites(job.ranks), attached.symbols.problems)
        blind = blind_spot_notes(job.ranks, [*job.blind_spots, *gap_spots(job.ranks)])
        show(note_lines([*job.notes, *blind, *missing_lines]))


class Ranks(View):
    """List the ranks, and what each is doing.
    Usage: mpi ranks [-r RANKS]"""

    name = "ranks"

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        selected = session.required().selected()
        return listings.rank_lines(job.ranks, selected.rank if selected else None)


class Requests(View):
    """List pending requests, with the lines that posted them.
    Usage: mpi requests [-r RANKS] [-a] [REQUEST]

    -a lists every request, where a line has posted many.
    REQUEST shows just that one of the current rank: its number, or a variable
    that holds its handle, such as a Fortran integer."""

    name = "requests"
    flags = "a"
    takes_text = True
    completes = gdb.COMPLETE_EXPRESSION

    def run(self, invocation: Invocation) -> None:
        if not invocation.rest:
            return super().run(invocation)
        attached = session.required()
        process, raw = named_request(attached, invocation)
        request = attached.reader(process).request(raw)
        show([listings.site_with_source(request.site), f"  {listings.describe_request(request)}"])

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        return listings.request_lines(job.ranks, "-a" in invocation.options)


class Comms(View):
    """List communicators, windows and files, with their members.
    Usage: mpi comms [-r RANKS]

    One without a name of its own gets one that is the same on all its ranks."""

    name = "comms"

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        return listings.comm_lines(job.ranks)


class History(View):
    """Show each rank's latest MPI calls, oldest first.
    Usage: mpi history [-r RANKS] [-n COUNT]

    Shows 16 calls of each thread, or COUNT; 64 are kept."""

    name = "history"
    valued = "rn"

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        count = invocation.options.get("-n", str(_HISTORY_SHOWN))
        if not count.isdecimal() or not int(count):
            raise UsageError("-n takes a number of calls, from 1")
        return listings.history_lines(job.ranks, int(count))


class Backtrace(View):
    """Show all ranks' stacks as one tree, outermost frame first.
    Usage: mpi bt [-r RANKS]

    Ranks at the same place are folded, and MPI's own frames and threads are left out."""

    name = "bt"
    with_stacks = True

    def lines(self, job: Job, invocation: Invocation) -> Iterable[str]:
        return listings.stack_lines(job.ranks)


class Report(Command):
    """Show what has been found wrong so far.
    Usage: mpi report"""

    name = "report"

    def run(self, invocation: Invocation) -> None:
        attached = session.required()
        job = attached.examine(with_stacks=False)
        show([*(["No findings."] if not job.findings else []), *verdict_lines(job)])


class Hang(Command):
    """Say who waits for whom, and whether that is a deadlock.
    Usage: mpi hang

    Names the ranks at the root of it, and a message that nearly matches."""

    name = "hang"

    def run(self, invocation: Invocation) -> None:
        job = session.required().examine(stalled_for=0)
        show([*(["No rank is waiting."] if not job.findings else []), *verdict_lines(job)])


COMMANDS = Ranks, Requests, Comms, History, Backtrace, Report, Hang
