"""Examines each process that crashes, while it waits for that, and then lets it go."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator

from ..cluster.cluster import Cluster
from ..cluster.node import Node
from ..model import Job
from ..output import warn
from ..render.findings import findings_lines
from ..snapshot.reading import finish_job
from .child import Child
from .options import RunOptions
from .worlds import World, Worlds

# For the other ranks to reach the same instruction, so that one finding names them all.
GATHER_SECONDS = 0.2
_OUTLIVED_SECONDS = 1  # after a helper's crash, for the command to fail with it
_MOST_HELPER_CRASHES = 5


def _statuses(job: Job) -> Iterator[int]:
    """With which a shell or a launcher passes its crashes on."""
    for crash in (rank.crash for rank in job.ranks if rank.crash):
        if number := getattr(signal, crash.signal, 0):
            yield from (number, -number, 128 + number)
        else:
            yield crash.code


class CrashHandler:
    def __init__(self, child: Child, cluster: Cluster, options: RunOptions, worlds: Worlds):
        self._child, self._cluster, self._options, self._worlds = child, cluster, options, worlds
        self._untold: list[tuple[float, World, Job]] = []  # helpers' crashes, and when they came
        self._helper_crashes = 0

    @property
    def notes(self) -> list[str]:
        more = self._helper_crashes - _MOST_HELPER_CRASHES
        return [f"{more} more processes crashed, which were not looked at"] if more > 0 else []

    def _is_helper(self, job: Job) -> bool:
        """It has no MPI and is not the command itself, so whoever started it may not mind."""
        pids = {rank.pid for rank in job.ranks}
        has_mpi = any(rank.phase != "unrecorded" for rank in job.ranks)
        return job.is_ranks_child or not (
            has_mpi or self._child.pid in pids or self._child.status is not None
        )

    def _first_crash(self, world: World) -> Job:
        job = self._cluster.read(world.name)
        self._helper_crashes += self._is_helper(job)
        if self._is_helper(job) and self._helper_crashes > _MOST_HELPER_CRASHES:
            world.crash = Job([])
            return job
        time.sleep(GATHER_SECONDS)
        self._cluster.statuses()
        world.crash = job = self._cluster.read(world.name, "all", hold=True, inside=True)
        job.survived = self._is_helper(job) and not self._options.hold
        finish_job(job)
        if job.survived:
            self._untold.append((time.monotonic(), world, job))
        else:
            world.tell(job)
        self._worlds.examine(world, job)
        self._worlds.offer_to_debugger()
        return job

    def _later_crashes(self, world: World, first: Job) -> Job:
        job = self._cluster.read(world.name)
        known = {rank.rank: rank for rank in first.ranks}
        if fresh := [
            r for r in job.ranks if r.crash and not getattr(known.get(r.rank), "crash", None)
        ]:
            known.update((rank.rank, rank) for rank in fresh)
            first.ranks = [known[number] for number in sorted(known)]
            finish_job(first)
            if not first.survived:
                world.tell(first)
        return job

    def follow(self, world: World) -> None:
        job = self._later_crashes(world, world.crash) if world.crash else self._first_crash(world)
        if self._worlds.is_interrupted or not self._options.hold:
            self._cluster.ask(
                Node.release_crashed, world.name, [r.rank for r in job.ranks if r.crash]
            )

    def tell_of_helpers(self, has_ended: bool) -> None:
        """A helper's crash is an error only if the command fails at once, or with its status."""
        status = (self._child.status or 0) if has_ended else 0
        for job in self._worlds.jobs if status else ():
            is_told = all(job is not untold for _, _, untold in self._untold)
            if (
                job.survived
                and not job.is_ranks_child
                and (not is_told or status in _statuses(job))
            ):
                job.survived = False
                finish_job(job)
                if is_told:
                    warn(findings_lines(job.findings))
        while self._untold and (
            has_ended or self._untold[0][0] < time.monotonic() - _OUTLIVED_SECONDS
        ):
            _, world, job = self._untold.pop(0)
            world.tell(job)
