"""Says what each group of waiting ranks waits for, and which message it has just missed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from ...model import Comm, Location, Site, roles
from ...phrases import short_site
from ...rankset import fold, name_ranks
from ..messages.channels import Channel, Route
from ..messages.traffic import Traffic, name_of, pattern_of
from ..pickling import pickled_collective
from .hang import Hang
from .waits import Wait

MOST_GROUPS = 6


def _grouped(waits: Iterable[Wait]) -> list[list[Wait]]:
    """Groups waits by their lines, so that each group needs one explanation."""
    groups: dict[object, list[Wait]] = {}
    for wait in waits:
        key = wait.kind, wait.call.site.place, wait.operation.site.place
        groups.setdefault(key, []).append(wait)
    return list(groups.values())


def _tag_of(wait: Wait) -> object:
    arguments = wait.operation.arguments
    operand = {"send": arguments.send, "recv": arguments.recv}.get(wait.kind)
    return operand.tag if operand else None


def _other_tags(group: Sequence[Wait]) -> str:
    """Mentions that other ranks use other tags than the first, which may be the very bug."""
    first = {_tag_of(wait) for wait in group if wait.rank == group[0].rank}
    others = {_tag_of(wait) for wait in group if wait.rank != group[0].rank}
    if others <= first:
        return ""
    return f", with tag {others.pop()}" if len(others) == 1 else ", with other tags"


def _pair_as_written(wait: Wait, route: Route, sent_on: Comm) -> bool:
    """Whether the two calls would match, if one of them had the other's communicator."""
    own, receive = wait.operation.arguments.comm, wait.operation.arguments.recv
    if not own or not receive or "inter" in (own.kind, sent_on.kind):
        return False
    destination = sent_on.local_rank_of(route.target)
    return any(
        comm.local_rank_of(wait.rank) == destination
        and (source := comm.local_rank_of(route.source)) is not None
        and (receive.peer == "any" or source == receive.local_peer)
        for comm in (own, sent_on)
    )


def has_near_miss(locations: Iterable[Location]) -> bool:
    return any(where.role == roles.SENT for where in locations)


class WaitWording:
    def __init__(self, hang: Hang, traffic: Traffic) -> None:
        self._hang, self._traffic = hang, traffic

    @cached_property
    def _unwanted(self) -> list[tuple[Route, Channel, int]]:
        return list(self._traffic.unwanted())

    def _near_miss(self, wait: Wait) -> tuple[str, Site] | None:
        """A message that nobody wants, and that differs from the awaited one in one respect."""
        pattern = pattern_of(wait.operation.arguments)
        if wait.kind != "recv" or not pattern or pickled_collective(wait.call.site):
            return None
        identity, source, tag = pattern
        for route, channel, _ in self._unwanted:
            is_between_others = route.target != wait.rank and route.source != source
            if is_between_others and route.identity == identity:
                continue
            senders = channel.senders_of(channel.received + 1) if route.tag is not None else []
            if not senders:
                continue
            counter = senders[0]
            comm = counter.comm.name if counter.comm else "another communicator"
            sender = f"and rank {route.source}" if source is None else "which"
            differences = {
                f"{sender} sent it tag {route.tag}": tag not in (None, route.tag),
                f"{sender} sent it on {comm}": identity != route.identity,
                f"but it was rank {route.source} that sent it": source not in (None, route.source),
                f"which sent it to rank {route.target}": wait.rank != route.target,
            }
            texts = [text for text, differs in differences.items() if differs]
            if len(texts) == 1 and (source is not None or wait.rank == route.target):
                return f"{texts[0]} at {short_site(counter.site)}", counter.site
            is_alike = identity != route.identity and tag in (None, route.tag)
            if is_alike and counter.comm and _pair_as_written(wait, route, counter.comm):
                sent = f"rank {route.source} sent it on {comm}, and so to rank {route.target}"
                return f"and {sent}, at {short_site(counter.site)}", counter.site
        return None

    def _sentence(self, wait: Wait) -> str:
        arguments = wait.operation.arguments
        comm = arguments.comm.name if arguments.comm else ""
        if arguments.comm and not arguments.comm.given_name and arguments.comm.site.stack:
            comm += f" (made at {short_site(arguments.comm.site)})"
        on_comm = "" if comm == "MPI_COMM_WORLD" else f" on {comm}"
        if wait.kind == "recv" and arguments.recv:
            tag = "any tag" if arguments.recv.tag == "any" else f"tag {arguments.recv.tag}"
            peer = "any rank" if arguments.recv.peer == "any" else f"rank {arguments.recv.peer}"
            return f"rank {wait.rank} waits for {tag} from {peer}{on_comm}"
        if wait.kind == "send" and arguments.send:
            what = f"{arguments.send.bytes} bytes with tag {arguments.send.tag}{on_comm}"
            return f"rank {wait.rank} waits for rank {arguments.send.peer} to receive {what}"
        others = self._hang.awaited([wait]) - {wait.rank}
        whom = name_ranks(others) if others else "the others"
        return f"rank {wait.rank} waits in {name_of(wait.operation)}{on_comm} for {whom}"

    def explain(self, waits: Iterable[Wait]) -> list[Location]:
        """Those with a near miss come first, each with the line that sent it."""
        groups = _grouped(waits)[: 4 * MOST_GROUPS]
        misses = [(group, self._near_miss(group[0])) for group in groups]
        locations = []
        for group, miss in sorted(misses, key=lambda pair: not pair[1])[:MOST_GROUPS]:
            first = group[0]
            detail = self._sentence(first)
            if miss:
                detail += f", {miss[0]}"
            if others := {wait.rank for wait in group} - {first.rank}:
                detail += f"; likewise {name_ranks(others)}{_other_tags(group)}"
            if first.operation is not first.call:
                locations.append(Location(roles.POSTED, first.operation.site, detail))
                detail = f"in {first.call.name}"
            locations.append(Location(roles.WAITS, first.call.site, detail))
            if miss:
                locations.append(Location(roles.SENT, miss[1]))
        return locations

    def held_up(self, waits: Iterable[Wait]) -> list[Location]:
        """For ranks that only wait for the guilty ones. The largest groups come first."""
        by_line = fold((wait.rank, (wait.call.site.place, wait.call.name)) for wait in waits)
        if not by_line:
            return []
        sites = {(w.call.site.place, w.call.name): w.call.site for w in self._hang.waiting.waits}
        groups = sorted(by_line.items(), key=lambda pair: -len(pair[1]))
        return [
            Location(roles.HELD_UP, sites[key], f"{name_ranks(ranks)}, in {key[1]}")
            for key, ranks in groups[:MOST_GROUPS]
        ]
