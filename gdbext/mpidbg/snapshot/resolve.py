"""The step between reading a job and analysing it: all that comes from its binaries and sources."""

from __future__ import annotations

from dataclasses import replace

from ..model import BlindSpot, Job
from ..model.observations import LocalBuffer, Observation, select
from ..read.symbols import Symbols
from ..read.symbols.source import lines_around
from .line_variables import add_line_variables


def _add_local_variables(job: Job, symbols: Symbols) -> None:
    """Of the frames that hold buffers."""
    buffers = (seen for rank in job.ranks for seen in rank.all_observed(LocalBuffer))
    found = symbols.variables((seen.site, seen.frame_depth) for seen in buffers)

    def with_variables(seen: Observation) -> Observation:
        for local in select([seen], LocalBuffer):
            return replace(local, variables=found.get((local.site, local.frame_depth), ()))
        return seen

    for rank in job.ranks:
        rank.observations = list(map(with_variables, rank.observations))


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
    _add_local_variables(job, symbols)
    add_line_variables(job, symbols)
    _add_crash_sources(job)
    job.line_problems = symbols.line_problems
    ranks = [rank.rank for rank in job.ranks]
    for failure in symbols.failures if ranks else ():
        job.blind_spots.append(BlindSpot(("lines", "buffers"), failure, ranks))
