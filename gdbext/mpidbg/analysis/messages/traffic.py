"""Holds what each rank sent against what each received, to see which messages are still due.

Wherever the counters leave room for doubt, an operation counts as one that may still complete.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Optional, Union

from ...model import Arguments, BlindSpot, Call, Rank, Request
from ...model.calls import kind_of, traits_of
from ..counts.uncertain import UncertainCounts
from .channels import Channel, Channels, Route, route_of_send, unfinished_sends

Operation = Union[Call, Request]
# A communicator's identity, a source and a tag. None is a wildcard.
Pattern = tuple[int, Optional[int], Optional[int]]


def name_of(operation: Operation) -> str:
    return operation.name if isinstance(operation, Call) else operation.call


def pattern_of(arguments: Arguments) -> Pattern | None:
    """What the operation can receive, or None if it is no message that we could know of."""
    receive, comm = arguments.recv, arguments.comm
    if not receive or receive.tag is None or not comm or not comm.identity:
        return None
    if not isinstance(receive.peer, int) and receive.peer != "any":
        return None
    source = receive.peer if isinstance(receive.peer, int) else None
    return comm.identity, source, receive.tag if isinstance(receive.tag, int) else None


def covering(pattern: Pattern) -> set[Pattern]:
    identity, source, tag = pattern
    return {pattern, (identity, None, tag), (identity, source, None), (identity, None, None)}


def pending_receives(rank: Rank) -> list[Operation]:
    """The rank's receives, in the order in which MPI matches them."""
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
        self._vague: set[int | None] = set()  # sources of which only a count is known
        self._claimed: Counter[Pattern] = Counter()
        self._takers: Counter[Pattern] = Counter()  # receives that may have one, by pattern
        self._within: Counter[Pattern] = Counter()  # the same, under each pattern that covers it
        self._half_wild: Counter[tuple[int, bool]] = Counter()
        self._served: set[int] = set()
        for route, count in due:
            if route.tag is None:
                self._vague |= {route.source, None}
            else:
                for wider in covering((route.identity, route.source, route.tag)):
                    self._messages[wider] += count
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
        return pattern[1] in self._vague

    def may_hold(self, pattern: Pattern) -> bool:
        """Whether a message may be left for it after the receives so far."""
        left = (self._messages[wider] - self._claimed[wider] for wider in covering(pattern))
        return self._is_vague(pattern) or min(left) > 0

    def _serve(self, operation: Operation, pattern: Pattern, claims: bool) -> None:
        identity, source, tag = pattern
        wider = covering(pattern)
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
            return sum(self._takers[p] for p in covering((route.identity, route.source, route.tag)))
        return len(self._served)


class Traffic:
    def __init__(self, ranks: Sequence[Rank], uncertain: UncertainCounts, consistent: bool) -> None:
        self.counts = Channels(ranks, consistent)
        self.channels = self.counts.by_route
        self.ranks = self.counts.ranks
        self.consistent = consistent
        self._inboxes: dict[int, Inbox] = {}
        self._due: dict[int, list[tuple[Route, int]]] = {}
        self._routes: dict[int, list[Route]] = {}
        self._unfinished: dict[int, dict[Route, list[int]]] = {}
        self.uncertain = set(uncertain.messages)
        self.blind_spots = list(self.counts.blind_spots)
        if self.counts.is_lost:
            self.uncertain.add(0)
        # By rank and direction, and then as patterns of the other rank.
        self._overcounted: dict[tuple[int, str], set[Pattern]] = {}
        for rank in ranks:
            self._note_overcounts(rank)
        for route, channel in self.channels.items():
            if channel.due > 0 and channel.is_known:
                self._due.setdefault(route.target, []).append((route, channel.due))
            elif channel.due < 0 and consistent and not self.is_uncertain(route.identity):
                self.uncertain.add(route.identity)
                reason = (
                    f"rank {route.target} received more than rank {route.source} was seen to send,"
                    " so some calls pass the shim by"
                )
                pair = sorted({route.source, route.target})
                self.blind_spots.append(BlindSpot(("deadlocks", "messages"), reason, pair))

    def _note_overcounts(self, rank: Rank) -> None:
        for counter in rank.counters:
            if counter.kind in ("lost", "unsent"):
                pattern = counter.identity, counter.peer if counter.peer >= 0 else None, counter.tag
                self._overcounted.setdefault((rank.rank, counter.kind), set()).add(pattern)
        for request in rank.requests:
            is_undecided = request.cancelled and request.state == "active"
            if is_undecided and (route := route_of_send(rank.rank, request.arguments)):
                pattern = route.identity, route.target, route.tag
                self._overcounted.setdefault((rank.rank, "unsent"), set()).add(pattern)

    def is_uncertain(self, identity: int) -> bool:
        return bool(self.uncertain) and (not identity or bool({0, identity} & self.uncertain))

    def may_be_overcounted(self, route: Route) -> bool:
        """Whether fewer of its messages may be due than were counted."""
        channel = self.channels.get(route)
        if self.is_uncertain(route.identity) or (channel and not channel.is_known):
            return True
        for end, peer in (
            ((route.target, "lost"), route.source),
            ((route.source, "unsent"), route.target),
        ):
            unsure = self._overcounted.get(end)
            patterns = (p for i in (0, route.identity) for p in covering((i, peer, route.tag)))
            if unsure and (route.tag is None or not unsure.isdisjoint(patterns)):
                return True
        return False

    def routes_to(self, target: int) -> list[Route]:
        if not self._routes:
            for route in self.channels:
                self._routes.setdefault(route.target, []).append(route)
        return self._routes.get(target, [])

    def inbox(self, rank: int) -> Inbox:
        if rank not in self._inboxes:
            self._inboxes[rank] = Inbox(self.ranks[rank], self._due.get(rank, ()))
        return self._inboxes[rank]

    def unwanted(self) -> Iterator[tuple[Route, Channel, int]]:
        """The routes with messages that no receive can have, and how many."""
        for target, due in self._due.items():
            for route, count in due if target in self.ranks else ():
                spare = count - self.inbox(target).takers(route)
                if spare > 0 and not self.may_be_overcounted(route):
                    yield route, self.channels[route], spare

    def unfinished(self, route: Route) -> list[int]:
        """The ordinals of its sends that have not completed."""
        if route.source not in self._unfinished:
            own = self._unfinished[route.source] = {}
            for one, ordinal in unfinished_sends(self.ranks[route.source]):
                own.setdefault(one, []).append(ordinal)
        return self._unfinished[route.source].get(route, [])

    def may_be_matched(self, route: Route, ordinal: int) -> bool:
        """Whether a receive may have taken that message of the route."""
        channel = self.channels.get(route)
        if (
            not channel
            or not ordinal
            or route.target not in self.ranks
            or self.may_be_overcounted(route)
        ):
            return True
        takers = self.inbox(route.target).takers(route)
        if channel.knows_place_of(ordinal):
            return channel.received + takers >= ordinal
        return takers > 0 or channel.due < len(self.unfinished(route))
