"""Knows launchers by their names, and finds those that started a rank."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from ...model.launcher_names import DAEMON, LAUNCHER
from .. import procfs

# Open MPI's and Hydra's, for a world that MPI_Comm_spawn started.
_SPAWNED = "OMPI_PARENT_PORT", "PMI_SPAWNED"


def _names(pid: int) -> list[str]:
    """Open MPI 5's prterun is a link to its daemon, and Slurm's daemon is root's to look at."""
    first = (procfs.command_line(pid) or [""])[0].partition(": ")[0]
    return [os.path.basename(first), os.path.basename(procfs.executable(pid))]


def is_launcher(pid: int) -> bool:
    return any(map(LAUNCHER.fullmatch, _names(pid)))


def is_daemon(pid: int) -> bool:
    return any(map(DAEMON.fullmatch, _names(pid)))


class Launch(NamedTuple):
    """What started a world. A process is its node's name and its pid."""

    launchers: frozenset[tuple[str, int]] = frozenset()  # none, where only its daemons are seen
    daemons: frozenset[tuple[str, int]] = frozenset()
    is_spawned: bool = False

    def joined(self, other: Launch) -> Launch:
        return Launch(
            self.launchers | other.launchers,
            self.daemons | other.daemons,
            self.is_spawned or other.is_spawned,
        )

    def may_share(self, other: Launch) -> bool:
        """Whether the end of one world might take the other with it."""
        if self.launchers and other.launchers:
            return not self.launchers.isdisjoint(other.launchers)
        return self.is_spawned or other.is_spawned or not self.daemons.isdisjoint(other.daemons)

    @property
    def local_launchers(self) -> set[int]:
        return {pid for host, pid in self.launchers if host == os.uname().nodename}

    def is_by(self, pid: int) -> bool:
        """Whether that process of this node is its launcher, with no other in between."""
        return is_launcher(pid) and self.launchers <= {(os.uname().nodename, pid)}


def launch_of(ranks: Iterable[int]) -> Launch:
    """From the processes above these. What has started mpidbg itself is not the job's."""
    host, seen = os.uname().nodename, {*procfs.ancestors(os.getpid())}
    launchers, daemons, is_spawned = set(), set(), False
    for rank in ranks:
        environment = procfs.environment(rank)
        is_spawned |= any(environment.get(name, "0") != "0" for name in _SPAWNED)
        for pid in list(procfs.ancestors(rank))[1:]:
            if pid in seen:
                break
            seen.add(pid)
            if is_launcher(pid):
                launchers.add((host, pid))
                break
            if is_daemon(pid):
                daemons.add((host, pid))
    return Launch(frozenset(launchers), frozenset(daemons), is_spawned)
