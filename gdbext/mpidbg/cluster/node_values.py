"""Reads the variables and the memory of the ranks on this machine, mostly through gdb."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import MpidbgError
from ..model.array_layout import ArrayLayout
from ..model.array_summary import ArraySummary
from ..model.memory import Allocation
from ..read.arrays.elements import copy_of, summarize
from ..read.processes.discovery import RankProcess
from ..snapshot.gdb_interface import Gdb, target_of
from ..snapshot.gdb_pool import GdbPool
from ..snapshot.memory import allocations_of
from ..wire import MethodCall
from .node_worlds import NodeWorlds

_ARRAY_SECONDS = 1


class NodeValues(NodeWorlds):
    debugger: Gdb | None = None

    def _process(self, name: str, rank: int) -> RankProcess:
        for process in self._job(name).ranks:
            if process.rank == rank and process.alive:
                return process
        raise MpidbgError(f"rank {rank} has ended, so there is no memory to read")

    def _gdb(self) -> Gdb:
        self.debugger = self.debugger or GdbPool()
        return self.debugger

    def detach(self) -> None:
        if self.debugger:
            self.debugger.close()
        self.debugger = None

    def run_in_gdb(
        self, name: str, ranks: Sequence[int], module: str, call: MethodCall
    ) -> list[Any]:
        """The answer of each gdb that is attached here."""
        targets = [
            target_of(process) for process in self._job(name).living if process.rank in ranks
        ]
        return self.debugger.run(targets, module, call) if self.debugger else []

    def evaluate(self, name: str, rank: int, expression: str) -> Any:
        target = target_of(self._process(name, rank))
        return self._gdb().evaluate([target], expression)

    def read_memory(self, name: str, rank: int, address: int, size: int) -> bytes:
        return self._process(name, rank).read(address, size)

    def locate_array(self, name: str, rank: int, expression: str) -> ArrayLayout:
        return self._gdb().locate_array([target_of(self._process(name, rank))], expression)

    def copy_array(self, name: str, rank: int, layout: ArrayLayout) -> bytes:
        return copy_of(layout, self._process(name, rank).read)

    def summarize_arrays(
        self, name: str, layouts: Mapping[int, ArrayLayout]
    ) -> dict[int, ArraySummary | str]:
        """Of some of the ranks here, since a node that is silent for long counts as lost."""
        deadline = time.monotonic() + _ARRAY_SECONDS
        done: dict[int, ArraySummary | str] = {}
        for process in self._job(name).living:
            if process.rank in layouts and not (done and time.monotonic() > deadline):
                try:
                    done[process.rank] = summarize(layouts[process.rank], process.read)
                except (MpidbgError, OSError) as error:
                    done[process.rank] = str(error)
        return done

    def allocations(self, name: str, ranks: Sequence[int]) -> dict[int, tuple[Allocation, ...]]:
        chosen = (process for process in self._job(name).ranks if process.rank in ranks)
        found = {process.rank: allocations_of(process, self.symbols) for process in chosen}
        self.symbols.resolve()
        return found

    def dump_cores(self, name: str, folder: str) -> list[str]:
        """Of ranks that are held. Returns the problems."""
        try:
            if targets := [*map(target_of, self._job(name).living)]:
                self._gdb().dump_cores(targets, folder)
        except (MpidbgError, OSError) as error:
            return [f"not all cores could be written: {error}"]
        return []
