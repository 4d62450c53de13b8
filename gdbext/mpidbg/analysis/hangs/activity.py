"""Where a rank of a stuck job is, and what it does there."""

from __future__ import annotations

from ...model import Rank, Site
from ...model.calls import kind_of
from ..crashes.departures import departure
from .waits import has_left


def is_polling(rank: Rank) -> bool:
    latest = rank.latest_call
    return latest is not None and kind_of(latest.name) == "poll" and latest.state != "returned"


def whereabouts(rank: Rank) -> Site:
    latest = rank.latest_call
    if has_left(rank) and not rank.died:
        return departure(rank)[1].site
    return rank.stack if rank.stack.stack or not latest else latest.site


def doing(rank: Rank) -> tuple[str, object, str]:
    """Its role in a finding, its place, and a few words."""
    thread, place = rank.lead_thread, whereabouts(rank).place
    latest = rank.latest_call
    if rank.crash:
        return "crashed", place, f"crashed of {rank.crash.signal}"
    if has_left(rank) and not rank.died:
        return "left", place, departure(rank)[0]
    if latest and is_polling(rank):
        return "polls", place, f"polling {latest.name}"
    if thread and thread.call:
        return "in MPI", place, f"in {thread.call.name}"
    return "outside", place, "outside MPI" + ("" if rank.stack.stack else ", since this call")
