"""Says why a job is stuck: the ranks at the root of it, and those that only wait for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ...model import Comm, Finding, Location, Rank, Site, WaitGroup
from ...model.calls import traits_of
from ...model.observations import UncaughtException
from ...phrases import short_site
from ...rankset import fold, name_ranks
from ..crashes.departures import departure
from ..library_calls import differing_calls
from ..messages.channels import Channel, Route
from ..messages.traffic import Traffic, name_of, pattern_of
from ..pickling import pickled_collective
from .activity import doing, whereabouts
from .picture import folded_graph
from .waits import Wait, WaitGraph, has_left

_MOST_GROUPS = 6


def _verb(ranks: Sequence[int], verb: str) -> str:
    return f"{name_ranks(ranks)} {verb}{'s' * (len(set(ranks)) == 1)}"


def _grouped(waits: Iterable[Wait]) -> list[list[Wait]]:
    """By line, so that each group needs one explanation."""
    groups: dict[object, list[Wait]] = {}
    for wait in waits:
        groups.setdefault((wait.kind, wait.call.site.place, wait.operation.site.place), []).append(
            wait
        )
    return list(groups.values())


def _tag_of(wait: Wait) -> object:
    arguments = wait.operation.arguments
    operand = {"send": arguments.send, "recv": arguments.recv}.get(wait.kind)
    return operand.tag if operand else None


def _other_tags(group: Sequence[Wait]) -> str:
    """Unless the other ranks have just the tags of the first, which may be the very bug."""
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


class Hang:
    def __init__(self, waiting: WaitGraph, traffic: Traffic, consistent: bool) -> None:
        self._waiting, self._traffic = waiting, traffic
        graph = waiting.graph
        self.stuck = graph.stuck(waiting.unproven()) if consistent else set()
        self._roots = graph.roots(self.stuck)
        self._waits = [w for w in waiting.waits if w.node in self.stuck and w.rank in self.stuck]

    @property
    def is_deadlocked(self) -> bool:
        """Some rank waits for ever, and no rank does anything else."""
        ranks = self._waiting.ranks.values()
        busy = any(r.alive and not r.crashed and not any(t.call for t in r.threads) for r in ranks)
        is_held_up = any(self._waiting.ranks[wait.rank].alive for wait in self._waits) or any(
            rank.crashed for rank in ranks
        )
        return is_held_up and not busy and self.stuck.issuperset(range(self._waiting.size))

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
            senders = channel.senders_of(channel.received + 1) if route.tag is not None else []
            if not senders:
                continue
            tally = senders[0]
            comm = tally.comm.name if tally.comm else "another communicator"
            sender = f"and rank {route.source}" if source is None else "which"
            differences = {
                f"{sender} sent it tag {route.tag}": tag not in (None, route.tag),
                f"{sender} sent it on {comm}": identity != route.identity,
                f"but it was rank {route.source} that sent it": source not in (None, route.source),
                f"which sent it to rank {route.target}": wait.rank != route.target,
            }
            texts = [text for text, differs in differences.items() if differs]
            if len(texts) == 1 and (source is not None or wait.rank == route.target):
                return f"{texts[0]} at {short_site(tally.site)}", tally.site
            is_alike = identity != route.identity and tag in (None, route.tag)
            if is_alike and tally.comm and _pair_as_written(wait, route, tally.comm):
                sent = f"rank {route.source} sent it on {comm}, and so to rank {route.target}"
                return f"and {sent}, at {short_site(tally.site)}", tally.site
        return None

    def _awaited(self, waits: Iterable[Wait]) -> set[int]:
        return self._waiting.graph.leaves((wait.node for wait in waits), self._waiting.size)

    def _sentence(self, wait: Wait) -> str:
        arguments = wait.operation.arguments
        comm = arguments.comm.name if arguments.comm else ""
        if arguments.comm and not arguments.comm.given_name and arguments.comm.site.stack:
            comm += f" (made at {short_site(arguments.comm.site)})"
        on_comm = f" on {comm}" * (comm != "MPI_COMM_WORLD")
        if wait.kind == "recv" and arguments.recv:
            tag = "any tag" if arguments.recv.tag == "any" else f"tag {arguments.recv.tag}"
            peer = "any rank" if arguments.recv.peer == "any" else f"rank {arguments.recv.peer}"
            return f"rank {wait.rank} waits for {tag} from {peer}{on_comm}"
        if wait.kind == "send" and arguments.send:
            what = f"{arguments.send.bytes} bytes with tag {arguments.send.tag}{on_comm}"
            return f"rank {wait.rank} waits for rank {arguments.send.peer} to receive {what}"
        others = self._awaited([wait]) - {wait.rank}
        whom = name_ranks(others) if others else "the others"
        return f"rank {wait.rank} waits in {name_of(wait.operation)}{on_comm} for {whom}"

    def _explain(self, groups: list[list[Wait]]) -> tuple[list[Location], bool]:
        """Also says whether any of them has a near miss."""
        locations, missed = [], False
        misses = {id(group): self._near_miss(group[0]) for group in groups[: 4 * _MOST_GROUPS]}
        for group in sorted(groups, key=lambda group: not misses.get(id(group)))[:_MOST_GROUPS]:
            first, miss = group[0], misses.get(id(group))
            others = {wait.rank for wait in group} - {first.rank}
            detail = self._sentence(first) + (f", {miss[0]}" if miss else "")
            detail += f"; likewise {name_ranks(others)}{_other_tags(group)}" * bool(others)
            if first.operation is not first.call:
                locations.append(Location("posted", first.operation.site, detail))
                detail = f"in {first.call.name}"
            locations.append(Location("waits", first.call.site, detail))
            if miss:
                locations.append(Location("sent", miss[1]))
                missed = True
        return locations, missed

    def _bystanders(self, waits: Iterable[Wait]) -> list[Location]:
        by_line = fold((wait.rank, (wait.call.site.place, wait.call.name)) for wait in waits)
        sites = {
            (wait.call.site.place, wait.call.name): wait.call.site for wait in self._waiting.waits
        }
        groups = sorted(by_line.items(), key=lambda pair: -len(pair[1]))
        return [
            Location("held up", sites[key], f"{name_ranks(ranks)}, in {key[1]}")
            for key, ranks in groups[:_MOST_GROUPS]
        ]

    def _cycle_finding(self, waits: list[Wait]) -> Finding:
        ranks = sorted({wait.rank for wait in waits})
        locations, missed = self._explain(_grouped(waits))
        sends = [
            w
            for w in waits
            if w.kind == "send" and traits_of(name_of(w.operation)).mode == "standard"
        ]
        who = (
            f"{name_ranks(ranks)} wait for each other"
            if len(ranks) > 1
            else f"rank {ranks[0]} waits for itself"
        )
        if differing := differing_calls((w.rank, w.call.site, w.call.name) for w in waits):
            who += f": {differing}"
        if sends and not missed and self._waiting.ranks[ranks[0]].sync_sends:
            locations, _ = self._explain(
                _grouped([*sends, *(w for w in waits if w.kind != "send")])
            )
            advice = (
                "It works only because MPI buffers small messages; a larger one would hang."
                " Receive first, or use MPI_Sendrecv or MPI_Isend."
            )
            return Finding(
                "unsafe-send", "error", f"without buffering, {who}", ranks, locations, advice
            )
        advice = "A send this large waits for its receive. Receive first, or use MPI_Sendrecv."
        return Finding(
            "deadlock",
            "error",
            f"deadlock: {who}",
            ranks,
            locations,
            advice * (bool(sends) and not missed),
        )

    def _departure_findings(self, gone: list[Rank], waits: list[Wait]) -> Iterator[Finding]:
        """`waits` are those that need one of the ranks that are gone."""
        locations, missed = self._explain(_grouped(waits))
        waiting = sorted({wait.rank for wait in waits})
        if missed and not any(rank.observed(UncaughtException) for rank in gone):
            yield Finding(
                "deadlock",
                "error",
                f"deadlock: {_verb(waiting, 'wait')} for a message that was sent differently",
                waiting,
                locations,
            )
            return
        departures = {rank.rank: departure(rank) for rank in gone}
        for (how, _), ranks in fold(
            (n, (way, where.site.place)) for n, (way, where) in departures.items()
        ).items():
            whom = "it" if len(ranks) == 1 else "them"
            message = f"{name_ranks(ranks)} {how} while {_verb(waiting, 'wait')} for {whom}"
            advice = "Every call needs its counterpart. A rank that gives up should call MPI_Abort."
            leading = [departures[ranks[0]][1]]
            if collective := self._waiting.unjoined(ranks[0], waiting[0]):
                detail = f"rank {ranks[0]}: {collective.call}, which rank {waiting[0]} never joined"
                leading.append(Location("called", collective.site, detail))
                advice = "All ranks must call a collective: no send or receive matches it."
            variant = departures[ranks[0]].variant
            if variant == "python-exception":
                advice = "`python -m mpi4py` ends all ranks when one of them raises."
            shown = [*leading, *locations]
            yield Finding("early-exit", "error", message, ranks, shown, advice, variant=variant)

    def findings(self, explained: Sequence[Finding]) -> list[Finding]:
        """Ranks that merely wait are folded under the cause, which may be one of `explained`."""
        ranks = self._waiting.ranks
        waits = [wait for wait in self._waits if ranks[wait.rank].alive or ranks[wait.rank].died]
        if explained and waits:
            rest = [wait for wait in waits if wait.kind != "collective"]
            explained[0].locations += self._bystanders(rest)
            explained[0].message += ", and the job hangs" * self.is_deadlocked
            return []
        # A rank that was killed is the launcher's doing, or a crash, unless the rest hang on.
        left = (rank for number, rank in ranks.items() if number in self._roots and has_left(rank))
        gone = [rank for rank in left if self.is_deadlocked or not rank.died]
        living = [wait for wait in waits if ranks[wait.rank].alive]
        in_cycle = [wait for wait in living if wait.node in self._roots]
        direct = self._waiting.graph.needing({rank.rank for rank in gone}, self._waiting.size)
        for_gone = [wait for wait in waits if wait.node in direct and wait.node not in self._roots]
        if in_cycle:  # a wildcard that the cycle could have served is only held up
            others = self._waiting.graph.needing(
                {*ranks} - {r.rank for r in gone}, self._waiting.size
            )
            for_gone = [w for w in for_gone if w.kind != "recv" or w.node not in others]
        found = [self._cycle_finding(in_cycle)] if in_cycle else []
        if for_gone:
            awaited = self._awaited(for_gone)
            found += self._departure_findings(
                [rank for rank in gone if rank.rank in awaited], for_gone
            )
        if found:
            leading = {wait.rank for wait in (*in_cycle, *for_gone)}
            found[0].locations += self._bystanders(w for w in living if w.rank not in leading)
        return found

    def _doubts(self, ranks: Iterable[Rank]) -> list[Location]:
        """Why the tallies prove nothing about the calls that these are in."""
        operations = (o for r in ranks for o in (*r.requests, *(t.call for t in r.threads)) if o)
        comms = {o.arguments.comm.identity for o in operations if o.arguments.comm}
        doubts = {
            tally.identity: tally
            for rank in self._waiting.ranks.values()
            for tally in rank.tallies
            if tally.kind in ("doubted_messages", "doubted_collectives", "unsent")
            and tally.identity in comms
        }
        detail = "the calls on {} could not all be counted, so there is no proof"
        return [
            Location("in doubt", t.site, detail.format(t.comm.name if t.comm else "a communicator"))
            for t in list(doubts.values())[:_MOST_GROUPS]
        ]

    def stall(self, seconds: float, is_ending: bool) -> Finding | None:
        """What is known of a job that does not move, where that falls short of a proof."""
        ranks, graph = self._waiting.ranks, self._waiting.graph
        living = [rank for rank in ranks.values() if rank.alive]
        waits = [w for w in self._waiting.waits if ranks[w.rank].alive and w.rank not in self.stuck]
        waiting = {wait.rank for wait in waits} | self.stuck
        awaited = self._awaited(waits) - waiting
        busy = [rank for rank in living if rank.rank not in waiting]
        busy = [rank for rank in busy if rank.rank in awaited] or busy
        locations = []
        for (role, _, what), numbers in list(fold((r.rank, doing(r)) for r in busy).items())[
            :_MOST_GROUPS
        ]:
            detail = f"{name_ranks(numbers)}: {what}"
            locations.append(Location(role, whereabouts(ranks[numbers[0]]), detail))
        locations += self._explain(_grouped(waits))[0]
        suspects = waiting - self.stuck
        cycle = sorted(
            graph.roots(
                {*suspects, *range(self._waiting.size, len(graph.needs))} - {self._waiting.free}
            )
            & suspects
        )
        advice = "No deadlock is proven" + ("." if is_ending else ", so the job runs on.")
        if cycle and not awaited:
            advice = (
                f"Suspected cycle among {name_ranks(cycle)}, unproven:"
                " a thread or a transfer may still move."
            )
        locations += self._doubts(busy)
        message = f"no progress for {seconds:.0f} s" if seconds >= 1 else "where the ranks stand"
        numbers = [rank.rank for rank in busy] or sorted(waiting)
        return Finding("stall", "note", message, numbers, locations, advice) if locations else None

    def picture(self) -> list[WaitGroup]:
        return folded_graph(self._waiting, self._roots)
