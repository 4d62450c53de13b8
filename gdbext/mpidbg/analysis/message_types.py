"""Messages that are received as another type than they were sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import BlindSpot, Call, ChannelEnd, Finding, Location, Severity, Tally
from .channels import Channel, Route
from .messages import describe_content, describe_route
from .pickling import may_pickle
from .signatures import LENIENT, PEDANTIC, SIGNS, Strictness, first_difference, has_bytes
from .sketch import CAPACITY
from .traffic import Pattern, Traffic, covering, pattern_of, pending_receives

# Of one channel, since pairing them is cubic.
_MOST_SIGNATURES = 64
_MOST_CANDIDATES = 100
_MOST_RIVALS = 2
_ROLES = {"send": "sent", "recv": "received"}
_ANY_NUMBER = 1 << 62

_PICKLED = "mpi4py's lower-case calls pickle their data. Pair send with recv, and Send with Recv."
_VERDICTS: dict[Strictness, tuple[Severity, str]] = {
    LENIENT: ("error", "MPI copies the bytes without converting them. Use one type on both sides."),
    SIGNS: ("warning", "A negative or very large value would change its meaning on the way."),
    PEDANTIC: ("note", "This does no harm between machines of one kind."),
}


class _Mismatch(NamedTuple):
    send: Tally
    receive: Tally
    times: int = 1
    rivals: Sequence[Tally] = ()  # of the same end, that may have counted it instead


def _agree(send: Tally, receive: Tally, strict: Strictness) -> bool:
    """A message matches a prefix, so a difference counts only if the shortest one reached it."""
    offset = first_difference(send.signature, receive.signature, strict)
    return offset is None or max(send.least_bytes, receive.least_bytes) <= offset


def _may_pair(send: Tally, receive: Tally, strict: Strictness) -> bool:
    """An empty message has no type, but it can only be received as an empty one."""
    for one, other in (send, receive), (receive, send):
        if one.bytes == 0 and other.least_bytes > 0:
            return False
    return _agree(send, receive, strict)


def _by_signature(tallies: Sequence[Tally]) -> list[Tally]:
    joined: dict[str, Tally] = {}
    for tally in tallies:
        so_far = joined.get(tally.signature) or tally._replace(times=0, ordinal_sum=0)
        joined[tally.signature] = so_far._replace(
            times=so_far.times + tally.times,
            ordinal_sum=so_far.ordinal_sum + tally.ordinal_sum,
            least_bytes=min(so_far.least_bytes, tally.least_bytes),
            most_bytes=max(so_far.most_bytes, tally.most_bytes),
        )
    return [tally for tally in joined.values() if tally.times > 0]


def _unmatched(
    sends: list[Tally], receives: list[Tally], strict: Strictness
) -> tuple[set[str], set[str], int]:
    """Pairs as many messages as possible with sends that agree, given one tally of each signature.

    Returns the signatures that are left over on each side, and how many receives are.
    """
    sent, received = ({t.signature: t.times for t in side} for side in (sends, receives))
    surplus = {signature for signature, n in sent.items() if n > received.get(signature, 0)}
    if len(receives) > _MOST_SIGNATURES:  # leaving receives out can only hide a mismatch
        receives = [t for t in receives if t.times > sent.get(t.signature, 0)][:_MOST_SIGNATURES]
    partners = [[i for i, s in enumerate(sends) if _may_pair(s, r, strict)] for r in receives]
    spare = [tally.times for tally in sends]
    paired: Counter[tuple[int, int]] = Counter()

    def place(receive: int, wanted: int, seen: set[int], moving: set[int]) -> int:
        for send in partners[receive]:
            if send in seen:
                continue
            seen.add(send)
            moved = min(wanted, spare[send])
            spare[send] -= moved
            for other in range(len(receives)):
                if not moved and paired[send, other] and other not in moving:
                    moving.add(other)
                    moved = place(other, min(wanted, paired[send, other]), seen, moving)
                    paired[send, other] -= moved
            if moved:
                paired[send, receive] += moved
                return moved
        return 0

    short = {}
    for receive, tally in enumerate(receives):
        wanted = tally.times
        while wanted and (moved := place(receive, wanted, set(), {receive})):
            wanted -= moved
        if wanted:
            short[tally.signature] = wanted
    left = {tally.signature for tally, count in zip(sends, spare) if count}
    return left & surplus or left, set(short), sum(short.values())


def _swapped(channel: Channel) -> _Mismatch | None:
    """Both sides have the same types, but a type's messages have other places in the order."""
    sends, receives = _by_signature(channel.sends), _by_signature(channel.receives)
    if channel.due or not channel.is_ordered or len(sends) > _MOST_SIGNATURES:
        return None
    for send in sends:
        twin = next((tally for tally in receives if tally.signature == send.signature), None)
        if twin is None or twin.ordinal_sum == send.ordinal_sum:
            continue
        # Only if these two can be paired with nothing but each other.
        pairs = [(send, r) for r in receives] + [(s, twin) for s in sends if s is not send]
        if sum(_may_pair(s, r, LENIENT) for s, r in pairs) == 1:
            own = [tally for tally in channel.sends if tally.signature == send.signature]
            return _likeliest(own, channel.receives, LENIENT)
    return None


def _likeliest(
    sends: Sequence[Tally], receives: Sequence[Tally], strict: Strictness
) -> _Mismatch | None:
    def doubt(pair: _Mismatch) -> tuple[bool, bool, int]:
        one, other = pair.send, pair.receive
        apart = max(one.first, other.first) > min(one.last, other.last)
        return apart, not {one.first, one.last} & {other.first, other.last}, one.times + other.times

    rarest = [sorted(side, key=lambda t: t.times)[:_MOST_CANDIDATES] for side in (sends, receives)]
    pairs = [_Mismatch(s, r) for s in rarest[0] for r in rarest[1] if not _agree(s, r, strict)]
    return min(pairs, key=doubt) if pairs else None


def _by_counts(channel: Channel, strict: Strictness) -> _Mismatch | None:
    """More were received as some type than were sent as any that agrees with it."""
    left, lacking, count = _unmatched(
        _by_signature(channel.sends), _by_signature(channel.receives), strict
    )
    if not count:
        return _swapped(channel) if strict == LENIENT else None
    pair = _likeliest(
        [tally for tally in channel.sends if tally.signature in left],
        [tally for tally in channel.receives if tally.signature in lacking],
        strict,
    )
    return pair and pair._replace(times=count)


class _Order:
    """One end's tallies by the sender's ordinals, as far as those are certain."""

    def __init__(self, tallies: Sequence[Tally], end: ChannelEnd, shift: int, horizon: int) -> None:
        self._shift, self._folded, self._horizon = shift, end.folded, horizon
        self._spanning = [tally for tally in tallies if tally.times > 2]
        self.points = {
            ordinal + shift: tally
            for tally in tallies
            for ordinal in (tally.first, tally.last)
            if end.base < ordinal <= horizon
        }

    def bytes_at(self, ordinal: int) -> int | None:
        return self.points[ordinal].bytes_at(ordinal - self._shift)

    def candidates(self, ordinal: int) -> list[Tally]:
        """One of them has counted that message. Empty if that is not known."""
        if ordinal in self.points:
            return [self.points[ordinal]]
        own = ordinal - self._shift
        if not self._folded < own <= self._horizon or len(self._spanning) > _MOST_CANDIDATES:
            return []
        return [tally for tally in self._spanning if tally.first < own < tally.last]


class TypeCheck:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._oldest: dict[int, dict[Pattern, int]] = {}
        self.blind_spots: list[BlindSpot] = []

    def _oldest_pending(self, route: Route) -> float:
        """The place of the first receive that may have one of its messages, but is not counted."""
        if route.target not in self._oldest:
            rank = self._traffic.ranks[route.target]
            oldest = self._oldest[route.target] = {}
            for receive in pending_receives(rank):
                pattern = pattern_of(receive.arguments)
                if pattern and (not isinstance(receive, Call) or len(rank.threads) > 1):
                    place = 0 if isinstance(receive, Call) else 2 * receive.order
                    oldest[pattern] = min(place, oldest.get(pattern, place))
        patterns = covering((route.identity, route.source, route.tag))
        return min(self._oldest[route.target].get(p, _ANY_NUMBER) for p in patterns)

    def _orders(self, route: Route, channel: Channel) -> tuple[_Order, _Order] | None:
        sending, receiving = channel.sending, channel.receiving
        if not (sending and receiving and channel.is_ordered):
            return None
        if self._oldest_pending(route) < receiving.last_posted:
            return None
        horizon = sending.horizon
        if not self._traffic.consistent:  # MPI may yet refuse or cancel a send
            horizon = min(horizon, min(self._traffic.unfinished(route), default=_ANY_NUMBER) - 1)
        return (
            _Order(channel.sends, sending, 0, horizon),
            _Order(channel.receives, receiving, channel.shift, receiving.horizon),
        )

    def _on_channel(self, route: Route, channel: Channel) -> Finding | None:
        sent, received = ({t.signature for t in side} for side in (channel.sends, channel.receives))
        is_small = len(sent) * len(received) <= _MOST_SIGNATURES
        orders = self._orders(route, channel)
        can_count = self._traffic.consistent and channel.is_whole
        for strict in _VERDICTS:
            offsets = (first_difference(one, other, strict) for one in sent for other in received)
            if is_small and all(offset is None for offset in offsets):
                continue
            counted = _by_counts(channel, strict) if can_count else None
            placed = _by_order(*orders, strict) if orders else None
            if placed and counted:
                placed = placed._replace(times=counted.times)
            if mismatch := placed or counted:
                return _finding(route, mismatch, strict)
        return None

    def _folded(self, pair: tuple[int, int], counts: dict[int, int]) -> Finding | None:
        """For two ranks, from how many more were sent than received of each signature."""
        route, channels = Route(*pair, 0, None), self._traffic.counts
        sends, receives = channels.lines_of(route, "send"), channels.lines_of(route, "recv")
        for one in self._traffic.routes_to(pair[1]):
            channel = self._traffic.channels[one]
            if one.source == pair[0] and not channel.is_whole:
                # As in a folded line, the range is that of the tags.
                sends += (t._replace(first=one.tag or 0, last=one.tag or 0) for t in channel.sends)
                receives += (
                    t._replace(first=one.tag or 0, last=one.tag or 0) for t in channel.receives
                )
        spelt = {tally.signature_hash: tally.signature for tally in (*sends, *receives)}
        net: Counter[str] = Counter()
        for signature_hash, count in counts.items():
            net[spelt.get(signature_hash, "")] += count
        # What cancels may have been paired otherwise, so there is any number of it on both sides.
        shared = {tally.signature for tally in sends} & {tally.signature for tally in receives}
        sides = [
            [
                t._replace(
                    times=max(sign * net[t.signature], 0) + _ANY_NUMBER * (t.signature in shared)
                )
                for t in _by_signature(tallies)
            ]
            for sign, tallies in ((1, sends), (-1, receives))
        ]
        if any(h not in spelt for h, count in counts.items() if count > 0):
            return None  # a send of a type that is forgotten may agree with anything
        for strict in _VERDICTS:
            left, lacking, count = _unmatched(sides[0], sides[1], strict)
            mismatch = _likeliest(
                [tally for tally in sends if tally.signature in left],
                [tally for tally in receives if tally.signature in lacking],
                strict,
            )
            if count and mismatch:
                return _finding(route, mismatch._replace(times=count), strict)
        return None

    def findings(self) -> Iterator[Finding]:
        traffic, accused = self._traffic, set()
        for route, channel in traffic.channels.items():
            signatures = {tally.signature for tally in (*channel.sends, *channel.receives)}
            is_mixed = len(signatures) > 1 and channel.sends and channel.receives
            if (
                is_mixed
                and not traffic.is_unsure(route)
                and (found := self._on_channel(route, channel))
            ):
                accused.add(route[:2])
                yield found
        counts = traffic.counts.signature_counts
        if counts is None:
            reason = (
                f"over {CAPACITY:,} datatypes were sent as one type and received as another,"
                " so the types of old messages are not compared"
            )
            folders = [number for number, r in traffic.ranks.items() if "types" in r.sketches]
            self.blind_spots.append(BlindSpot(["messages"], reason, folders))
        for pair, own in counts.items() if counts and not traffic.doubted else ():
            if pair not in accused and min(own.values()) < 0 and (found := self._folded(pair, own)):
                yield found


def _by_order(sent: _Order, received: _Order, strict: Strictness) -> _Mismatch | None:
    """The first message whose two ends are both known well enough, and disagree."""
    for ordinal in sorted(sent.points.keys() | received.points.keys()):
        sends, receives = sent.candidates(ordinal), received.candidates(ordinal)
        if sends and receives and not any(_agree(s, r, strict) for s in sends for r in receives):
            is_send = ordinal in sent.points
            known, others = (sends[0], receives) if is_send else (receives[0], sends)
            best, *rivals = _ranked(
                others, known, (sent if is_send else received).bytes_at(ordinal)
            )
            return _Mismatch(*((known, best) if is_send else (best, known)), rivals=rivals)
    return None


def _ranked(tallies: Sequence[Tally], partner: Tally, size: int | None) -> list[Tally]:
    """One for each line that may be the other end of a message, those nearest its own first."""
    fitting = [t for t in tallies if size is None or t.least_bytes <= size <= t.most_bytes]
    lines = {tally.site.place: tally for tally in fitting or tallies}.values()
    own = {frame.function for frame in partner.site.callers} | {_function(partner)}
    return sorted(
        lines,
        key=lambda t: (
            _function(t) != _function(partner),
            sum(frame.function not in own for frame in t.site.callers),
        ),
    )


def _function(tally: Tally) -> str | None:
    return tally.site.where.function if tally.site.where else None


def _finding(route: Route, mismatch: _Mismatch, strict: Strictness) -> Finding:
    send, receive, times, rivals = mismatch
    severity, advice = _VERDICTS[strict]
    pickled = any(may_pickle(t.site) and has_bytes(t.signature) for t in (send, receive))
    sent = f"as {describe_content(send)}, {describe_route(route, send)}"
    return Finding(
        "type-mismatch",
        severity,
        "a message is received as another type than it was sent",
        sorted({route.source, route.target}),
        [
            Location("received", receive.site, f"as {describe_content(receive)}"),
            Location("sent", send.site, sent),
            *(Location(_ROLES[t.kind], t.site, "or here") for t in rivals[:_MOST_RIVALS]),
        ],
        _PICKLED if pickled else advice,
        times,
    )
