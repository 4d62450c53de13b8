"""Holds what each rank sent against what each received, to see which messages are still due.

Wherever the tallies leave room for doubt, an operation counts as one that may still complete.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional, Union

from ..calls import kind_of, traits_of
from ..model import Arguments, Call, Rank, Request, Tally

Operation = Union[Call, Request]
# A communicator's identity, a source and a tag. None is a wildcard.
Pattern = tuple[int, Optional[int], Optional[int]]

_BY_TAG, _BY_COMM = 1, 2


class Route(NamedTuple):
    """Where a rank's tallies had to be shared, the tag is None, and then the identity 0."""

    source: int
    target: int
    identity: int
    tag: int | None


@dataclass
class Channel:
    sends: list[Tally] = field(default_factory=list)
    receives: list[Tally] = field(default_factory=list)
    sent: int = 0
    received: int = 0

    @property
    def due(self) -> int:
        return self.sent - self.received

    @property
    def is_ordered(self) -> bool:
        return not any(tally.unordered for tally in (*self.sends, *self.receives))

    def sender_of(self, ordinal: int) -> Tally:
        """The tally most likely to have counted that message."""
        around = [tally for tally in self.sends if tally.first <= ordinal <= tally.last]
        return min(around or self.sends, key=lambda t: (ordinal not in (t.first, t.last), -t.last))


def name_of(operation: Operation) -> str:
    return operation.name if isinstance(operation, Call) else operation.call


def pattern_of(arguments: Arguments) -> Pattern | None:
    """None for an operation that receives no message that we could know of."""
    receive, comm = arguments.recv, arguments.comm
    if not receive or receive.tag is None or not comm or not comm.identity:
        return None
    if not isinstance(receive.peer, int) and receive.peer != "any":
        return None
    source = receive.peer if isinstance(receive.peer, int) else None
    return comm.identity, source, receive.tag if isinstance(receive.tag, int) else None


def _covering(pattern: Pattern) -> set[Pattern]:
    identity, source, tag = pattern
    return {pattern, (identity, None, tag), (identity, source, None), (identity, None, None)}


def pending_receives(rank: Rank) -> list[Operation]:
    """In the order in which MPI matches them."""
    requests = [r for r in rank.requests if r.state != "inactive" and r.state != "done"]
    calls = [t.call for t in rank.threads if t.call and traits_of(t.call.name).receives]
    operations: list[Operation] = [
        *(r for r in requests if r.state == "matched" or traits_of(r.call).receives),
        *calls,
    ]

    def order(operation: Operation) -> tuple[bool, float]:
        has_its_message = kind_of(name_of(operation)) in ("matched_recv", "probe", "poll")
        return not has_its_message, operation.order if isinstance(operation, Request) else 2**64

    return sorted(operations, key=order)


class Inbox:
    """The messages due to one rank, and which of its receives may have one."""

    def __init__(self, rank: Rank, due: Iterable[tuple[Route, int]]) -> None:
        self._messages: Counter[Pattern] = Counter()
        self._vague: set[tuple[int, int | None]] = set()
        self._claimed: Counter[Pattern] = Counter()
        self._takers: Counter[Pattern] = Counter()  # receives that may have one, by pattern
        self._within: Counter[Pattern] = Counter()  # the same, under each pattern that covers it
        self._half_wild: Counter[tuple[int, bool]] = Counter()
        self._served: set[int] = set()
        for route, count in due:
            if route.tag is None:
                self._vague |= {(route.identity, route.source), (route.identity, None)}
            else:
                for covering in _covering((route.identity, route.source, route.tag)):
                    self._messages[covering] += count
        # The order between threads is not known.
        in_order = sum(bool(thread.history) for thread in rank.threads) <= 1
        for operation in pending_receives(rank) if self._messages or self._vague else ():
            pattern = pattern_of(operation.arguments)
            if pattern and isinstance(operation, Request) and operation.taken:
                pattern = pattern[0], *operation.taken
            if pattern and self.may_hold(pattern):
                cancelled = isinstance(operation, Request) and operation.cancelled
                self._serve(operation, pattern, in_order and not cancelled)

    def _is_vague(self, pattern: Pattern) -> bool:
        return bool({(pattern[0], pattern[1]), (0, pattern[1])} & self._vague)

    def may_hold(self, pattern: Pattern) -> bool:
        """Whether a message may be left for it after the receives so far."""
        left = (self._messages[wider] - self._claimed[wider] for wider in _covering(pattern))
        return self._is_vague(pattern) or min(left) > 0

    def _serve(self, operation: Operation, pattern: Pattern, claims: bool) -> None:
        identity, source, tag = pattern
        wider = _covering(pattern)
        rivals = self._within[pattern] + sum(self._takers[other] for other in wider - {pattern})
        if (source is None) != (tag is None):
            rivals += self._half_wild[identity, tag is None]
            self._half_wild[identity, source is None] += 1
        if claims and not self._is_vague(pattern):
            # If it has none after all, then none is left for its own pattern either way.
            self._claimed.update(wider if self._messages[pattern] > rivals else [pattern])
        self._takers[pattern] += 1
        self._within.update(wider)
        self._served.add(id(operation))

    def may_have_served(self, operation: Operation) -> bool:
        return id(operation) in self._served

    def takers(self, route: Route) -> int:
        """How many of the pending receives may have a message of this route."""
        if route.tag is not None:
            return sum(
                self._takers[p] for p in _covering((route.identity, route.source, route.tag))
            )
        return len(self._served)


class Traffic:
    def __init__(self, ranks: Sequence[Rank]) -> None:
        self._ranks = {rank.rank: rank for rank in ranks}
        self._shared: dict[tuple[int, int], int] = {}
        self._inboxes: dict[int, Inbox] = {}
        self._due: dict[int, list[tuple[Route, int]]] = {}
        self._routes: dict[int, list[Route]] = {}
        self._unfinished: dict[int, Counter[Route]] = {}
        self.channels: dict[Route, Channel] = {}
        self.doubted = {
            t.identity for r in ranks for t in r.tallies if t.kind == "doubted_messages"
        }
        self._lost = {
            (r.rank, t.identity, t.peer if t.peer >= 0 else None, t.tag)
            for r in ranks
            for t in r.tallies
            if t.kind == "lost"
        }
        self._losers = {lost[0] for lost in self._lost}
        messages = list(self._messages(ranks))
        for pair, tally in messages:
            if tally.tag is None or not tally.identity:
                how = _BY_TAG if tally.identity else _BY_COMM
                self._shared[pair] = max(self._shared.get(pair, 0), how)
        for pair, tally in messages:
            self._count(self.route(*pair, tally.identity, tally.tag), tally)
        for route, channel in self.channels.items():
            if channel.due > 0:
                self._due.setdefault(route.target, []).append((route, channel.due))
            elif channel.due < 0:
                self.doubted.add(route.identity)

    @staticmethod
    def _messages(ranks: Sequence[Rank]) -> Iterator[tuple[tuple[int, int], Tally]]:
        for rank in ranks:
            for tally in rank.tallies:
                if tally.times and tally.kind == "send":
                    yield (rank.rank, tally.peer), tally
                elif tally.times and tally.kind == "recv":
                    yield (tally.peer, rank.rank), tally

    def _count(self, route: Route, tally: Tally) -> None:
        channel = self.channels.get(route) or self.channels.setdefault(route, Channel())
        if tally.kind == "send":
            channel.sends.append(tally)
            channel.sent += tally.times
        else:
            channel.receives.append(tally)
            channel.received += tally.times

    def route(self, source: int, target: int, identity: int, tag: int | None) -> Route:
        shared = self._shared.get((source, target), 0)
        return Route(source, target, 0 if shared == _BY_COMM else identity, None if shared else tag)

    def route_of_send(self, source: int, arguments: Arguments) -> Route | None:
        send, comm = arguments.send, arguments.comm
        if not send or not comm or not isinstance(send.peer, int) or not isinstance(send.tag, int):
            return None
        return self.route(source, send.peer, comm.identity, send.tag) if comm.identity else None

    def is_doubted(self, identity: int) -> bool:
        return bool(self.doubted) and (not identity or bool({0, identity} & self.doubted))

    def is_unsure(self, route: Route) -> bool:
        """Whether some of its messages may have been received without being counted."""
        if self.is_doubted(route.identity) or route.target not in self._losers:
            return self.is_doubted(route.identity)
        patterns = (p for i in (0, route.identity) for p in _covering((i, route.source, route.tag)))
        return route.tag is None or any((route.target, *p) in self._lost for p in patterns)

    def routes_to(self, target: int) -> list[Route]:
        if not self._routes:
            for route in self.channels:
                self._routes.setdefault(route.target, []).append(route)
        return self._routes.get(target, [])

    def inbox(self, rank: int) -> Inbox:
        if rank not in self._inboxes:
            self._inboxes[rank] = Inbox(self._ranks[rank], self._due.get(rank, ()))
        return self._inboxes[rank]

    def unwanted(self) -> Iterator[tuple[Route, Channel, int]]:
        """The routes with messages that no receive can have, and how many."""
        for target, due in self._due.items():
            for route, count in due if target in self._ranks else ():
                spare = count - self.inbox(target).takers(route)
                if spare > 0 and not self.is_unsure(route):
                    yield route, self.channels[route], spare

    def _unfinished_sends(self, source: int) -> Counter[Route]:
        if source not in self._unfinished:
            rank = self._ranks[source]
            active = [r.arguments for r in rank.requests if r.state == "active"]
            active += [thread.call.arguments for thread in rank.threads if thread.call]
            routes = (self.route_of_send(source, arguments) for arguments in active)
            self._unfinished[source] = Counter(filter(None, routes))
        return self._unfinished[source]

    def may_be_matched(self, route: Route, ordinal: int) -> bool:
        """Whether a receive may have taken that message of the route."""
        channel = self.channels.get(route)
        if not channel or not ordinal or route.target not in self._ranks or self.is_unsure(route):
            return True
        takers = self.inbox(route.target).takers(route)
        if route.tag is not None and not any(tally.unordered for tally in channel.sends):
            return channel.received + takers >= ordinal
        return takers > 0 or channel.due < self._unfinished_sends(route.source)[route]
