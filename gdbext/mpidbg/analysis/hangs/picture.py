"""The wait-for graph with like ranks folded, small enough to draw."""

from __future__ import annotations

from collections.abc import Container

from ...model import Site, WaitGroup
from ...rankset import fold
from .activity import activity_of, current_site
from .waits import WaitGraph

_MOST_DRAWN = 24


def folded_graph(waiting: WaitGraph, roots: Container[int]) -> list[WaitGroup]:
    """The groups at the root of a deadlock come first."""
    ranks = waiting.ranks
    nodes: dict[int, list[int]] = {}
    for wait in waiting.waits:
        nodes.setdefault(wait.rank, []).append(wait.node)
    if not nodes:
        return []
    keys = ((n, (n not in roots, activity_of(rank))) for n, rank in ranks.items())
    groups = sorted(fold(keys).items(), key=lambda pair: (pair[0][0], -len(pair[1])))
    if len(ranks) <= _MOST_DRAWN // 3:
        groups = [(key, [number]) for key, numbers in groups for number in numbers]
    shown = groups[:_MOST_DRAWN]
    rest = [number for _, numbers in groups[_MOST_DRAWN:] for number in numbers]
    place = {number: i for i, (_, numbers) in enumerate(shown) for number in numbers}
    place.update(dict.fromkeys(rest, len(shown)))

    def targets(numbers: list[int]) -> list[int]:
        starts = (node for number in numbers for node in nodes.get(number, ()))
        awaited = waiting.graph.leaves(starts, waiting.size)
        if len(numbers) == 1 and len(awaited) > 1:
            awaited.discard(numbers[0])
        return sorted({place[number] for number in awaited if number in place})

    pictured = [
        WaitGroup(numbers, words, current_site(ranks[numbers[0]]), not bystander, targets(numbers))
        for (bystander, (_, _, words)), numbers in shown
    ]
    if rest:
        pictured.append(WaitGroup(rest, "elsewhere", Site(), False, targets(rest)))
    return pictured
