"""Messages whose two ends disagree, and what is left over at the end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..calls import kind_of
from ..model import Finding, Location, Rank, Request, Severity, Tally
from ..phrases import counted, describe_transfer
from .pickling import may_pickle
from .signatures import (
    LENIENT,
    PEDANTIC,
    SIGNS,
    Strictness,
    describe_signature,
    first_difference,
    has_bytes,
)
from .traffic import Channel, Operation, Route, Traffic, pattern_of, pending_receives

# Of one channel, since pairing them is cubic.
_MOST_SIGNATURES = 64
_MOST_CANDIDATES = 100

_PICKLED = "mpi4py's lower-case calls pickle their data. Pair send with recv, and Send with Recv."
_VERDICTS: dict[Strictness, tuple[Severity, str]] = {
    LENIENT: ("error", "MPI copies the bytes without converting them. Use one type on both sides."),
    SIGNS: ("warning", "A negative or very large value would change its meaning on the way."),
    PEDANTIC: ("note", "This does no harm between machines of one kind."),
}


def describe_route(route: Route, tally: Tally) -> str:
    tag = route.tag if route.tag is not None else tally.tag
    parts = [f"tag {tag}"] * (tag is not None) + ([tally.comm.name] if tally.comm else [])
    return ", ".join([f"from rank {route.source} to rank {route.target}", *parts])


def describe_content(tally: Tally) -> str:
    return describe_signature(tally.signature, tally.bytes)


def _agree(send: Tally, receive: Tally, strict: Strictness) -> bool:
    """A message matches a prefix, so a difference counts only if the shortest one reached it."""
    offset = first_difference(send.signature, receive.signature, strict)
    return offset is None or max(send.least_bytes, receive.least_bytes) <= offset


def _by_signature(tallies: list[Tally]) -> list[Tally]:
    joined: dict[str, Tally] = {}
    for tally in tallies:
        so_far = joined.get(tally.signature) or tally._replace(times=0, ordinal_sum=0)
        joined[tally.signature] = so_far._replace(
            times=so_far.times + tally.times,
            ordinal_sum=so_far.ordinal_sum + tally.ordinal_sum,
            least_bytes=min(so_far.least_bytes, tally.least_bytes),
        )
    return list(joined.values())


def _unmatched(channel: Channel, strict: Strictness) -> tuple[list[Tally], list[Tally], int]:
    """Pairs as many messages as possible with sends that agree. Returns both sides' leftovers."""
    sends, receives = _by_signature(channel.sends), _by_signature(channel.receives)
    spare = [tally.times for tally in sends]
    paired: dict[tuple[int, int], int] = {}

    def place(receive: int, wanted: int, seen: set[int]) -> int:
        for send, tally in enumerate(sends):
            if send in seen or not _agree(tally, receives[receive], strict):
                continue
            seen.add(send)
            moved = min(wanted, spare[send])
            spare[send] -= moved
            for other in range(len(receives)):
                if not moved and paired.get((send, other)):
                    moved = place(other, min(wanted, paired[send, other]), seen)
                    paired[send, other] -= moved
            if moved:
                paired[send, receive] = paired.get((send, receive), 0) + moved
                return moved
        return 0

    short = []
    for receive, tally in enumerate(receives):
        wanted = tally.times
        while wanted and (moved := place(receive, wanted, set())):
            wanted -= moved
        short.append(wanted)
    left = {tally.signature for tally, count in zip(sends, spare) if count}
    lacking = {tally.signature for tally, count in zip(receives, short) if count}
    return (
        [tally for tally in channel.sends if tally.signature in left],
        [tally for tally in channel.receives if tally.signature in lacking],
        sum(short),
    )


def _swapped(channel: Channel) -> tuple[list[Tally], list[Tally], int]:
    """Both sides have the same types, but a type's messages have other places in the order."""
    if channel.due or not channel.is_ordered:
        return [], [], 0
    sends, receives = _by_signature(channel.sends), _by_signature(channel.receives)
    for send in sends:
        twin = next((tally for tally in receives if tally.signature == send.signature), None)
        if twin is None or twin.ordinal_sum == send.ordinal_sum:
            continue
        # Only if these two can be paired with nothing but each other.
        if (
            sum(_agree(s, r, LENIENT) for s in sends for r in receives if s is send or r is twin)
            == 1
        ):
            own = [tally for tally in channel.sends if tally.signature == send.signature]
            return own, channel.receives, 1
    return [], [], 0


def _likeliest(
    sends: list[Tally], receives: list[Tally], strict: Strictness
) -> tuple[Tally, Tally] | None:
    def doubt(pair: tuple[Tally, Tally]) -> tuple[bool, bool, int]:
        one, other = pair
        apart = max(one.first, other.first) > min(one.last, other.last)
        return apart, not {one.first, one.last} & {other.first, other.last}, one.times + other.times

    latest = sends[-_MOST_CANDIDATES:], receives[-_MOST_CANDIDATES:]
    pairs = [(s, r) for s in latest[0] for r in latest[1] if not _agree(s, r, strict)]
    return min(pairs, key=doubt) if pairs else None


def _type_mismatch(route: Route, channel: Channel) -> Finding | None:
    signatures = {tally.signature for tally in (*channel.sends, *channel.receives)}
    if not 1 < len(signatures) <= _MOST_SIGNATURES:
        return None
    for strict, (severity, advice) in _VERDICTS.items():
        sends, receives, count = _unmatched(channel, strict)
        if not count and strict == LENIENT and route.tag is not None:
            sends, receives, count = _swapped(channel)
        if count and (pair := _likeliest(sends, receives, strict)):
            sent, received = map(describe_content, pair)
            pickled = any(may_pickle(t.site) and has_bytes(t.signature) for t in pair)
            return Finding(
                "type-mismatch",
                severity,
                "a message is received as another type than it was sent",
                sorted({route.source, route.target}),
                [
                    Location("received", pair[1].site, f"as {received}"),
                    Location("sent", pair[0].site, f"as {sent}, {describe_route(route, pair[0])}"),
                ],
                _PICKLED if pickled else advice,
                count,
            )
    return None


def type_mismatches(traffic: Traffic) -> Iterator[Finding]:
    for route, channel in traffic.channels.items():
        if channel.receives and not traffic.is_unsure(route):
            yield from filter(None, [_type_mismatch(route, channel)])


def _truncation(
    rank: Rank, receive: Operation, sender: tuple[Route, Tally] | None, severity: Severity
) -> Finding:
    locations = [Location("received", receive.site, describe_transfer(receive.arguments, "recv"))]
    if sender:
        route, tally = sender
        content = describe_signature(tally.signature, tally.most_bytes)
        detail = f"{content}, {describe_route(route, tally)}"
        locations.append(Location("sent", tally.site, detail))
    return Finding(
        "truncation",
        severity,
        "a message is longer than the buffer that receives it",
        sorted({rank.rank, *([sender[0].source] if sender else [])}),
        locations,
        "Give the receive a larger buffer, or probe for the size first."
        + " mpi4py's irecv() has 32 KiB unless you pass one." * receive.site.is_python,
    )


def _longer_send(rank: Rank, receive: Operation, traffic: Traffic) -> tuple[Route, Tally] | None:
    pattern, operand = pattern_of(receive.arguments), receive.arguments.recv
    if not pattern or not operand or operand.bytes is None:
        return None
    identity, source, tag = pattern
    for route in traffic.routes_to(rank.rank):
        fits = route.identity in (0, identity) and source in (None, route.source)
        if fits and (tag is None or route.tag in (None, tag)):
            longer = [t for t in traffic.channels[route].sends if t.most_bytes > operand.bytes]
            if longer:
                return route, max(longer, key=lambda tally: tally.last)
    return None


def _foreseen(rank: Rank, traffic: Traffic) -> Iterator[Finding]:
    """From the tallies alone, since the overrun may crash the rank before MPI can say so."""
    waiting: dict[Route, int] = {}
    for receive in pending_receives(rank) if len(rank.threads) == 1 else ():
        pattern, operand = pattern_of(receive.arguments), receive.arguments.recv
        if not pattern or not operand or pattern[1] is None or pattern[2] is None:
            return  # a wildcard may have taken any message
        route = traffic.route(pattern[1], rank.rank, pattern[0], pattern[2])
        channel = traffic.channels.get(route)
        waiting[route] = waiting.get(route, 0) + 1
        cancelled = isinstance(receive, Request) and receive.cancelled
        if cancelled or traffic.is_unsure(route):
            return
        # With one message due and one receive for it, no order can be mistaken.
        if channel and route.tag is not None and channel.due == waiting[route] == 1:
            tally = channel.sender_of(channel.sent)
            exact = channel.is_ordered and tally.last == channel.sent
            if exact and operand.bytes is not None and tally.last_bytes > operand.bytes:
                yield _truncation(rank, receive, (route, tally), "error")


def truncations(ranks: Sequence[Rank], traffic: Traffic, consistent: bool) -> Iterator[Finding]:
    for rank in ranks:
        gave_up = rank.observed("raised") or rank.observed("abort") or rank.died or rank.crashed
        for seen in rank.observations:
            if seen.kind == "truncated":
                sender = _longer_send(rank, seen.posted, traffic)
                # A program that asked for the error code and went on may know what it is doing.
                yield _truncation(rank, seen.posted, sender, "error" if gave_up else "warning")
        fatal = rank.observed("fatal")
        if fatal and fatal.bytes:
            awaited = [r for r in pending_receives(rank) if getattr(r, "awaited_by", True)]
            senders = ((receive, _longer_send(rank, receive, traffic)) for receive in awaited)
            for receive, sender in senders:
                if sender:
                    yield _truncation(rank, receive, sender, "error")
                    break
        elif consistent:
            yield from _foreseen(rank, traffic)


def unreceived_messages(traffic: Traffic) -> Iterator[Finding]:
    """For a job whose ranks have all finalized."""
    for route, channel, count in traffic.unwanted():
        tally = channel.sender_of(channel.sent)
        detail = f"{describe_content(tally)}, {describe_route(route, tally)}"
        yield Finding(
            "unreceived-message",
            "error",
            "a message was sent but never received",
            [route.source],
            [Location("sent", tally.site, detail)],
            f"Rank {route.target} finalized without it. A longer one would have hung the sender.",
            count,
        )


def request_leaks(rank: Rank) -> Iterator[Finding]:
    """For a rank that has finalized."""
    if rank.bypasser:  # which may have completed them
        return
    groups: dict[object, list[Request]] = {}
    for request in rank.requests:
        # One that is still awaited had its wait cut short by an error handler.
        is_pending = request.state in ("active", "matched") and not request.awaited_by
        if is_pending and request.handle is not None:
            groups.setdefault((request.start_site or request.site, request.cancelled), []).append(
                request
            )
    for first, *others in groups.values():
        what = "cancelled, but never waited for" if first.cancelled else "never completed"
        harmless = first.cancelled or "null" in (first.peer, first.arguments.root)
        noun = "matched message" if kind_of(first.call) in ("probe", "poll") else "request"
        detail = f"{first.call} {describe_transfer(first.arguments)}".rstrip()
        more = f", and {counted(len(others), 'other')}" * bool(others)
        yield Finding(
            "request-leak",
            "warning" if harmless else "error",
            f"a {noun} was {what}",
            [rank.rank],
            [Location("posted", first.start_site or first.site, detail + more)],
            "Wait for every request before MPI_Finalize. Was its handle overwritten?",
            1 + len(others),
        )
