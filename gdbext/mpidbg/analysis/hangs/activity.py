"""Where a rank of a stuck job is, and what it does there."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ...model import Rank, Site, roles
from ...model.calls import kind_of
from ...model.roles import Role
from ...model.threads import busy_threads
from ..crashes.departures import departure
from .waits import has_left


class Activity(NamedTuple):
    """Equal for ranks that a report can name together."""

    role: Role
    place: Hashable
    words: str


def is_polling(rank: Rank) -> bool:
    latest = rank.latest_call
    return latest is not None and kind_of(latest.name) == "poll" and latest.state != "returned"


def busiest_thread(rank: Rank) -> tuple[int, Site] | None:
    """Its number and stack, in a rank with several threads, all of which are outside MPI."""
    lead = rank.lead_thread
    if rank.crash or is_polling(rank) or (lead and lead.call):
        return None
    return next(((n, t.stack) for n, t in busy_threads(rank).items() if t.stack), None)


def current_site(rank: Rank) -> Site:
    latest = rank.latest_call
    if has_left(rank) and not rank.died:
        return departure(rank)[1].site
    if busiest := busiest_thread(rank):
        return busiest[1]
    return rank.stack if rank.stack.stack or not latest else latest.site


def activity_of(rank: Rank) -> Activity:
    thread, place = rank.lead_thread, current_site(rank).place
    latest = rank.latest_call
    if rank.crash:
        return Activity(roles.CRASHED, place, f"crashed of {rank.crash.signal}")
    if has_left(rank) and not rank.died:
        return Activity(roles.LEFT, place, departure(rank)[0])
    if latest and is_polling(rank):
        return Activity(roles.POLLS, place, f"polling {latest.name}")
    if thread and thread.call:
        return Activity(roles.IN_MPI, place, f"in {thread.call.name}")
    if busiest := busiest_thread(rank):
        return Activity(roles.OUTSIDE, place, f"outside MPI, on thread {busiest[0]}")
    return Activity(
        roles.OUTSIDE, place, "outside MPI" if rank.stack.stack else "outside MPI, since this call"
    )
