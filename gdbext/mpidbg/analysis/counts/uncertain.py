"""What keeps the ranks' counters from being held against each other, and on which communicators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import BlindSpot, CallCounter, Rank
from ...model.coverage import Check
from ...phrases import short_site

_MOST_PLACES = 3  # of one kind and cause

_MESSAGES: tuple[Check, ...] = "deadlocks", "messages"
_CHECKS: dict[str, tuple[Check, ...]] = {
    "lost": _MESSAGES,
    "unsent": _MESSAGES,
    "doubted_messages": _MESSAGES,
    "doubted_collectives": ("deadlocks", "collectives"),
    "uncounted": (*_MESSAGES, "collectives"),
}
_SUBJECTS = {
    "lost": "the messages that a receive may have taken",
    "unsent": "the messages with the peer and tag of a send",
    "doubted_messages": "the messages on {comm}",
    "doubted_collectives": "the collectives on {comm}",
    "uncounted": "calls",
}
_CAUSES = {
    "error": "a call failed halfway",
    "freed": "the program freed its request or communicator before it was complete",
    "unseen": "the shim did not see how it ended",
    "callback": "a callback or a tool communicated within another call",
    "threads": "threads made like communicators at once",
    "foreign": "their communicator reaches processes that were started apart",
    "unknown": "their communicator was made past the shim",
}


def _clashing(ranks: Sequence[Rank]) -> dict[int, list[int]]:
    """The communicators about whose members ranks disagree, each with two such ranks."""
    first: dict[int, tuple[int, object]] = {}
    clashing = {}
    for rank in ranks:
        for comm in *rank.comms, *rank.freed_comms:
            if comm.identity and comm.call:
                groups = {comm.members, comm.remote_members}
                other, theirs = first.setdefault(comm.identity, (rank.rank, groups))
                if theirs != groups:
                    clashing[comm.identity] = sorted({other, rank.rank})
    return clashing


class UncertainCounts:
    def __init__(self, ranks: Sequence[Rank]) -> None:
        self._clashing = _clashing(ranks)
        # A call that was given no communicator at all has its own finding.
        self.counters = [
            (rank.rank, counter)
            for rank in ranks
            for counter in rank.counters
            if counter.kind in _CHECKS
            and counter.times > 0
            and not (counter.kind == "uncounted" and (rank.aborted or rank.crash))
        ]
        # Identities, of which 0 stands for all.
        self.messages = self._identities("doubted_messages")
        self.collectives = self._identities("doubted_collectives")

    def _identities(self, kind: str) -> set[int]:
        return {t.identity for _, t in self.counters if t.kind == kind} | self._clashing.keys()

    def blind_spots(self) -> Iterator[BlindSpot]:
        groups: dict[tuple[str, str], list[tuple[int, CallCounter]]] = {}
        for rank, counter in self.counters:
            groups.setdefault((counter.kind, counter.cause), []).append((rank, counter))
        for (kind, cause), members in groups.items():
            names = {t.comm.name if t.comm else "a communicator" for _, t in members}
            subject = _SUBJECTS[kind].format(
                comm=names.pop() if len(names) == 1 else "several communicators"
            )
            sites = list(dict.fromkeys(counter.site for _, counter in members))[:_MOST_PLACES]
            places = ", ".join(dict.fromkeys(map(short_site, sites)))
            reason = f"{subject} are not compared, as {_CAUSES.get(cause, cause)} at {places}"
            yield BlindSpot(_CHECKS[kind], reason, sorted({rank for rank, _ in members}))
        if self._clashing:
            reason = "ranks disagree about the members of a communicator, so it is not compared"
            ranks = sorted({rank for pair in self._clashing.values() for rank in pair})
            yield BlindSpot((*_MESSAGES, "collectives"), reason, ranks)
