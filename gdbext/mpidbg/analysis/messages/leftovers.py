"""The messages and requests that are left over at the end of a job."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import Finding, Location, Rank, Request, Tally
from ...model.calls import kind_of
from ...phrases import counted, describe_transfer
from ..counts.signatures import describe_signature
from .channels import Route
from .traffic import Traffic

_MOST_CANDIDATES = 3


def describe_route(route: Route, tally: Tally) -> str:
    parts = [f"from rank {route.source} to rank {route.target}"]
    if route.tag is not None:
        parts.append(f"tag {route.tag}")
    if tally.comm:
        parts.append(tally.comm.name)
    return ", ".join(parts)


def describe_content(tally: Tally) -> str:
    return describe_signature(tally.signature, tally.bytes)


def unreceived_messages(traffic: Traffic) -> Iterator[Finding]:
    """For a job whose ranks have all finalized."""
    for route, channel, count in traffic.unwanted():
        senders = channel.senders_of(channel.sent) or [Tally("send", 0, route.target, None)]
        first, *others = {tally.site.place: tally for tally in senders}.values()
        detail = f"{describe_content(first)}, {describe_route(route, first)}"
        if others:
            detail = f"{describe_route(route, first)}: either here"
        rivals = [Location("sent", t.site, "or here") for t in others[: _MOST_CANDIDATES - 1]]
        yield Finding(
            "unreceived-message",
            "error",
            "a message was sent but never received",
            [route.source],
            [Location("sent", first.site, detail), *rivals],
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
