"""What can still move by itself in a job without the shim, and whom its collectives wait for."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from ...model.internals import Communicator, Internals, PendingRequest
from .blocking import is_background, is_pending


class Transit:
    def __init__(self, ranks: Mapping[int, Internals], waiting: Container[int]) -> None:
        """`waiting` are the ranks that drive MPI's progress."""
        self._ranks, self._waiting = ranks, waiting
        self.comms = {(n, comm.identity): comm for n, f in ranks.items() for comm in f.comms}
        self._internal = {
            rank: [r for r in found.requests if r.internal and is_pending(r)]
            for rank, found in ranks.items()
        }
        self._unmatched = {
            (message.source, target, message.identity, message.sequence)
            for target, found in ranks.items()
            for message in found.messages
        }

    def _is_drained(self, found: Internals, comm: Communicator) -> bool:
        """ob1 numbers its messages at both ends, whatever the transport."""
        for peer, source in enumerate(comm.peers):
            sender = self._ranks.get(source)
            theirs = self.comms.get((source, comm.identity))
            if not sender or sender is found:
                continue
            if theirs and comm.ordered and theirs.ordered and comm.rank < len(theirs.sent):
                if comm.on_their_way(peer, theirs):
                    return False
            elif not found.node or sender.node != found.node:
                return False  # there is no count, and no FIFO in which we would see them
        return True

    def is_at_rest(self, rank: int) -> bool:
        """Whether its progress engine has nothing to do until some program acts."""
        found = self._ranks[rank]
        used = {request.identity for request in found.requests if is_pending(request)}
        begun = sum(r.kind == "collective" and r.state == "active" for r in found.requests)
        stuck = {(r.identity, r.tag) for r in self._internal[rank] if is_background(r)}
        return (
            all(message.has_arrived for message in found.messages)
            and all(self._is_drained(found, c) for c in found.comms if c.identity in used)
            and begun <= len(stuck)
        )

    def _blockers(self, rank: int, request: PendingRequest) -> tuple[int, ...] | None:
        """The ranks of which one must act before it can complete; None if none need to."""
        if request.kind == "send":
            key = rank, request.peer, request.identity, request.sequence
            is_blocked = key in self._unmatched
        else:
            is_blocked = request.state == "active"
        comm = self.comms[rank, request.identity]
        peers = comm.peers if request.peer is None else (request.peer,)
        return peers if is_blocked and min(peers) >= 0 else None

    def _stands_for(self, request: PendingRequest, peer: int) -> tuple[bool, list[PendingRequest]]:
        """Whether the peer has joined that collective, and its requests that could then move it."""
        theirs = self._internal.get(peer, []) if peer in self._waiting else []
        same = [r for r in theirs if (r.identity, r.tag) == (request.identity, request.tag)]
        if is_background(request):
            # Even a rank that is stuck for good passes a nonblocking collective's messages on.
            return bool(same), same or list(filter(is_background, theirs))
        return bool(same), [r for r in theirs if same and not is_background(r)]

    def latecomers(self, rank: int, requests: Iterable[PendingRequest]) -> set[int]:
        """The ranks of which one must act before these parts of collectives can. Empty if none.

        Members that are in the collective themselves only pass the wait on.
        """
        queue = [(rank, request) for request in requests]
        seen = {(rank, request.address) for _, request in queue}
        late: set[int] = set()
        partners: set[int] = set()
        for owner, request in queue:
            peers = self._blockers(owner, request)
            if peers is None:
                return set()
            partners.update(peers if owner == rank else ())
            for peer in peers:
                has_joined, theirs = self._stands_for(request, peer)
                late.update(() if has_joined else [peer])
                queue += [(peer, r) for r in theirs if (peer, r.address) not in seen]
                seen.update((peer, r.address) for r in theirs)
        return late - {rank} or partners - {rank}

    def background(self, rank: int) -> list[PendingRequest]:
        return list(filter(is_background, self._internal[rank]))
