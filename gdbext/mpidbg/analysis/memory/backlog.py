"""Messages that have come before their receives, which MPI keeps in the receiver's memory."""

from __future__ import annotations

from collections.abc import Iterable

from ...model import Rank
from ...model.memory import Backlog
from ..messages.channels import Channels

_FEWEST_MESSAGES = 100
_OVERHEAD = 8 << 10  # bytes for each in UCX. Open MPI's own transports take an eighth of that.
_LONGEST_EAGER = 64 << 10  # the data of a longer message stays with its sender
_LEAST_SHARE = 1 / 4  # of the rank's size


def _cost(backlog: Backlog) -> int:
    """The most that it can take of the receiver's memory."""
    is_eager = backlog.bytes <= _LONGEST_EAGER * backlog.messages
    return _OVERHEAD * backlog.messages + (backlog.bytes if is_eager else 0)


def backlogs(channels: Channels, targets: Iterable[int]) -> dict[int, list[Backlog]]:
    """Of the ranks that have many messages waiting, largest first."""
    by_target: dict[int, dict[object, Backlog]] = {target: {} for target in targets}
    for route, channel in channels.by_route.items():
        if channel.due <= 0 or not channel.is_known or route.target not in by_target:
            continue
        # The line that is still sending is not always the one that has sent the most.
        unreceived = [one for one in channel.sends if one.last > channel.received]
        if counters := unreceived or channel.senders_of(channel.sent):
            sender = max(counters, key=lambda one: min(one.times, one.last - channel.received))
            lines, place = by_target[route.target], sender.site.place
            old = lines.get(place, Backlog(sender.site, route.target, [], 0, 0))
            lines[place] = old._replace(
                sources=sorted({*old.sources, route.source}),
                messages=old.messages + channel.due,
                bytes=old.bytes + channel.due * max(sender.last_bytes, 0),
            )
    return {
        target: sorted(lines.values(), key=_cost, reverse=True)
        for target, lines in by_target.items()
        if sum(line.messages for line in lines.values()) >= _FEWEST_MESSAGES
    }


def flood_of(rank: Rank, channels: Channels) -> Backlog | None:
    """The largest backlog, if such messages and not the program's own blocks fill the rank."""
    waiting = backlogs(channels, [rank.rank]).get(rank.rank, [])
    memory = rank.memory
    own = (memory.heap or 0) - memory.heap_of_mpi
    fills_it = sum(map(_cost, waiting)) >= _LEAST_SHARE * memory.size and 2 * own <= memory.size
    return waiting[0] if waiting and fills_it else None
