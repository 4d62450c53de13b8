"""Decides which jobs must end, makes their reports final, and has them ended."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Iterable, Mapping
from functools import reduce

from ..model.launcher_names import LAUNCHER
from ..read import procfs
from .child import Child
from .ending import Ending, announce_timeout, end_command
from .fleet import Fleet
from .launchers import Launch
from .node import Beat
from .options import RunOptions
from .output import say
from .ties import tied_to
from .worlds import World, Worlds

_LAUNCHER_SECONDS = 10
_TIES_SECONDS = 2


class Closing:
    def __init__(self, child: Child, fleet: Fleet, options: RunOptions, worlds: Worlds):
        self._child, self._fleet, self._options, self._worlds = child, fleet, options, worlds
        self._endings: list[Ending] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._endings)

    def followed(self, beats: Mapping[str, Beat]) -> dict[str, Beat]:
        """Without the worlds that we are ending, whose reports are final."""
        ending = {name for ending in self._endings for name in ending.worlds}
        return {name: beat for name, beat in beats.items() if name not in ending}

    def thaw(self, worlds: Iterable[World]) -> None:
        for world in worlds:
            if world.is_frozen:
                self._fleet.send(world.name, signal.SIGCONT)

    def _reason_to_end(self, world: World) -> str | None:
        if world.verdict and not self._options.hold:
            what = ", which is deadlocked" if world.verdict.deadlocked and world.so_far else ""
            what = " at its first error" if world.verdict is world.so_far else what
            return f"{what}; --hold would keep it for `mpidbg attach`"
        return ", whose crashed process hangs in its signal handler" if world.is_wedged else None

    def end_what_must(self, running: list[World]) -> None:
        for world in running:
            reason = self._reason_to_end(world)
            if (
                not reason
                or world.name not in self._worlds.running
                or time.monotonic() < world.next_ties
            ):
                continue
            names = [one.name for one in running if one.name in self._worlds.running]
            tied = [
                self._worlds.running[name]
                for name in sorted(tied_to(world.name, names, self._fleet))
            ]
            world.next_ties = time.monotonic() + _TIES_SECONDS
            # A job that can still move is never ended for another's deadlock.
            is_asked = world.verdict and not world.verdict.deadlocked
            if is_asked or all(map(self._reason_to_end, tied)):
                self._end_worlds(tied, reason)
        if not running and self._launcher_is_stuck():
            say("ending the job, whose launcher hangs though every rank has ended")
            self._end_command([])

    def _launcher_is_stuck(self) -> bool:
        """Open MPI 4.1's mpirun can hang when one rank aborts just as the others finalize."""
        return time.monotonic() > self._worlds.aborted_at + _LAUNCHER_SECONDS and bool(
            LAUNCHER.fullmatch(os.path.basename(procfs.executable(self._child.pid)))
        )

    def _close(self, worlds: Iterable[World], occasion: str) -> None:
        """Makes their reports final, before they are ended."""
        beats = self._fleet.pulses()
        for world in worlds:
            self._worlds.cut_short(world, beats.get(world.name, Beat([])), occasion, False)
            if world.last_word and not (world.crash or world.verdict):
                self._worlds.examine_hang(world, world.last_word)
            self._worlds.collect(world, is_over=False)
        self._worlds.save()

    def time_out(self) -> None:
        running = []
        for name, beat in self.followed(self._fleet.pulses()).items():
            if not beat.is_over:
                running.append(self._worlds.get(name))
            elif beat.ranks:
                self._worlds.collect_ended(name, beat)
        if not running:
            self._worlds.remarks.append("no rank was seen running at the --timeout")
        self._close(running, "its --timeout")
        announce_timeout(self._child, self._options.timeout)
        self._end_command(running)

    def _end_worlds(self, worlds: list[World], reason: str) -> None:
        launch = reduce(Launch.joined, (self._fleet.launch(world.name) for world in worlds))
        is_all = len(worlds) == len(self._worlds.running) and not self._endings
        self._close(worlds, "another's error")
        say(f"ending the job{reason}")
        if is_all and launch.is_by(self._child.pid):
            self._end_command(worlds)
        else:
            self._worlds.aborted_at = math.inf
            names = [world.name for world in worlds]
            self._endings.append(Ending(self._fleet, names, launch.local_launchers))

    def advance(self, beats: Mapping[str, Beat]) -> None:
        for ending in [*self._endings]:
            living = [name for name in ending.worlds if not beats.get(name, Beat([])).is_over]
            for name in living:  # a handler of SIGTERM may abort or crash, and wait for us
                self._fleet.ask("release_aborting", name)
                self._fleet.ask("release_crashed", name, [p.rank for p in beats[name].ranks])
            if ending.advance(bool(living)):
                self._endings.remove(ending)
                for name in ending.worlds:
                    self._fleet.ask("forget", name)

    def _end_command(self, worlds: list[World]) -> None:
        def let_aborts_pass() -> None:
            """As from a handler of SIGTERM."""
            for world in worlds if self._options.cores or self._options.scripts else ():
                self._fleet.local.release_aborting(world.name)

        self.thaw(worlds)
        end_command(self._child, self._fleet.local.jobs.values(), let_aborts_pass)
        self._fleet.send(None, signal.SIGKILL)  # to the ranks that their launcher has left
