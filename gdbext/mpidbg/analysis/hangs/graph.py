"""An AND/OR graph of who needs whom, with algorithms that take linear time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence


class Graph:
    """A node can move once all, or any, of the nodes that it needs can."""

    def __init__(self, reserved: int) -> None:
        self.needs: list[Sequence[int]] = [()] * reserved
        self._lacking = [1] * reserved  # so that with no needs, they never move

    def define(self, node: int, needs: Sequence[int], needs_all: bool = False) -> int:
        self.needs[node] = tuple(needs)  # which is smaller, and which the collector soon ignores
        self._lacking[node] = len(needs) if needs_all else 1
        return node

    def add(self, needs: Sequence[int], needs_all: bool = False) -> int:
        self.needs.append(())
        self._lacking.append(1)
        return self.define(len(self.needs) - 1, needs, needs_all)

    def stuck(self, free: Iterable[int] = ()) -> set[int]:
        """The nodes that can never move, supposing that those in `free` can."""
        lacking = self._lacking.copy()
        for node in free:
            lacking[node] = 0
        needed_by: list[list[int]] = [[] for _ in lacking]
        for node, needs in enumerate(self.needs):
            for need in needs:
                needed_by[need].append(node)
        moving = [node for node, count in enumerate(lacking) if count == 0]
        for node in moving:
            for dependent in needed_by[node]:
                lacking[dependent] -= 1
                if lacking[dependent] == 0:
                    moving.append(dependent)
        return {node for node, count in enumerate(lacking) if count > 0}

    def _components(self, nodes: set[int]) -> Iterator[list[int]]:
        """Tarjan's strongly connected components, without recursion."""
        lowest: dict[int, float] = {}
        open_nodes: list[int] = []
        for start in nodes:
            path = [(start, -1, iter(self.needs[start]))] if start not in lowest else []
            while path:
                node, place, needs = path.pop()
                if place < 0:
                    lowest[node] = place = len(open_nodes)
                    open_nodes.append(node)
                for need in needs:
                    if need in nodes and need not in lowest:
                        path += [(node, place, needs), (need, -1, iter(self.needs[need]))]
                        break
                    lowest[node] = min(lowest[node], lowest.get(need, place))
                else:
                    if path:
                        parent = path[-1][0]
                        lowest[parent] = min(lowest[parent], lowest[node])
                    if lowest[node] == place:
                        component = open_nodes[place:]
                        del open_nodes[place:]
                        lowest.update(dict.fromkeys(component, float("inf")))
                        yield component

    def roots(self, nodes: set[int]) -> set[int]:
        """Those that need nothing among `nodes` but each other: the rest only wait for them."""
        roots: set[int] = set()
        for component in self._components(nodes):
            needs = {need for node in component for need in self.needs[node]}
            if nodes.isdisjoint(needs.difference(component)):
                roots.update(component)
        return roots

    def leaves(self, nodes: Iterable[int], below: int) -> set[int]:
        """The nodes under `below` that these need, directly or through nodes above it."""
        seen = set(nodes)
        queue = list(seen)
        found = set()
        for node in queue:
            for need in self.needs[node]:
                if need < below:
                    found.add(need)
                elif need not in seen:
                    seen.add(need)
                    queue.append(need)
        return found

    def needing(self, targets: set[int], below: int) -> set[int]:
        """The nodes from `below` up that need one of these, directly or through each other."""
        found = set(targets)
        for node in range(below, len(self.needs)):  # each was added after those that it needs
            if not found.isdisjoint(self.needs[node]):
                found.add(node)
        return found - targets
