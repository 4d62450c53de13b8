"""Messages that are longer than the buffer that receives them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...model import CallCounter, Finding, Location, Rank, Request, Severity, kinds, roles
from ...model.calls import traits_of
from ...model.elements import parts_of
from ...model.findings import Side
from ...model.observations import Abort, FatalError, Truncated, UncaughtException
from ...phrases import counted
from ..detectors import Stage, detector
from ..facts import Facts
from .channels import Route
from .traffic import Operation, Traffic, name_of, pattern_of, pending_receives
from .wording import describe_route

_MOST_GUESSES = 200_000  # of a receive and a route that it may have taken a message of
_NOUNS = {
    f"MPI_{noun.upper()}": noun
    for noun in ("byte", "char", "character", "double", "float", "int", "integer", "long", "real")
}


class _Sent(NamedTuple):
    route: Route
    counter: CallCounter
    bytes: int
    is_certain: bool = False  # it is this very message


def _amounts(receive: Operation, sent: _Sent | None) -> tuple[str, str]:
    """The message's length and its room, in one unit: ("20 doubles", "10 doubles")."""
    operand = receive.arguments.recv
    room = (operand.bytes or 0) if operand else 0
    signature = operand.datatype.signature if operand and operand.datatype else ""
    parts, length = parts_of(signature), sent.bytes if sent else room
    if len(parts) != 1 or (sent and sent.counter.signature != signature):
        return counted(length, "byte"), counted(room, "byte")
    name, _, size, _ = parts[0]
    one, other = (
        counted(n // size, _NOUNS[name]) if name in _NOUNS else f"{n // size} x {name}"
        for n in (length, room)
    )
    return one, other


def _finding(rank: Rank, receive: Operation, sent: _Sent | None, severity: Severity) -> Finding:
    length, room = _amounts(receive, sent)
    message = "a message is longer than the buffer that receives it"
    locations = [Location(roles.RECEIVED, receive.site, f"room for {room}")]
    if sent:
        message += f": {length}, room for {room.split()[0]}"
        detail = f"{length}, {describe_route(sent.route, sent.counter)}"
        locations.append(Location(roles.SENT, sent.counter.site, detail))
    advice = "Give the receive a larger buffer, or probe for the size first."
    if receive.site.is_python:
        advice += " mpi4py's irecv() has 32 KiB unless you pass one."
    ranks = {rank.rank, sent.route.source} if sent else {rank.rank}
    sides = (
        [Side([rank.rank], receive.site), Side([sent.route.source], sent.counter.site)]
        if sent
        else []
    )
    return Finding.of(
        kinds.TRUNCATION, message, ranks, locations, advice, severity=severity, sides=sides
    )


def _routes(rank: Rank, receive: Operation, traffic: Traffic) -> list[Route]:
    if not (pattern := pattern_of(receive.arguments)):
        return []
    identity, source, tag = pattern
    if source is not None and tag is not None:
        return [Route(source, rank.rank, identity, tag)]
    return [
        route
        for route in traffic.routes_to(rank.rank)
        if route.identity == identity
        and source in (None, route.source)
        and tag in (None, route.tag)
    ]


def _too_long(route: Route, ordinal: int | None, room: int, traffic: Traffic) -> _Sent | None:
    """The send that has that ordinal, if it may not fit. Without one, any such send."""
    channel = traffic.channels.get(route)
    if channel and ordinal and channel.is_ordered and not traffic.may_be_overcounted(route):
        senders = channel.senders_of(ordinal) if ordinal <= channel.sent else []
        sizes = [(t, t.bytes_at(ordinal) if t.end else t.bytes) for t in senders]
        is_certain = len(sizes) == 1 and sizes[0][1] is not None and sizes[0][0].end is not None
    else:
        lines = traffic.counts.lines_of(route, "send")
        sizes, is_certain = (
            [(t, None) for t in (*(channel.sends if channel else ()), *lines)],
            False,
        )
    sent = [_Sent(route, t, t.most_bytes if n is None else n, is_certain) for t, n in sizes]
    longer = [one for one in sent if one.bytes > room]
    return min(longer, key=lambda one: one.counter.times) if longer else None


def _room(receive: Operation) -> int | None:
    return receive.arguments.recv.bytes if receive.arguments.recv else None


def _sender_of_counted(rank: Rank, receive: Request, traffic: Traffic) -> _Sent | None:
    room = _room(receive)
    for route in _routes(rank, receive, traffic) if room is not None else ():
        channel, own = traffic.channels.get(route), receive.arguments.ordinal
        is_placed = channel and channel.receiving and own > channel.receiving.base
        ordinal = own + channel.shift if channel and is_placed else None
        return _too_long(route, ordinal, room or 0, traffic)
    return None


def _pending(rank: Rank, traffic: Traffic) -> Iterator[tuple[Operation, _Sent]]:
    """The receives whose messages may not fit. Each takes the next message of its channel."""
    taken: dict[Route, int] = {}
    is_in_order, guesses = len(rank.threads) == 1, 0
    for receive in pending_receives(rank):
        pattern, room = pattern_of(receive.arguments), _room(receive)
        is_plain = traits_of(name_of(receive)).kind in ("recv", "sendrecv")
        is_in_order &= bool(pattern and None not in pattern and is_plain)
        is_in_order &= not (isinstance(receive, Request) and receive.cancelled)
        routes = _routes(rank, receive, traffic)
        if pattern and None in pattern:
            guesses += len(traffic.routes_to(rank.rank))
        elif not is_in_order:
            guesses += 1
        if guesses > _MOST_GUESSES:
            return
        for route in routes:
            channel, before = traffic.channels.get(route), taken.get(route, 0)
            if not channel or room is None or (channel.is_known and before >= channel.due):
                continue
            # A later receive may have been counted in its place.
            counted_up_to = channel.receiving.last_posted if channel.receiving else 0
            is_overtaken = isinstance(receive, Request) and 2 * receive.order < counted_up_to
            is_in_order &= not is_overtaken
            sent = _too_long(route, channel.received + before + 1, room, traffic)
            if not sent and not is_in_order:
                sent = _too_long(route, None, room, traffic)
            if sent:
                yield receive, sent._replace(is_certain=sent.is_certain and is_in_order)
            taken[route] = before + (len(routes) == 1)


def _longest_due(traffic: Traffic) -> dict[int, int]:
    """By rank, a bound on the messages that may be on their way to it."""
    longest: dict[int, int] = {}
    for route, channel in traffic.channels.items():
        if channel.due > 0 or not channel.is_known:
            for sent in *channel.sends, *channel.lines:
                most = max(sent.most_bytes, sent.first_bytes, sent.last_bytes)
                longest[route.target] = max(most, longest.get(route.target, 0))
    return longest


def _lacks_room(rank: Rank, length: int) -> bool:
    rooms = map(_room, rank.operations)
    return any(room is not None and room < length for room in rooms)


@detector(Stage.MISMATCH)
def truncations(facts: Facts) -> Iterator[Finding]:
    traffic = facts.traffic
    longest = _longest_due(traffic) if facts.consistent and facts.checking else {}
    for rank in facts.ranks:
        for seen in rank.all_observed(Truncated):
            gave_up = rank.all_observed(UncaughtException, Abort) or rank.died or rank.crashed
            sent = _sender_of_counted(rank, seen.posted, traffic)
            # A program that asked for the error code and went on may know what it is doing.
            yield _finding(rank, seen.posted, sent, "error" if gave_up else "warning")
        fatal = rank.observed(FatalError)
        if fatal and fatal.may_be_truncation:
            awaited = [p for p in _pending(rank, traffic) if getattr(p[0], "awaited_by", True)]
            if awaited:
                yield _finding(rank, *max(awaited, key=lambda pair: pair[1].is_certain), "error")
        elif rank.rank in longest and (rank.quiet or rank.died):
            # The overrun may crash the rank before MPI can say so. One that runs on may handle it.
            for pair in _pending(rank, traffic) if _lacks_room(rank, longest[rank.rank]) else ():
                if pair[1].is_certain:
                    yield _finding(rank, *pair, "error")
