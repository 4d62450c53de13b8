"""Decides which jobs must end, makes their reports final, and has them ended."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Iterable, Mapping
from functools import reduce

from ..cluster.cluster import Cluster
from ..cluster.node import Node
from ..cluster.status import JobStatus
from ..output import say
from ..read import procfs
from ..read.processes.launchers import Launch, is_launcher
from .child import Child
from .linked_worlds import linked_to
from .options import RunOptions
from .termination import WorldTermination, announce_timeout, end_command
from .worlds import World, Worlds

_LAUNCHER_SECONDS = 10
_LINK_CHECK_SECONDS = 2


class Shutdown:
    def __init__(self, child: Child, cluster: Cluster, options: RunOptions, worlds: Worlds):
        self._child, self._cluster, self._options, self._worlds = child, cluster, options, worlds
        self._terminations: list[WorldTermination] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._terminations)

    def followed(self, statuses: Mapping[str, JobStatus]) -> dict[str, JobStatus]:
        """Without the worlds that we are ending, whose reports are final."""
        termination = {name for termination in self._terminations for name in termination.worlds}
        return {name: status for name, status in statuses.items() if name not in termination}

    def resume(self, worlds: Iterable[World]) -> None:
        for world in worlds:
            if world.is_stopped:
                self._cluster.send(world.name, signal.SIGCONT)

    def _reason_to_end(self, world: World) -> str | None:
        if world.verdict and not self._options.hold:
            is_unclear = world.at_error or world.verdict.suppressed
            what = ", which is deadlocked" if world.verdict.deadlocked and is_unclear else ""
            what = " at its first error" if world.verdict is world.at_error else what
            return f"{what}; --hold would keep it for `mpidbg attach`"
        return ", whose crashed process hangs in its signal handler" if world.is_wedged else None

    def end_what_must(self, running: list[World]) -> None:
        for world in running:
            reason = self._reason_to_end(world)
            if (
                not reason
                or world.name not in self._worlds.running
                or time.monotonic() < world.next_link_check
            ):
                continue
            names = [one.name for one in running if one.name in self._worlds.running]
            linked = [
                self._worlds.running[name]
                for name in sorted(linked_to(world.name, names, self._cluster))
            ]
            world.next_link_check = time.monotonic() + _LINK_CHECK_SECONDS
            # A job that can still move is never ended for another's deadlock.
            is_asked = world.verdict and not world.verdict.deadlocked
            if is_asked or all(map(self._reason_to_end, linked)):
                self._end_worlds(linked, reason)
        if not running and self._launcher_is_stuck():
            say("ending the job, whose launcher hangs though every rank has ended")
            self._end_command([])

    def _launcher_is_stuck(self) -> bool:
        """Open MPI's can hang when one rank aborts or exits just as the others finalize."""
        pid = self._child.pid
        if time.monotonic() < self._worlds.failed_at + _LAUNCHER_SECONDS or not is_launcher(pid):
            return False
        # Without an abort, a script around the ranks may be meant to go on. Only those of Open
        # MPI's launcher, and only on this node, are known to be its children.
        is_open_mpis = os.path.basename(procfs.executable(pid)) in ("orterun", "prte")
        is_alone = not (
            self._cluster.remotes.links or any(map(procfs.process, procfs.children(pid)))
        )
        return self._worlds.has_aborted or (is_open_mpis and is_alone)

    def _finalize_reports(self, worlds: Iterable[World], occasion: str) -> None:
        """Makes their reports final, before they are ended."""
        statuses = self._cluster.statuses()
        for world in worlds:
            self._worlds.cut_short(world, statuses.get(world.name, JobStatus([])), occasion, False)
            if world.at_termination and not (world.crash or world.verdict):
                self._worlds.examine_hang(world, world.at_termination)
            self._worlds.collect(world, is_over=False)
        self._worlds.save()

    def time_out(self) -> None:
        running = []
        for name, status in self.followed(self._cluster.statuses()).items():
            if not status.is_over:
                running.append(self._worlds.get(name))
            elif status.ranks:
                self._worlds.collect_ended(name, status)
        if not running:
            self._worlds.remarks.append("no rank was seen running at the --timeout")
        self._finalize_reports(running, "its --timeout")
        announce_timeout(self._child, self._options.timeout)
        self._end_command(running)

    def _end_worlds(self, worlds: list[World], reason: str) -> None:
        launch = reduce(Launch.joined, (self._cluster.launch(world.name) for world in worlds))
        is_all = len(worlds) == len(self._worlds.running) and not self._terminations
        self._finalize_reports(worlds, "another's error")
        say(f"ending the job{reason}")
        if is_all and launch.is_by(self._child.pid):
            self._end_command(worlds)
        else:
            self._worlds.failed_at = math.inf
            names = [world.name for world in worlds]
            self._terminations.append(
                WorldTermination(self._cluster, names, launch.local_launchers)
            )

    def advance(self, statuses: Mapping[str, JobStatus]) -> None:
        for termination in [*self._terminations]:
            living = [
                name for name in termination.worlds if not statuses.get(name, JobStatus([])).is_over
            ]
            for name in living:  # a handler of SIGTERM may abort or crash, and wait for us
                self._cluster.ask(Node.release_aborting, name)
                self._cluster.ask(
                    Node.release_crashed, name, [p.rank for p in statuses[name].ranks]
                )
            if termination.advance(bool(living)):
                self._terminations.remove(termination)
                for name in termination.worlds:
                    self._cluster.forget(name)

    def _end_command(self, worlds: list[World]) -> None:
        def let_aborts_pass() -> None:
            """As from a handler of SIGTERM."""
            for world in worlds if self._options.cores or self._options.scripts else ():
                self._cluster.local.release_aborting(world.name)

        self.resume(worlds)
        end_command(self._child, self._cluster.local.jobs.values(), let_aborts_pass)
        self._cluster.send(None, signal.SIGKILL)  # to the ranks that their launcher has left
