"""The supervisor's cheapest question: do the jobs on this node simply go on?"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Mapping

from ..read.processes.activity import Progress, progress_of
from ..read.processes.discovery import LiveJob, RankProcess
from ..read.processes.job_folders import JobFolder

_CLOCK_SECONDS = 2


class ProgressCheck:
    def __init__(self, folder: JobFolder | None):
        self._folder = folder
        self._files: list[str] = []  # in that folder
        self._listed_change: float | None = None
        self._progress: dict[int, Progress | None] = {}

    def _moves(self, process: RankProcess, earlier: Mapping[int, Progress | None]) -> bool:
        self._progress[process.pid] = now = progress_of(process.state)
        return bool(now and (now != earlier.get(process.pid, now) or not now.inside))

    def _list_files(self) -> list[str]:
        """Only if the folder has changed, or so lately that its coarse clock could hide more."""
        if not self._folder:
            return []
        with contextlib.suppress(OSError):
            changed = os.stat(self._folder.path).st_mtime
            if changed == self._listed_change:
                return self._files
            self._listed_change = changed if time.time() > changed + _CLOCK_SECONDS else None
        return self._folder.names()

    def is_progressing(self, jobs: Iterable[LiveJob]) -> bool:
        known, self._files = self._files, self._list_files()
        # Against an older sample, each rank of a hung job in turn would seem to have moved.
        latest, self._progress = self._progress, {}
        return known == self._files and all(
            any(self._moves(process, latest) for process in job.ranks) for job in jobs
        )
