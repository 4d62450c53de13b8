"""Messages that are received as another type than they were sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...model import (
    BlindSpot,
    Call,
    CallCounter,
    ChannelEnd,
    Finding,
    Location,
    Severity,
    kinds,
    roles,
)
from ...model.findings import Side
from ...phrases import counted, short_site
from ..causes import Cause
from ..counts.signatures import LENIENT, PEDANTIC, SIGNS, Strictness, first_difference, has_bytes
from ..counts.sketch import CAPACITY
from ..detectors import Stage, detector
from ..facts import Facts
from ..pickling import may_pickle
from .channels import Channel, Route
from .traffic import Pattern, Traffic, covering, pattern_of, pending_receives
from .wording import describe_content, describe_route

# Of one channel, since pairing them is cubic.
_MOST_SIGNATURES = 64
_MOST_CANDIDATES = 100
_MOST_RIVALS = 2
_ROLES = {"send": roles.SENT, "recv": roles.RECEIVED}
_ANY_NUMBER = 1 << 62

_PICKLED = "mpi4py's lower-case calls pickle their data. Pair send with recv, and Send with Recv."
_VERDICTS: dict[Strictness, tuple[Severity, str]] = {
    LENIENT: ("error", "MPI copies the bytes without converting them. Use one type on both sides."),
    SIGNS: ("warning", "A negative or very large value would change its meaning on the way."),
    PEDANTIC: ("note", "This does no harm between machines of one kind."),
}


class _Mismatch(NamedTuple):
    send: CallCounter
    receive: CallCounter
    times: int = 1
    rivals: Sequence[CallCounter] = ()  # other lines, which may have been one of its ends instead

    @property
    def ends(self) -> tuple[CallCounter, CallCounter]:
        return self.send, self.receive


def _agree(send: CallCounter, receive: CallCounter, strict: Strictness) -> bool:
    """A message matches a prefix, so a difference counts only if the shortest one reached it."""
    offset = first_difference(send.signature, receive.signature, strict)
    return offset is None or max(send.least_bytes, receive.least_bytes) <= offset


def _may_pair(send: CallCounter, receive: CallCounter, strict: Strictness) -> bool:
    """An empty message has no type, but it can only be received as an empty one."""
    for one, other in (send, receive), (receive, send):
        if one.bytes == 0 and other.least_bytes > 0:
            return False
    return _agree(send, receive, strict)


def _may_share_a_channel(send: CallCounter, receive: CallCounter, strict: Strictness) -> bool:
    """Like _may_pair(), for folded lines, whose ranges are those of their tags."""
    is_apart = max(send.first, receive.first) > min(send.last, receive.last) or (
        send.identity and receive.identity and send.identity != receive.identity
    )
    return send.signature == receive.signature or (
        not is_apart and _may_pair(send, receive, strict)
    )


def _by_signature(counters: Sequence[CallCounter]) -> list[CallCounter]:
    joined: dict[str, CallCounter] = {}
    for counter in counters:
        so_far = joined.get(counter.signature) or counter._replace(times=0, ordinal_sum=0)
        joined[counter.signature] = so_far._replace(
            times=so_far.times + counter.times,
            ordinal_sum=so_far.ordinal_sum + counter.ordinal_sum,
            least_bytes=min(so_far.least_bytes, counter.least_bytes),
            most_bytes=max(so_far.most_bytes, counter.most_bytes),
            first=min(so_far.first, counter.first),
            last=max(so_far.last, counter.last),
            identity=counter.identity if counter.identity == so_far.identity else 0,
        )
    return [counter for counter in joined.values() if counter.times > 0]


def _unmatched(
    sends: list[CallCounter],
    receives: list[CallCounter],
    strict: Strictness,
    may_pair: Callable[[CallCounter, CallCounter, Strictness], bool] = _may_pair,
) -> tuple[set[str], set[str], int]:
    """Pairs as many messages as it can with sends that agree, given one counter of each signature.

    Returns the signatures that are left over on each side, and how many receives are.
    """
    sent, received = ({t.signature: t.times for t in side} for side in (sends, receives))
    surplus = {signature for signature, n in sent.items() if n > received.get(signature, 0)}
    if len(receives) > _MOST_SIGNATURES:  # leaving receives out can only hide a mismatch
        receives = [t for t in receives if t.times > sent.get(t.signature, 0)][:_MOST_SIGNATURES]
    partners = [[i for i, s in enumerate(sends) if may_pair(s, r, strict)] for r in receives]
    spare = [counter.times for counter in sends]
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
    for receive, counter in enumerate(receives):
        wanted = counter.times
        while wanted and (moved := place(receive, wanted, set(), {receive})):
            wanted -= moved
        if wanted:
            short[counter.signature] = wanted
    left = {counter.signature for counter, count in zip(sends, spare) if count}
    return left & surplus or left, set(short), sum(short.values())


def _swapped(channel: Channel) -> _Mismatch | None:
    """Both sides have the same types, but a type's messages have other places in the order."""
    sends, receives = _by_signature(channel.sends), _by_signature(channel.receives)
    if channel.due or not channel.is_ordered or len(sends) > _MOST_SIGNATURES:
        return None
    for send in sends:
        twin = next((counter for counter in receives if counter.signature == send.signature), None)
        if twin is None or twin.ordinal_sum == send.ordinal_sum:
            continue
        # Only if these two can be paired with nothing but each other.
        pairs = [(send, r) for r in receives] + [(s, twin) for s in sends if s is not send]
        if sum(_may_pair(s, r, LENIENT) for s, r in pairs) == 1:
            own = [counter for counter in channel.sends if counter.signature == send.signature]
            return _likeliest(own, channel.receives, LENIENT, 1)
    return None


def _likeliest(
    sends: Sequence[CallCounter], receives: Sequence[CallCounter], strict: Strictness, times: int
) -> _Mismatch | None:
    """Which of these lines may have had that many wrong messages."""

    def unlikeliness(pair: _Mismatch) -> tuple[bool, bool, int]:
        one, other = pair.send, pair.receive
        apart = max(one.first, other.first) > min(one.last, other.last)
        return apart, not {one.first, one.last} & {other.first, other.last}, one.times + other.times

    rarest = [sorted(side, key=lambda t: t.times)[:_MOST_CANDIDATES] for side in (sends, receives)]
    pairs = [_Mismatch(s, r) for s in rarest[0] for r in rarest[1] if not _agree(s, r, strict)]
    if not pairs:
        return None
    best, *others = sorted(pairs, key=unlikeliness)
    nearness = unlikeliness(best)[:2]
    as_likely = (pair for pair in others if unlikeliness(pair)[:2] == nearness)
    lines = {(end.kind, end.site.place): end for pair in (best, *as_likely) for end in pair.ends}
    # Where all of an end's messages are wrong, so are all of its lines.
    unsure = {side[0].kind for side in (sends, receives) if sum(t.times for t in side) > times}
    rivals = [end for end in [*lines.values()][2:] if end.kind in unsure]
    return best._replace(times=times, rivals=rivals)


def _by_counts(channel: Channel, strict: Strictness) -> _Mismatch | None:
    """Finds a type that was received more often than anything that agrees with it was sent."""
    left, lacking, count = _unmatched(
        _by_signature(channel.sends), _by_signature(channel.receives), strict
    )
    if not count:
        return _swapped(channel) if strict == LENIENT else None
    return _likeliest(
        [counter for counter in channel.sends if counter.signature in left],
        [counter for counter in channel.receives if counter.signature in lacking],
        strict,
        count,
    )


class _Order:
    """One end's counters by the sender's ordinals, as far as those are certain."""

    def __init__(
        self, counters: Sequence[CallCounter], end: ChannelEnd, shift: int, horizon: int
    ) -> None:
        self._shift, self._folded, self._horizon = shift, end.folded, horizon
        self._spanning = [counter for counter in counters if counter.times > 2]
        self.points = {
            ordinal + shift: counter
            for counter in counters
            for ordinal in (counter.first, counter.last)
            if end.base < ordinal <= horizon
        }

    def bytes_at(self, ordinal: int) -> int | None:
        return self.points[ordinal].bytes_at(ordinal - self._shift)

    def candidates(self, ordinal: int) -> list[CallCounter]:
        """One of them has counted that message. Empty if that is not known."""
        if ordinal in self.points:
            return [self.points[ordinal]]
        own = ordinal - self._shift
        if not self._folded < own <= self._horizon or len(self._spanning) > _MOST_CANDIDATES:
            return []
        return [counter for counter in self._spanning if counter.first < own < counter.last]


class _TypeCheck:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._oldest: dict[int, dict[Pattern, int]] = {}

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
            tallied = _by_counts(channel, strict) if can_count else None
            placed = _by_order(*orders, strict) if orders else None
            if placed and tallied:
                placed = placed._replace(times=tallied.times)
            if mismatch := placed or tallied:
                return _finding(route, mismatch, strict)
        return None

    def _folded_ends(self, route: Route) -> tuple[list[CallCounter], list[CallCounter]]:
        """All that two ranks have counted outside their whole channels, in the form of lines."""
        sends, receives = (self._traffic.counts.lines_of(route, kind) for kind in ("send", "recv"))
        for one in self._traffic.routes_to(route.target):
            channel, tag = self._traffic.channels[one], one.tag or 0
            if one.source == route.source and not channel.is_whole:
                sends += (counter._replace(first=tag, last=tag) for counter in channel.sends)
                receives += (counter._replace(first=tag, last=tag) for counter in channel.receives)
        return sends, receives

    def _folded(self, pair: tuple[int, int], counts: dict[int, int]) -> Finding | BlindSpot | None:
        """Judges two ranks' old messages by how many more were sent than received of each type."""
        route = Route(*pair, 0, None)
        sends, receives = self._folded_ends(route)
        spelt = {counter.signature_hash: counter.signature for counter in (*sends, *receives)}
        net: Counter[str] = Counter()
        for signature_hash, count in counts.items():
            net[spelt.get(signature_hash, "")] += count
        # What cancels may have been paired otherwise, so there is any number of it on both sides.
        shared = {counter.signature for counter in sends} & {
            counter.signature for counter in receives
        }

        def mismatch(strict: Strictness, plentiful: set[str]) -> _Mismatch | None:
            supply, demand = (
                [
                    t._replace(times=max(sign * net[t.signature], 0) + spare)
                    for t in _by_signature(counters)
                    for spare in [_ANY_NUMBER if t.signature in plentiful else 0]
                ]
                for sign, counters in ((1, sends), (-1, receives))
            )
            may_pair = _may_share_a_channel if plentiful else _may_pair
            left, lacking, count = _unmatched(supply, demand, strict, may_pair)
            found = _likeliest(
                [
                    counter
                    for counter in sends
                    if counter.signature in left and net[counter.signature] > 0
                ],
                [t for t in receives if t.signature in lacking and net[t.signature] < 0],
                strict,
                count,
            )
            return found if count else None

        # A send that is uncounted, or of a type that is forgotten, may agree with anything.
        is_counted = all(h in spelt for h, count in counts.items() if count > 0) and not any(
            self._traffic.is_uncertain(counter.identity) for counter in receives
        )
        for strict in _VERDICTS:
            if suspicion := mismatch(strict, set()):
                if is_counted and (proof := mismatch(strict, shared)):
                    return _finding(route, proof, strict)
                return _unproven(pair, suspicion) if strict == LENIENT else None
        return None

    def results(self) -> Iterator[Finding | BlindSpot]:
        traffic, accused = self._traffic, set()
        for route, channel in traffic.channels.items():
            if (
                channel.sends
                and channel.receives
                and len({counter.signature for counter in channel.sends + channel.receives}) > 1
                and not traffic.may_be_overcounted(route)
                and (found := self._on_channel(route, channel))
            ):
                if found.severity == "error":
                    accused.add(route[:2])
                yield found
        counts = traffic.counts.signature_counts
        if counts is None:
            reason = (
                f"over {CAPACITY:,} datatypes were sent as one type and received as another,"
                " so the types of old messages are not compared"
            )
            folders = [number for number, r in traffic.ranks.items() if "types" in r.sketches]
            yield BlindSpot(["messages"], reason, folders)
        for pair, own in counts.items() if counts else ():
            if pair not in accused and min(own.values()) < 0 and (old := self._folded(pair, own)):
                yield old


def _by_order(sent: _Order, received: _Order, strict: Strictness) -> _Mismatch | None:
    """The first message whose two ends are both known well enough, and disagree."""
    for ordinal in sorted(sent.points.keys() | received.points.keys()):
        own, other = (sent, received) if ordinal in sent.points else (received, sent)
        known, size = own.points[ordinal], own.bytes_at(ordinal)
        partners = [counter for counter in other.candidates(ordinal) if _may_have(counter, size)]
        if partners and not any(_agree(known, partner, strict) for partner in partners):
            best, *rivals = _ranked(partners, known)
            return _Mismatch(*((known, best) if own is sent else (best, known)), rivals=rivals)
    return None


def _may_have(counter: CallCounter, size: int | None) -> bool:
    is_unknown = size is None or min(size, counter.least_bytes) < 0
    return is_unknown or counter.least_bytes <= (size or 0) <= counter.most_bytes


def _ranked(counters: Sequence[CallCounter], partner: CallCounter) -> list[CallCounter]:
    """The lines that may be the other end of the partner's message, the nearest first."""
    lines = {counter.site.place: counter for counter in counters}.values()
    own = {frame.function for frame in partner.site.callers} | {_function(partner)}
    return sorted(
        lines,
        key=lambda t: (
            _function(t) != _function(partner),
            sum(frame.function not in own for frame in t.site.callers),
        ),
    )


def _function(counter: CallCounter) -> str | None:
    return counter.site.where.function if counter.site.where else None


def _rival_lines(rivals: Sequence[CallCounter]) -> list[Location]:
    lines = [Location(_ROLES[t.kind], t.site, "or here") for t in rivals[:_MOST_RIVALS]]
    if unshown := len(rivals) - len(lines):
        lines[-1] = lines[-1]._replace(detail=f"or here, or on {counted(unshown, 'other line')}")
    return lines


def _finding(route: Route, mismatch: _Mismatch, strict: Strictness) -> Finding | None:
    send, receive, times, rivals = mismatch
    severity, advice = _VERDICTS[strict]
    if severity == "note" and len(rivals) > _MOST_RIVALS:
        return None  # it is harmless, and its lines would be a guess
    pickled = any(may_pickle(t.site) and has_bytes(t.signature) for t in (send, receive))
    sent = f"as {describe_content(send)}, {describe_route(route, send)}"
    return Finding.of(
        kinds.TYPE_MISMATCH,
        "a message is received as another type than it was sent",
        [route.source, route.target],
        [
            Location(roles.RECEIVED, receive.site, f"as {describe_content(receive)}"),
            Location(roles.SENT, send.site, sent),
            *_rival_lines(rivals),
        ],
        _PICKLED if pickled else advice,
        severity=severity,
        count=times,
        sides=[Side([route.target], receive.site), Side([route.source], send.site)],
    )


def _unproven(pair: tuple[int, int], suspicion: _Mismatch) -> BlindSpot:
    reason = (
        f"old messages from {short_site(suspicion.send.site)} may have been received as another"
        f" type at {short_site(suspicion.receive.site)}, but too little is left to tell"
    )
    return BlindSpot(["messages"], reason, sorted({*pair}))


@detector(Stage.MISMATCH, Cause([kinds.TRUNCATION]))
def type_mismatches(facts: Facts) -> Iterator[Finding | BlindSpot]:
    if facts.checking and facts.has_all_calls:
        yield from _TypeCheck(facts.traffic).results()
