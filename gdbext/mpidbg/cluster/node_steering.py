"""Lets go of the ranks on this machine that the shim holds, and signals them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ..errors import DamagedError
from ..model.contract import CONSTANTS
from ..read.processes.discovery import refresh
from ..snapshot.control_block import (
    release_crashed,
    set_debugger,
    start,
    steer,
)
from .node_worlds import NodeWorlds
from .status import has_aborted, status_of


class NodeSteering(NodeWorlds):
    def expect_debugger(self, name: str, ranks: Sequence[int]) -> list[int]:
        """Returns those that raise events or take single steps. They start no more of those."""
        watched = [
            process
            for process in self._job(name).living
            if process.rank in ranks and process.state and not process.core
            if process.state.header.level == CONSTANTS["LEVEL_WATCH"]
            or process.state.trapping.can_trap
            or process.state.header.steering & CONSTANTS["STEERING_REPLAY"]
        ]
        for process in watched:
            set_debugger(process, CONSTANTS["DEBUGGER_GONE"])
        return [process.rank for process in watched]

    def release_crashed(self, name: str, ranks: Sequence[int]) -> None:
        for process in self._job(name).ranks:
            if process.rank in ranks:
                release_crashed(process)

    def start(self, name: str, ranks: Sequence[int]) -> None:
        """Lets those go that are held at their start."""
        for process in self._job(name).ranks:
            if process.rank in ranks and status_of(process).waiting != "none":
                start(process)

    def release_watched(self, name: str) -> None:
        """But for those that may be held for an overrun which came after the latest poll."""
        live = self._job(name)
        held = [(p, len(p.overruns)) for p in live.ranks if status_of(p).held]
        if any(process.state and process.state.fences.blocks for process, _ in held):
            refresh(live)
        for process, known in held:
            if len(process.overruns) == known:
                steer(process)

    def release_aborting(self, name: str) -> None:
        """Those that are held in MPI_Abort, but none that is at a guilty instruction."""
        for process in self._job(name).ranks:
            with contextlib.suppress(DamagedError, OSError):
                if status_of(process).held and has_aborted(process):
                    steer(process)

    def send(self, name: str | None, number: int) -> None:
        """A signal to the ranks of one world, or of all."""
        for live in self.jobs.values() if name is None else [self._job(name)]:
            for process in live.living:
                with contextlib.suppress(OSError):
                    os.kill(process.pid, number)
