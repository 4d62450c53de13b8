"""Which worlds of a command can only end together."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from ..cluster.cluster import Cluster


def linked_to(world: str, running: Collection[str], cluster: Cluster) -> set[str]:
    """It, and all that share a launcher with one of them or may be connected to one."""
    launch = cache(cluster.launch)

    @cache
    def is_connected(name: str) -> bool:
        """A rank knows that a peer is another world's, but not whose."""
        comms = (comm for rank in cluster.read(name, lines=False).ranks for comm in rank.comms)
        return any(run[0] < 0 for c in comms for run in (*c.members, *c.remote_members) if run)

    linked = [world]
    for one in linked:
        linked += [
            other
            for other in running
            if other not in linked
            and (
                launch(one).may_share(launch(other)) or (is_connected(one) and is_connected(other))
            )
        ]
    return set(linked)
