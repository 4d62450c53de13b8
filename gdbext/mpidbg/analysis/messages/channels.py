"""Pairs the two ends of each channel, and works out how many of its messages are still due."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from ...model import Arguments, BlindSpot, CallCounter, ChannelEnd, Comm, Rank
from ...model.slots import slotted
from ..counts.sketch import CAPACITY, Key, Sketch, key_of

_TIMES = attrgetter("times")


class Route(NamedTuple):
    """Where a message goes. Identity 0 and no tag stand for all that cannot be told apart."""

    source: int
    target: int
    identity: int
    tag: int | None


def route_of_send(source: int, arguments: Arguments) -> Route | None:
    send, comm = arguments.send, arguments.comm
    if not send or not comm or not isinstance(send.peer, int) or not isinstance(send.tag, int):
        return None
    return Route(source, send.peer, comm.identity, send.tag) if comm.identity else None


def _end_of(counters: Sequence[CallCounter]) -> ChannelEnd | None:
    if not counters:
        return None
    return counters[0].end or _plain_end(sum([counter.times for counter in counters]))


_plain_end = lru_cache(maxsize=1024)(ChannelEnd)  # most channels of a job have counted alike


@slotted
@dataclass
class Channel:
    """Ordinals are the sender's, unless it says otherwise."""

    sends: list[CallCounter] = field(default_factory=list)
    receives: list[CallCounter] = field(default_factory=list)
    sending: ChannelEnd | None = None
    receiving: ChannelEnd | None = None
    due: int = 0
    is_exact: bool = True  # it has never left the table of either rank
    is_known: bool = True  # `due` is
    lines: Sequence[CallCounter] = ()  # that may have sent what `sends` lacks

    @property
    def sent(self) -> int:
        return self.sending.latest if self.sending else 0

    @property
    def received(self) -> int:
        return self.sent - self.due

    @property
    def shift(self) -> int:
        """What to add to the receiver's ordinals to get the sender's."""
        return self.received - self.receiving.latest if self.receiving else 0

    @property
    def is_whole(self) -> bool:
        """Its counters hold all its messages."""
        sending, receiving = self.sending, self.receiving
        is_folded = (sending and sending.folded) or (receiving and receiving.folded)
        return self.is_exact and not is_folded

    @property
    def is_ordered(self) -> bool:
        sending, receiving = self.sending, self.receiving
        return not ((sending and sending.unordered) or (receiving and receiving.unordered))

    def knows_place_of(self, ordinal: int) -> bool:
        return bool(self.sending and not self.sending.unordered and ordinal > self.sending.base)

    def senders_of(self, ordinal: int) -> list[CallCounter]:
        """The counters that may have counted that message, the likeliest first."""
        around = [counter for counter in self.sends if counter.first <= ordinal <= counter.last]
        if exact := [counter for counter in around if ordinal in (counter.first, counter.last)]:
            return exact
        may_be_folded = not self.sending or ordinal <= self.sending.folded
        around.sort(key=lambda counter: -counter.last)
        return [*around, *(self.lines if may_be_folded else ())] or self.sends


def _key(route: Route) -> Key:
    return key_of(route.source, route.target, route.identity, (route.tag or 0) % 2**32)


def _counted(end: ChannelEnd | None) -> int:
    return end.latest - end.base if end else 0


def _used(counters: list[CallCounter]) -> list[CallCounter]:
    return [*filter(_TIMES, counters)] if not all(map(_TIMES, counters)) else counters


def unfinished_sends(rank: Rank) -> Iterator[tuple[Route, int]]:
    """The routes and ordinals of the rank's sends that have not completed."""
    active = [request.arguments for request in rank.requests if request.state == "active"]
    for arguments in *active, *(call.arguments for call in rank.calls):
        if route := route_of_send(rank.rank, arguments):
            yield route, arguments.ordinal


class Channels:
    def __init__(self, ranks: Sequence[Rank], consistent: bool) -> None:
        self.ranks = {rank.rank: rank for rank in ranks}
        self.by_route: dict[Route, Channel] = {}
        self.blind_spots: list[BlindSpot] = []
        self.is_lost = False  # nothing is known of the messages that are due
        self._consistent = consistent
        self._comms: dict[int, dict[int, Comm]] = {}
        self._folders = {rank.rank for rank in ranks if "channels" in rank.sketches}
        for rank in ranks:
            for counter in rank.counters:
                if counter.kind == "send":
                    self._channel(rank.rank, counter.peer, counter).sends.append(counter)
                elif counter.kind == "recv":
                    self._channel(counter.peer, rank.rank, counter).receives.append(counter)
        for route, channel in self.by_route.items():
            self._pair(route, channel)
        if self._folders and consistent:
            self._recover()
        for route, channel in self.by_route.items():
            if channel.due > 0 and not channel.is_whole:
                channel.lines = channel.lines or self._likely_senders(route)

    def _channel(self, source: int, target: int, counter: CallCounter) -> Channel:
        route = Route(source, target, counter.identity, counter.tag)
        return self.by_route.get(route) or self.by_route.setdefault(route, Channel())

    def _is_fresh(self, number: int, end: ChannelEnd | None, route: Route) -> bool:
        if end or number not in self._folders:
            return not (end and end.base)
        if number not in self._comms:
            rank = self.ranks[number]
            self._comms[number] = {c.identity: c for c in (*rank.comms, *rank.freed_comms)}
        comm = self._comms[number].get(route.identity)
        return bool(comm and route.tag not in comm.folded_tags)

    def _pair(self, route: Route, channel: Channel) -> None:
        channel.sending, channel.receiving = _end_of(channel.sends), _end_of(channel.receives)
        channel.due = _counted(channel.sending) - _counted(channel.receiving)
        channel.is_known = channel.is_exact = self._is_fresh(
            route.source, channel.sending, route
        ) and self._is_fresh(route.target, channel.receiving, route)
        channel.sends, channel.receives = _used(channel.sends), _used(channel.receives)

    def _recover(self) -> None:
        """Adds what the sketches hold of the channels that have left a table."""
        partial = {route: c for route, c in self.by_route.items() if not c.is_exact}
        live = {_key(route): channel.due for route, channel in partial.items() if channel.due}
        pending = Counter(
            _key(route)
            for number in self._folders
            for route, _ in unfinished_sends(self.ranks[number])
            if route in partial or route not in self.by_route
        )
        counts = Sketch(self.ranks.values(), "channels").counts(live, [pending] if pending else [])
        for channel in partial.values():
            channel.due, channel.is_known = 0, True
        if counts is None:
            self._recover_pairs(partial)
        for (source, target, (identity, tag, *_)), due in (counts or {}).items():
            route = Route(source, target, identity, (tag + 2**31) % 2**32 - 2**31)
            self.by_route.setdefault(route, Channel(is_exact=False)).due = due

    def _recover_pairs(self, partial: dict[Route, Channel]) -> None:
        """With too many channels out of balance, each pair of ranks has one count for them."""
        dues: Counter[tuple[int, int]] = Counter()
        for pair, by_signature in (self.signature_counts or {}).items():
            dues[pair] += sum(by_signature.values())
        for route, channel in self.by_route.items():
            if channel.is_exact and not channel.is_whole:
                dues[route[:2]] -= channel.due
        pairs = {pair for pair, due in dues.items() if due}
        unanswered: dict[tuple[int, int], list[CallCounter]] = {}
        for route, channel in partial.items():
            channel.is_known = route[:2] not in pairs and self.signature_counts is not None
            if not channel.receives:
                unanswered.setdefault(route[:2], []).extend(channel.sends)
        for pair in pairs:
            route = Route(*pair, 0, None)
            lines = _most_common_line(unanswered.get(pair, []))
            self.by_route[route] = Channel(due=dues[pair], is_exact=False, lines=lines)
        self.is_lost = self.signature_counts is None
        if pairs or self.is_lost:
            reason = (
                f"over {CAPACITY:,} tags or communicators have messages that are not yet received,"
                " which is too many to tell apart"
            )
            ranks = sorted({rank for pair in pairs for rank in pair} or self._folders)
            self.blind_spots.append(BlindSpot(("deadlocks", "messages"), reason, ranks))

    @cached_property
    def signature_counts(self) -> dict[tuple[int, int], dict[int, int]] | None:
        """Sent less received on the channels that are not whole, by pair and signature's hash.

        None if there are too many to tell.
        """
        if not self._consistent or not any("types" in r.sketches for r in self.ranks.values()):
            return {}
        live: Counter[Key] = Counter()
        for route, channel in self.by_route.items():
            for sign, counters in (
                () if channel.is_whole else ((1, channel.sends), (-1, channel.receives))
            ):
                for counter in counters:
                    live[key_of(route.source, route.target, counter.signature_hash)] += (
                        sign * counter.times
                    )
        counts = Sketch(self.ranks.values(), "types").counts(live)
        pairs: dict[tuple[int, int], dict[int, int]] = {}
        for (source, target, words), count in (counts or {}).items():
            pairs.setdefault((source, target), {})[words[0]] = count
        return None if counts is None else pairs

    def lines_of(self, route: Route, kind: str) -> list[CallCounter]:
        """The folded lines of one end that may have used the route."""
        number, peer = route[:2] if kind == "send" else (route.target, route.source)
        return [
            line
            for line in (self.ranks[number].folded_lines if number in self.ranks else ())
            if line.kind == kind
            and line.peer in (peer, -1)
            and (not route.identity or line.identity in (route.identity, 0))
            and (
                route.tag is None
                or route.tag in range(line.first, line.last + 1, line.tag_stride or 1)
            )
        ]

    def _likely_senders(self, route: Route) -> list[CallCounter]:
        """The lines that may have sent a message that is due. A rare one is likeliest wrong."""
        lines = self.lines_of(route, "send")
        spare = (self.signature_counts or {}).get(route[:2], {})
        likely = [line for line in lines if spare.get(line.signature_hash, 0) > 0]
        return sorted(likely or lines, key=lambda line: line.times)


def _most_common_line(counters: Iterable[CallCounter]) -> list[CallCounter]:
    counters = list(counters)
    sites = Counter(counter.site for counter in counters)
    return [max(counters, key=lambda counter: sites[counter.site])] if counters else []
