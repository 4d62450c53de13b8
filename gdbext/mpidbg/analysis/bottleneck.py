"""Finds the ranks that a moving job waits for: they wait least, and the other waits lead there."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from ..model.load import Bottleneck, Load, Peers

_LEAST_GAP = 0.25  # between the shares of time that a waiting rank and a slow one spend waiting
_CHANCE = 2.5  # over the root of the number of samples: five standard deviations of a share
_LEAST_EDGE = 0.1  # of a rank's waits


def _held_up_by(slow: Iterable[int], waiters: dict[Peers, list[int]]) -> set[int]:
    groups_with: dict[int, list[Peers]] = defaultdict(list)
    for peers in waiters:
        for rank in chain(*peers):
            groups_with[rank].append(peers)
    unvisited, held_up, todo = dict(waiters), set(), list(slow)
    while todo:
        for peers in groups_with.pop(todo.pop(), ()):
            held_up.update(ranks := unvisited.pop(peers, []))
            todo += ranks
    return held_up


def bottleneck(loads: Sequence[Load]) -> Bottleneck | None:
    """None for a balanced job, and where a few ranks wait for many, as a master does."""
    sampled = [load for load in loads if load.samples and load.phase in ("running", "stopped")]
    if not sampled:
        return None
    shares = {load.rank: load.waiting for load in sampled}
    least = min(shares.values())
    gap = max(_LEAST_GAP, _CHANCE / math.sqrt(min(load.samples for load in sampled)))
    busiest = {rank for rank, share in shares.items() if share <= least + gap / 2}
    everyone = (range(max(shares) + 1),)
    waiters: dict[Peers, list[int]] = defaultdict(list)
    for load in (load for load in sampled if load.rank not in busiest):
        for peers, samples in load.awaited.items():
            if samples >= _LEAST_EDGE * load.waiting * load.samples:
                waiters[peers or everyone].append(load.rank)
    slow = busiest.intersection(rank for peers in waiters for rank in chain(*peers))
    waiting = [rank for rank in _held_up_by(slow, waiters) if shares[rank] >= least + gap]
    return Bottleneck(sorted(slow), sorted(waiting)) if 0 < len(slow) <= len(waiting) else None
