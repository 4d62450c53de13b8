"""Whom a window's synchronisation, or MPI_Comm_create_group, waits for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import Arguments, CallCounter, Comm, Rank
from ...model.calls import kind_of

EVERY_RANK = 0x7FFFFFFF

_EXCLUSIVE = 2
_LONG_TRANSFER = 1 << 20


def _is_locking(rank: Rank, identity: int) -> bool:
    return any(
        kind_of(call.name) == "lock" and getattr(call.arguments.comm, "identity", 0) == identity
        for call in rank.calls
    )


class Windows:
    def __init__(self, ranks: Sequence[Rank]) -> None:
        self._ranks = {rank.rank: rank for rank in ranks}
        # By kind, window and rank, and then by peer.
        self._counters: dict[tuple[str, int, int], dict[int, CallCounter]] = {}
        self._holders: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for rank in ranks:
            for counter in rank.counters:
                if counter.kind in ("exposed", "accessed", "locked", "grouped"):
                    self._counters.setdefault((counter.kind, counter.identity, rank.rank), {})[
                        counter.peer
                    ] = counter
                # One that is still in a call to get the lock may not have it.
                if (
                    counter.kind == "locked"
                    and counter.times
                    and not _is_locking(rank, counter.identity)
                ):
                    self._holders.setdefault((counter.identity, counter.peer), []).append(
                        (rank.rank, counter.times)
                    )

    def _count(self, kind: str, identity: int, rank: int, peer: int) -> int:
        counter = self._counters.get((kind, identity, rank), {}).get(peer)
        return counter.times if counter else 0

    def _completed(self, identity: int, origin: int, target: int) -> int:
        counter = self._counters.get(("accessed", identity, origin), {}).get(target)
        comms = self._ranks[origin].comms if origin in self._ranks else []
        is_open = counter and any(
            c.identity == identity and c.open_access == counter.last for c in comms
        )
        return counter.times - bool(is_open) if counter else 0

    def obstacles(
        self, rank: Rank, kind: str, window: Comm, arguments: Arguments
    ) -> Iterator[list[int]]:
        """Each is a group of ranks, one of which has to act."""
        identity, me = window.identity, rank.rank
        if kind == "access":
            for target, counter in self._counters.get(("accessed", identity, me), {}).items():
                if counter.times > self._count("exposed", identity, target, me):
                    yield [target]
        elif kind == "grouping":
            for member, counter in self._counters.get(("grouped", identity, me), {}).items():
                if counter.times > self._count("grouped", identity, member, me):
                    yield [member]
        elif kind == "exposure":
            for origin, counter in self._counters.get(("exposed", identity, me), {}).items():
                if counter.times > self._completed(identity, origin, me):
                    yield [origin]
        elif kind == "lock" and isinstance(target_rank := arguments.main.peer, int):
            mine = self._count("locked", identity, me, target_rank)
            holders = (
                h for t in (target_rank, EVERY_RANK) for h in self._holders.get((identity, t), ())
            )
            rivals = [holder for holder, mode in holders if _EXCLUSIVE in (mine, mode)]
            # MPI may put off taking a lock, so this rank may have it, and be busy with its data.
            moving = sum(r.bytes or 0 for r in rank.requests if r.arguments.comm is window)
            if rivals and moving < _LONG_TRANSFER:
                yield rivals
