"""The verdict on a wait-for graph: which ranks can never move, and which of them are to blame."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ...model import WaitGroup
from .picture import folded_graph
from .waits import Wait, WaitGraph


class Hang:
    def __init__(self, waiting: WaitGraph, consistent: bool) -> None:
        self.waiting = waiting
        graph = waiting.graph
        self.stuck = graph.stuck(waiting.unproven()) if consistent else set()
        self.roots = graph.roots(self.stuck)  # the other stuck nodes only wait for these
        self.stuck_waits = [
            w for w in waiting.waits if w.node in self.stuck and w.rank in self.stuck
        ]

    @cached_property
    def is_deadlocked(self) -> bool:
        """Some rank waits for ever, and no rank does anything else."""
        ranks = self.waiting.ranks.values()
        waiting = {wait.rank for wait in self.stuck_waits}
        others = (r for r in ranks if r.rank not in waiting)
        busy = any(r.alive and not r.crashed and not r.calls for r in others)
        is_held_up = any(r.crashed or (r.alive and r.rank in waiting) for r in ranks)
        return is_held_up and not busy and self.stuck.issuperset(range(self.waiting.size))

    def awaited(self, waits: Iterable[Wait]) -> set[int]:
        """The ranks that they wait for."""
        return self.waiting.graph.leaves((wait.node for wait in waits), self.waiting.size)

    def picture(self) -> list[WaitGroup]:
        return folded_graph(self.waiting, self.roots)
