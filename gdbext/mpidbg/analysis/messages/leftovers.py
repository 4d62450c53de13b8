"""The messages and requests that are left over at the end of a job."""

from __future__ import annotations

from collections.abc import Iterator

from ...model import CallCounter, Finding, Location, Rank, Request, kinds, roles
from ...model.calls import kind_of
from ...model.observations import UncaughtException
from ...phrases import counted, describe_transfer
from ..causes import Cause
from ..detectors import Stage, detector
from ..facts import Facts
from ..hangs.waits import is_finalizing
from .wording import describe_content, describe_route

_MOST_CANDIDATES = 3


def _has_finished(facts: Facts) -> bool:
    """MPICH 5 aborts inside MPI_Finalize if a message was never received."""
    ended = (r.phase == "finalized" or (is_finalizing(r) and not r.alive) for r in facts.ranks)
    is_raised = any(rank.observed(UncaughtException) for rank in facts.ranks)
    return facts.finished or (facts.consistent and all(ended) and not is_raised)


@detector(Stage.LEFTOVER, Cause())
def unreceived_messages(facts: Facts) -> Iterator[Finding]:
    if not (facts.checking and _has_finished(facts)):
        return
    for route, channel, count in facts.traffic.unwanted():
        senders = channel.senders_of(channel.sent) or [CallCounter("send", 0, route.target, None)]
        first, *others = {counter.site.place: counter for counter in senders}.values()
        detail = f"{describe_content(first)}, {describe_route(route, first)}"
        if others:
            detail = f"{describe_route(route, first)}: either here"
        rivals = [Location(roles.SENT, t.site, "or here") for t in others[: _MOST_CANDIDATES - 1]]
        yield Finding.of(
            kinds.UNRECEIVED_MESSAGE,
            "a message was sent but never received",
            [route.source],
            [Location(roles.SENT, first.site, detail), *rivals],
            f"Rank {route.target} finalized without it. A longer one would have hung the sender.",
            count=count,
        )


def _leaks_of(rank: Rank) -> Iterator[Finding]:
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
        if others:
            detail += f", and {counted(len(others), 'other')}"
        yield Finding.of(
            kinds.REQUEST_LEAK,
            f"a {noun} was {what}",
            [rank.rank],
            [Location(roles.POSTED, first.start_site or first.site, detail)],
            "Wait for every request before MPI_Finalize. Was its handle overwritten?",
            severity="warning" if harmless else "error",
            count=1 + len(others),
        )


@detector(Stage.LEFTOVER, Cause())
def request_leaks(facts: Facts) -> Iterator[Finding]:
    for rank in facts.finalized if facts.checking else ():
        if not rank.bypasser:  # which may have completed them
            yield from _leaks_of(rank)
