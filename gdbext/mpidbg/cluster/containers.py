"""Reads the lines of ranks in containers before their files go out of reach."""

from __future__ import annotations

from collections.abc import Collection

from ..read import containers
from ..read.processes.discovery import LiveJob
from ..read.processes.job_folders import JobFolder
from ..read.symbols import Symbols
from ..snapshot.reading import read_job
from ..snapshot.resolve import resolve


class ContainedRanks:
    def __init__(self, folder: JobFolder | None, symbols: Symbols) -> None:
        self._folder, self._symbols = folder, symbols
        self._known: dict[tuple[int, int], bool] = {}  # by process, whether it is in a container

    def update(self, jobs: Collection[LiveJob]) -> None:
        processes = [(p.pid, p.start_time) for job in jobs for p in job.ranks if not p.core]
        known = self._known
        self._known = {
            one: known[one] if one in known else bool(containers.root_of(one[0]))
            for one in processes
        }
        contained = [pid for (pid, _), is_inside in self._known.items() if is_inside]
        if contained or any(known.values()):
            containers.follow(contained)
        if self._folder and contained:
            self._release_leaving(self._folder, jobs)

    def _release_leaving(self, folder: JobFolder, jobs: Collection[LiveJob]) -> None:
        names = set(folder.names())
        for job in jobs:
            if links := names.intersection(f"{process.pid}.leaving" for process in job.ranks):
                resolve(read_job(job, self._symbols), self._symbols)
                for name in links:
                    (folder.path / name).unlink(missing_ok=True)
