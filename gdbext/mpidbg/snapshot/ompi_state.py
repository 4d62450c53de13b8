"""Adds what Open MPI's own structures hold to a job's records."""

from __future__ import annotations

from collections.abc import Mapping

from ..analysis.coverage.unchecked import FROM_OPEN_MPI, unchecked_for
from ..analysis.ompi.unrecorded import fill_unrecorded
from ..model import Job
from ..model.internals import Internals, Stillness
from ..read import procfs
from ..read.ompi import join_internals, read_internals
from ..read.processes.discovery import LiveJob
from ..read.processes.secrets import withhold_secrets

_MOST_REQUESTS = 200_000


def add_internals(job: Job, live: LiveJob, stillness: Mapping[int, Stillness]) -> None:
    """On the ranks' own node. `stillness` is by pid."""
    for rank, process in zip(job.ranks, live.ranks):
        if len(rank.requests) > _MOST_REQUESTS:
            rank.internals = Internals(f"it has over {_MOST_REQUESTS:,} requests, too many to read")
        elif rank.alive and (space := process.space()).has_mpi:
            found = procfs.process(process.pid)
            is_stopped = bool(process.core or (found and found.state in "Tt"))
            rank.internals = read_internals(space, is_stopped)
            rank.stillness = stillness.get(process.pid)
    withhold_secrets(job, live.ranks)


def join_ranks(job: Job) -> None:
    """Once the ranks of all nodes are together."""
    names = {rank.rank: {comm.handle: comm.name for comm in rank.comms} for rank in job.ranks}
    joined = join_internals(job.internals, names)
    for rank in job.ranks:
        rank.internals = joined.get(rank.rank)
    stillness = {rank.rank: rank.stillness for rank in job.ranks if rank.stillness}
    if joined and fill_unrecorded(job, joined, stillness):
        only_stacks = unchecked_for("inspected")
        job.blind_spots = [FROM_OPEN_MPI if s == only_stacks else s for s in job.blind_spots]
