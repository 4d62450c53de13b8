"""Has each node sum up the arrays of its own ranks, so that no element crosses the network."""

from __future__ import annotations

from collections.abc import Mapping

from ..model.array_layout import ArrayLayout
from ..model.array_summary import ArraySummary
from ..read.arrays.kernel import library
from .cluster import Cluster
from .node import Node


def summarize_arrays(
    cluster: Cluster, world: str, layouts: Mapping[int, ArrayLayout]
) -> dict[int, ArraySummary | str]:
    """A text in place of a summary says why there is none."""
    if layouts:
        library()  # here first: other nodes share the cache, but may have no compiler
    done: dict[int, ArraySummary | str] = {}
    while left := {rank: layout for rank, layout in layouts.items() if rank not in done}:
        answers = cluster.ask(Node.summarize_arrays, world, left)
        some = {rank: summary for answer in answers for rank, summary in answer.items()}
        done.update(some or dict.fromkeys(left, next(iter(cluster.problems), "has ended")))
    return done
