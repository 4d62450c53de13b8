"""Ends the user's whole command, or one of the MPI jobs that it has started."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import signal
import time
from collections.abc import Callable, Collection, Iterable

from ..cluster.cluster import Cluster
from ..output import say
from ..read import procfs
from ..read.processes.discovery import LiveJob
from ..read.processes.launchers import is_daemon, is_launcher
from .child import Child

_log = logging.getLogger(__name__)

_GRACE_SECONDS = 5
_STEP_SECONDS = 3
_POLL_SECONDS = 0.01
_IDLE_SECONDS = 1.0


def _send(processes: Iterable[procfs.Process], number: int) -> None:
    for process in _living(processes):
        with contextlib.suppress(OSError):
            _log.debug("sending signal %d to process %d", number, process.pid)
            os.kill(process.pid, number)
            if procfs.is_stopped(process.pid):  # it would leave the signal pending
                os.kill(process.pid, signal.SIGCONT)


def _living(processes: Iterable[procfs.Process]) -> set[procfs.Process]:
    return {one for one in processes if procfs.is_running(one.pid, one.start_time)}


def _descendants(roots: set[int]) -> set[procfs.Process]:
    family = (pid for pid in procfs.own_pids() if roots.intersection(procfs.ancestors(pid)))
    return set(filter(None, map(procfs.process, family)))


def _job_of(launchers: set[int], ranks: set[int]) -> set[procfs.Process]:
    """A launcher's other children are not its job: it inherits them from a shell, by exec."""
    between = {pid for rank in ranks for pid in procfs.ancestors(rank)}
    own = launchers | between | {process.pid for process in _descendants(ranks)}
    return {
        process
        for process in _descendants(launchers | ranks)
        if process.pid in own or is_launcher(process.pid) or is_daemon(process.pid)
    }


def end_command(
    child: Child, jobs: Iterable[LiveJob], meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Asks the launchers first, since they remove MPI's shared memory and session folders."""
    jobs = list(jobs)
    child.was_ended = True
    ranks = {rank.pid for job in jobs for rank in job.living}
    family = _descendants({child.pid, *ranks})
    if not child.has_timed_out:
        family = _job_of({child.pid}, ranks)
    # With its ranks all on other nodes, a launcher is known only by its name.
    named = {process.pid for process in family if is_launcher(process.pid)}
    outermost = {pid for pid in named if named.isdisjoint(list(procfs.ancestors(pid))[1:])}
    # salloc ends with its launcher, and would take the nodes away before that has tidied up.
    sallocs = {p.pid for p in family if os.path.basename(procfs.executable(p.pid)) == "salloc"}
    patient = sallocs if outermost else set()
    leaders = {child.pid, *(job.launcher for job in jobs), *outermost, *patient} - {os.getpid()}
    _send([process for process in family if process.pid in leaders - patient], signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while family := _living(family):
        meanwhile()
        launching = any(process.pid in leaders for process in family)
        if not launching or time.monotonic() > deadline:
            roots = {process.pid for process in family}
            family |= _descendants(roots if child.has_timed_out else roots & ranks)
            _send(family, signal.SIGKILL)
        if time.monotonic() > deadline + _GRACE_SECONDS:
            return  # stuck in the kernel
        if child.wait(_POLL_SECONDS):
            time.sleep(_POLL_SECONDS)


def announce_timeout(child: Child, timeout: float | None) -> None:
    child.has_timed_out = True
    say(f"ending the job at its --timeout of {timeout:g} s")


def wait_out(child: Child, timeout: float | None) -> None:
    """For a command that runs unchecked."""
    deadline = child.began + (timeout or math.inf)
    while not child.wait(min(max(deadline - time.monotonic(), 0), _IDLE_SECONDS)):
        if time.monotonic() >= deadline:
            announce_timeout(child, timeout)
            end_command(child, [])
            return


class WorldTermination:
    """Ends some of the worlds that a script has started, and leaves the rest of the script alone.

    Their ranks go first, on every node. Any launcher then tidies up and fails, as the script
    expects of a failed job. Hydra, if it is asked to end itself, may exit with 0.
    """

    def __init__(self, cluster: Cluster, worlds: Collection[str], launchers: set[int]) -> None:
        self._cluster, self.worlds = cluster, worlds
        jobs = (job for name, job in cluster.local.jobs.items() if name in worlds)
        self._family = _job_of(launchers, {rank.pid for job in jobs for rank in job.living})
        self._launchers = {process for process in self._family if process.pid in launchers}
        self._steps: list[Callable[[], None]] = [
            lambda: self._send_ranks(signal.SIGTERM),
            lambda: self._send_ranks(signal.SIGKILL),
            lambda: _send(self._launchers, signal.SIGTERM),
            lambda: _send(self._family, signal.SIGKILL),
        ]
        self._next_step = 0.0

    def _send_ranks(self, number: int) -> None:
        for world in self.worlds:
            self._cluster.send(world, number)
            self._cluster.send(world, signal.SIGCONT)

    def advance(self, has_ranks: bool) -> bool:
        """Takes the next step if it is due. Whether all is done."""
        if not self._steps or not (has_ranks or _living(self._launchers)):
            _send(self._family, signal.SIGKILL)
            return True
        if time.monotonic() >= self._next_step:
            self._steps.pop(0)()
            self._next_step = time.monotonic() + _STEP_SECONDS
        return False
