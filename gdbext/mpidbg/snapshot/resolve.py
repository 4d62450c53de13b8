"""The step between reading a job and analysing it: all that comes from its binaries and sources."""

from __future__ import annotations

from dataclasses import replace

from ..model import BlindSpot, Job
from ..model.arguments import FortranCall, GivenOutput
from ..model.observations import GivenBuffer, select
from ..read.symbols import Symbols
from ..read.symbols.source import lines_around
from .line_variables import add_line_variables


def _add_variables(job: Job, symbols: Symbols) -> None:
    """Those that hold buffers or lead to them, in place of the raw words that found them."""
    places = [
        (rank, position, given)
        for rank in job.ranks
        for position, seen in enumerate(rank.observations)
        for given in select([seen], GivenBuffer, GivenOutput)
        if given.variables is None
    ]
    found = symbols.views([given for _, _, given in places])
    for (rank, position, given), views in zip(places, found):
        rank.observations[position] = replace(given, frames=b"", pointers=b"", variables=views)


def _add_ierrors(job: Job, symbols: Symbols) -> None:
    """Whether each Fortran line passes one."""
    places = [
        (rank, position, call)
        for rank in job.ranks
        for position, seen in enumerate(rank.observations)
        for call in select([seen], FortranCall)
    ]
    found = symbols.passes_arguments([(call.site, call.position) for _, _, call in places])
    for (rank, position, call), is_passed in zip(places, found):
        rank.observations[position] = replace(call, is_passed=is_passed)


def _add_crash_sources(job: Job) -> None:
    for crash in (rank.crash for rank in job.ranks if rank.crash):
        where = crash.site.where
        if where and not where.module and where.line:
            crash.locals, crash.python_locals = crash.python_locals or crash.locals, {}
        if where and where.text and where.file and where.line:
            crash.source = lines_around(where.file, where.line)


def resolve(job: Job, symbols: Symbols) -> None:
    """On the ranks' own node, with the `symbols` that it was read with.

    Afterwards nothing in the job needs a file or a process. Only new addresses take time.
    """
    symbols.resolve()
    _add_variables(job, symbols)
    _add_ierrors(job, symbols)
    add_line_variables(job, symbols)
    _add_crash_sources(job)
    job.line_problems = symbols.line_problems
    ranks = [rank.rank for rank in job.ranks]
    for failure in symbols.failures if ranks else ():
        job.blind_spots.append(BlindSpot(("lines", "buffers", "variables"), failure, ranks))
