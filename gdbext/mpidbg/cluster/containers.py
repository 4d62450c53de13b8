"""Ranks in containers: reads their lines while it can, and notices those that are shut off."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection
from pathlib import Path

from ..read import containers, procfs
from ..read.memory.space import LiveSpace
from ..read.processes.discovery import LiveJob
from ..read.processes.job_folders import JobFolder
from ..read.state.options import HOSTS_VARIABLE
from ..read.symbols import Symbols
from ..snapshot.reading import read_job
from ..snapshot.resolve import resolve

_SEARCH_SECONDS = 2
_PAUSES_PER_SEARCH = 500
SHUT_OFF_FILE = "shut-off"  # in the shared folder, once any node has found such a rank


def _is_shut_off(pid: int, folder: JobFolder, rendezvous: str) -> bool:
    """Whether it is a rank of this run, in a container from which it cannot record."""
    if not (root := containers.root_of(pid)):
        return False
    environments = map(procfs.environment, procfs.ancestors(pid))
    if all(given.get(HOSTS_VARIABLE) != rendezvous for given in environments):
        return False
    space = LiveSpace(pid)
    is_open = (
        any("libmpidbg" in path for path in space.paths)
        and containers.namespace(pid, "pid") == containers.namespace("self", "pid")
        and os.path.exists(root + str(folder.path))
    )
    return space.has_mpi and not is_open and bool(containers.root_of(pid))  # or it has just ended


class ContainedRanks:
    def __init__(self, folder: JobFolder | None, symbols: Symbols) -> None:
        self._folder, self._symbols = folder, symbols
        self._known: dict[tuple[int, int], bool] = {}  # by process, whether it is in a container
        self._next_search = time.monotonic() + _SEARCH_SECONDS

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
        if self._folder and not jobs and time.monotonic() > self._next_search:
            self._search(self._folder)

    def _search(self, folder: JobFolder) -> None:
        """Tells `mpidbg run` of ranks that are shut off, since their job may never end."""
        began, shared = time.process_time(), folder.notice("hosts")
        if shared and any(_is_shut_off(pid, folder, shared) for pid in procfs.own_pids()):
            with contextlib.suppress(OSError):
                Path(shared, SHUT_OFF_FILE).touch(0o600)
        pause = _PAUSES_PER_SEARCH * (time.process_time() - began)
        self._next_search = time.monotonic() + max(pause, _SEARCH_SECONDS)

    def _release_leaving(self, folder: JobFolder, jobs: Collection[LiveJob]) -> None:
        names = set(folder.names())
        for job in jobs:
            if links := names.intersection(f"{process.pid}.leaving" for process in job.ranks):
                resolve(read_job(job, self._symbols), self._symbols)
                for name in links:
                    (folder.path / name).unlink(missing_ok=True)
