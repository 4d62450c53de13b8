"""Completes what takes several ranks to know."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ...model.internals import SEQUENCES, Communicator, Internals, Message, Unseen
from .envelopes import Directory


def _renamed(found: Internals, names: Mapping[int, str]) -> Internals:
    """`names` are by identity."""
    if all(names.get(comm.identity, comm.name) == comm.name for comm in found.comms):
        return found
    return found._replace(
        comms=tuple(c._replace(name=names.get(c.identity, c.name)) for c in found.comms),
        requests=tuple(r._replace(comm=names.get(r.identity, r.comm)) for r in found.requests),
        messages=tuple(m._replace(comm=names.get(m.identity, m.comm)) for m in found.messages),
        backlog=tuple(m._replace(comm=names.get(m.identity, m.comm)) for m in found.backlog),
    )


def _once(messages: Iterable[Message], comms: Iterable[Communicator]) -> Iterator[Message]:
    """A sender puts a fragment into the fast box before it takes it off its backlog."""
    numbered = {comm.identity for comm in comms if comm.ordered}
    gone = set()
    behind = set()  # past the front of a backlog, an equal number has only wrapped
    for message in messages:
        key = message.source, message.identity, message.sequence
        if message.place != "backlog":
            gone.add(key)
        elif key in gone and message.identity in numbered and message.source not in behind:
            continue
        else:
            behind.add(message.source)
        yield message


class _Job:
    def __init__(self, ranks: Mapping[int, Internals]) -> None:
        self._ranks = ranks
        self._directories = {rank: Directory(found.comms) for rank, found in ranks.items()}
        self._comms = {(n, c.identity): c for n, found in ranks.items() for c in found.comms}
        self._neighbours = {(f.node, f.local_rank): rank for rank, f in ranks.items() if f.node}

    def target_of(self, message: Message, sender: Internals) -> int | None:
        if message.target is not None:
            return message.target
        return self._neighbours.get((sender.node, message.neighbour))

    def completed(self, message: Message, target: int) -> Message:
        if message.target != target:
            message = message._replace(target=target)
        if message.place == "backlog" and message.neighbour is not None:
            return (
                self._directories[target].received(message, target)._replace(source=message.source)
            )
        if message.identity:
            return message
        # Its receiver lacks the communicator, but its sender may have it.
        neighbour = self._neighbours.get((self._ranks[target].node, message.neighbour))
        senders = [
            (rank, comm)
            for rank in (self._ranks if neighbour is None else [neighbour])
            if (comm := self._directories[rank].sent_on(message)) and target in comm.peers
        ]
        if len(senders) != 1:
            return message._replace(source=neighbour)
        source, comm = senders[0]
        return message._replace(source=source, comm=comm.name, identity=comm.identity)

    def unseen(self, found: Internals) -> Iterator[Unseen]:
        """The two ends' counts can be compared only if both stand still."""
        seen = Counter((m.source, m.identity) for m in found.messages if not m.has_arrived)
        for comm in found.comms if found.stopped else ():
            for peer, source in enumerate(comm.peers if comm.ordered else ()):
                theirs = self._comms.get((source, comm.identity))
                if theirs and self._ranks[source].stopped and comm.rank < len(theirs.sent):
                    due = comm.on_their_way(peer, theirs) - seen[source, comm.identity]
                    if 0 < due % SEQUENCES < SEQUENCES // 2:
                        yield Unseen(source, comm.name, due % SEQUENCES)


def join_internals(
    ranks: Mapping[int, Internals], names: Mapping[int, Mapping[int, str]] | None = None
) -> dict[int, Internals]:
    """Lists each message once, under its receiver if that is among the ranks.

    `names` are better ones for communicators, by rank and handle.
    """
    by_identity = {
        comm.identity: name
        for rank, found in ranks.items()
        for comm in found.comms
        if names and (name := names.get(rank, {}).get(comm.address))
    }
    ranks = {rank: _renamed(ranks[rank], by_identity) for rank in sorted(ranks)}
    job = _Job(ranks)
    due = {rank: list(found.messages) for rank, found in ranks.items()}
    kept: dict[int, list[Message]] = {rank: [] for rank in ranks}
    for rank, found in ranks.items():
        for message in found.backlog:
            target = job.target_of(message, found)
            (due[target] if target in due else kept[rank]).append(message)
    joined = {}
    for rank, found in ranks.items():
        messages = _once((job.completed(message, rank) for message in due[rank]), found.comms)
        whole = found._replace(messages=tuple(messages), backlog=tuple(kept[rank]))
        joined[rank] = whole._replace(unseen=tuple(job.unseen(whole)))
    return joined
