"""Holds what each rank sent against what each received, to see which messages are still due.

Wherever the counters leave room for doubt, an operation counts as one that may still complete.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from typing import Optional, TypeVar, Union

from ...model import Arguments, BlindSpot, Call, Rank, Request
from ...model.calls import kind_of, traits_of
from ..counts.uncertain import UncertainCounts
from .channels import Channel, Channels, Route, route_of_send, unfinished_sends

Operation = Union[Call, Request]
# A communicator's identity, a source and a tag. None is a wildcard.
Pattern = tuple[int, Optional[int], Optional[int]]
Key = TypeVar("Key", bound=Hashable)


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


def _itself(pattern: Pattern) -> set[Pattern]:
    return {pattern}


def _has_wildcards(rank: Rank) -> bool:
    for operation in rank.operations:
        receive = operation.arguments.recv
        if receive and (receive.peer == "any" or receive.tag == "any"):
            return True
    return False


def _matching_order(operation: Operation) -> tuple[bool, float]:
    has_its_message = kind_of(name_of(operation)) in ("matched_recv", "probe", "poll")
    return not has_its_message, operation.order if isinstance(operation, Request) else 2**64


def pending_receives(rank: Rank) -> list[Operation]:
    """The rank's receives, in the order in which MPI matches them."""
    operations: list[Operation] = [
        r
        for r in rank.requests
        if r.state == "matched" or (r.state == "active" and traits_of(r.call).receives)
    ]
    operations += [call for call in rank.calls if traits_of(call.name).receives]
    if len(operations) > 1:
        operations.sort(key=_matching_order)
    return operations


def _add(counts: dict[Key, int], keys: Iterable[Key], amount: int) -> None:
    """A Counter takes ten times as long to make, and there are several for each rank."""
    for key in keys:
        counts[key] = counts.get(key, 0) + amount


class Inbox:
    """The messages due to one rank, and which of its receives may have one."""

    __slots__ = "_covering", "_left", "_served", "_takers", "_vague"

    def __init__(self, rank: Rank, due: Sequence[tuple[Route, int]]) -> None:
        # Only a wildcard can ask for the wider patterns, or take from them.
        self._covering = covering if due and _has_wildcards(rank) else _itself
        self._left: dict[Pattern, int] = {}  # the messages that no receive has claimed
        self._takers: dict[Pattern, int] = {}  # receives that may have one, by pattern
        self._served: dict[int, None] = {}
        vague = [route.source for route, _ in due if route.tag is None]
        # The sources of which only a count is known.
        self._vague: Container[int | None] = {*vague, None} if vague else ()
        for (source, _, identity, tag), count in due:
            if tag is not None:
                _add(self._left, self._covering((identity, source, tag)), count)
        if due:
            self._serve(rank)

    def _serve(self, rank: Rank) -> None:
        messages, takers = self._left.copy(), self._takers
        within: dict[Pattern, int] = {}  # the takers, under each pattern that covers theirs
        half_wild: dict[tuple[int, bool], int] = {}
        # The order between threads is not known.
        in_order = len([thread for thread in rank.threads if thread.history]) <= 1
        for operation in pending_receives(rank):
            pattern = pattern_of(operation.arguments)
            if pattern and isinstance(operation, Request) and operation.taken:
                pattern = pattern[0], *operation.taken
            if not pattern or not self.may_hold(pattern):
                continue
            identity, source, tag = pattern
            wider = self._covering(pattern)
            rivals = within.get(pattern, 0)
            rivals += sum([takers.get(other, 0) for other in wider if other != pattern])
            if (source is None) != (tag is None):
                rivals += half_wild.get((identity, tag is None), 0)
                _add(half_wild, [(identity, source is None)], 1)
            cancelled = isinstance(operation, Request) and operation.cancelled
            if in_order and not cancelled and source not in self._vague:
                # If it has none after all, then none is left for its own pattern either way.
                _add(self._left, wider if messages.get(pattern, 0) > rivals else [pattern], -1)
            _add(takers, [pattern], 1)
            _add(within, wider, 1)
            self._served[id(operation)] = None

    def may_hold(self, pattern: Pattern) -> bool:
        """Whether a message may be left for one of the rank's patterns after its receives."""
        if pattern[1] in self._vague:
            return True
        left = self._left
        return pattern in left and all(left.get(p, 0) > 0 for p in self._covering(pattern))

    def may_have_served(self, operation: Operation) -> bool:
        return id(operation) in self._served

    def takers(self, route: Route) -> int:
        """How many of the pending receives may have a message of this route."""
        source, _, identity, tag = route
        if tag is None or not self._served:
            return len(self._served)
        return sum([self._takers.get(p, 0) for p in self._covering((identity, source, tag))])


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
        if not self._overcounted:
            return False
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
