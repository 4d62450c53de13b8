"""Builds the wait-for graph. Node n is rank n, and moves if that rank may still communicate."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ...model import Arguments, Call, CallCounter, Comm, Operand, Rank, Request, Site, Thread
from ...model.bindings import public_call
from ...model.calls import kind_of, traits_of
from ...model.mpi import USER_OP
from ..collectives.compare import Collectives
from ..messages.channels import route_of_send
from ..messages.traffic import Operation, Traffic, name_of, pattern_of
from .graph import Graph
from .windows import Windows

# How long nothing must have changed before a wait that might end by itself counts as stuck.
QUIET_SECONDS = 0.25
_SLOWEST_BYTES_PER_SECOND = 20e6
_REPLAY_SECONDS = 10.0  # for a message that may be on its way


class Wait(NamedTuple):
    """An operation that cannot complete until some other rank acts."""

    rank: int
    call: Call  # that the thread is blocked in
    operation: Operation  # the same, or one of its requests
    kind: str  # "recv", "send", "collective", "window" or "replay"
    node: int
    patience: float  # the quiet that proves it; 0 where the counters alone do


def is_finalizing(rank: Rank) -> bool:
    for thread in rank.threads:
        if (call := thread.call) and kind_of(call.name) == "finalize":
            return True
    return False


def has_left(rank: Rank) -> bool:
    """Whether the rank will never communicate again."""
    has_ended = rank.exited or rank.crashed or rank.crash or not rank.alive
    return bool(has_ended) or rank.phase == "finalized" or is_finalizing(rank)


def _enclosing_finalize(call: Call) -> Call | None:
    """The MPI_Finalize within which a tool or a callback makes this call."""
    stack = call.site.stack
    names = [public_call(frame.function) or "" for frame in stack]
    depth = max((i for i, name in enumerate(names) if kind_of(name) == "finalize"), default=None)
    if depth is None or kind_of(call.name) == "finalize":
        return None
    return Call(names[depth], Arguments(), Site(stack[depth + 1 :]), "running")


def as_finalizing(ranks: Sequence[Rank]) -> list[Rank] | None:
    """For a deadlock between ranks that are within MPI_Finalize and others that are not.

    A profiler's own collectives there wait for the others. To the program, those ranks have left.
    """
    by_site: dict[Site, Call | None] = {}
    changed = {}
    for rank in ranks:
        thread = rank.lead_thread
        if thread and (call := thread.call):
            if call.site not in by_site:
                by_site[call.site] = _enclosing_finalize(call)
            if finalize := by_site[call.site]:
                changed[rank.rank] = replace(rank, threads=[Thread(thread.tid, [finalize])])
    if not changed or all(rank.rank in changed or has_left(rank) for rank in ranks):
        return None
    return [changed.get(rank.rank, rank) for rank in ranks]


def _is_invalid_operand(operand: Operand | None) -> bool:
    if not operand or operand.peer == "null":
        return False
    has_no_size = operand.elements is not None and operand.bytes is None
    return has_no_size or (isinstance(operand.tag, int) and operand.tag < 0)


def _is_invalid(kind: str, arguments: Arguments) -> bool:
    """Such a call fails, and may be in a Fortran error handler, which the shim does not see."""
    return kind in ("send", "recv", "sendrecv") and (
        _is_invalid_operand(arguments.send) or _is_invalid_operand(arguments.recv)
    )


class WaitGraph:
    def __init__(self, ranks: Sequence[Rank], traffic: Traffic, collectives: Collectives) -> None:
        self.size = max((max(rank.world_size, rank.rank + 1) for rank in ranks), default=0)
        self.graph = Graph(self.size)
        self.ranks = {rank.rank: rank for rank in ranks}
        self.waits: list[Wait] = []
        self._traffic, self._collectives = traffic, collectives
        self._windows = Windows(ranks)
        self.free = self.graph.add((), needs_all=True)
        self._anyone: dict[tuple[int, int], int] = {}
        self._latecomers: dict[int, tuple[list[int], list[int]]] = {}
        self._unstarted: dict[tuple[int, int, int], list[int]] = {}
        self.left = {rank.rank for rank in self.ranks.values() if has_left(rank)}
        self._is_held_to_trace = any(rank.is_held_to_trace for rank in ranks)
        self._may_be_ending = not all(rank.quiet for rank in ranks if rank.alive)
        for number in range(self.size):
            self.graph.define(number, self._needs_of_rank(self.ranks.get(number)))

    def _needs_of_rank(self, rank: Rank | None) -> list[int]:
        if rank is None or rank.phase in ("unrecorded", "starting"):
            return [self.free]
        if self._may_be_ending and rank.was_asked_to_end:  # and the others may be next
            return [self.free]
        # A rank that was killed shows where it stood, which explains an exit of another.
        needs = [self._need_of_thread(rank, t, call) for t in rank.threads if (call := t.call)]
        if rank.rank in self.left and (rank.alive or rank.exited or not needs):
            return []
        has_other_threads = rank.calls_from_threads and rank.free_threads
        if not needs or has_other_threads or rank.may_escape:
            needs.append(self.free)
        return needs

    def _need_of_thread(self, rank: Rank, thread: Thread, call: Call) -> int:
        own = self._need_of_call(rank, thread, call)
        traits = traits_of(call.name)
        is_waiting = traits.kind == "poll" or (traits.blocks and traits.kind != "collective")
        if not (self._is_held_to_trace and is_waiting):
            return own
        # A wildcard may not take what it seems to. All that is known is that some rank must move.
        node = self.graph.add([self._any_rank])
        self.waits.append(Wait(rank.rank, call, call, "replay", node, _REPLAY_SECONDS))
        return self.graph.add([own, node], needs_all=True)

    @cached_property
    def _any_rank(self) -> int:
        return self.graph.add(range(self.size))

    def _need_of_call(self, rank: Rank, thread: Thread, call: Call) -> int:
        kind = kind_of(call.name)
        if call.arguments.unknown_requests and not call.request_count:
            # Without the shim, all that may be known is that it needs one of these.
            some = [
                self._need_of(rank, call, r) for r in rank.requests if r.awaited_by == thread.tid
            ]
            return self.graph.add(some) if some else self.free
        if kind not in ("wait_all", "wait_any", "poll") or not call.request_count:
            return self._need_of(rank, call, call) if traits_of(call.name).blocks else self.free
        awaited = [r for r in rank.requests if r.awaited_by == thread.tid and r.state != "inactive"]
        needs = [self._need_of(rank, call, request) for request in awaited]
        if kind == "poll" or not needs or (kind == "wait_any" and call.arguments.unknown_requests):
            return self.free
        return self.graph.add(needs, needs_all=kind == "wait_all")

    def _need_of(self, rank: Rank, call: Call, operation: Operation) -> int:
        if isinstance(operation, Request) and (operation.state != "active" or operation.cancelled):
            return self.free
        found = [
            Wait(rank.rank, call, operation, kind, self.graph.add(needs), patience)
            for kind, needs, patience in self._obstacles(rank, operation)
        ]
        self.waits += found
        if len(found) == 1:
            return found[0].node
        return self.graph.add([wait.node for wait in found], needs_all=True) if found else self.free

    def _obstacles(
        self, rank: Rank, operation: Operation
    ) -> Iterator[tuple[str, list[int], float]]:
        name, arguments = name_of(operation), operation.arguments
        traits, comm = traits_of(name), arguments.comm
        kind = traits.kind
        if comm is None or not comm.identity or _is_invalid(kind, arguments):
            return
        if kind == "collective" or arguments.counter:
            yield from self._of_collective(operation, comm)
        if self._traffic.is_uncertain(comm.identity):
            return
        if kind in ("recv", "sendrecv", "probe") and (pattern := pattern_of(arguments)):
            inbox = self._traffic.inbox(rank.rank)
            if not (
                inbox.may_hold(pattern) if kind == "probe" else inbox.may_have_served(operation)
            ):
                source = pattern[1]
                yield "recv", [self._any_of(comm) if source is None else self._node_of(source)], 0
        may_block = traits.sends and traits.mode != "buffered"
        route = route_of_send(rank.rank, arguments) if may_block else None
        if route and not self._traffic.may_be_matched(route, arguments.ordinal):
            # MPI may yet deliver a standard send without a receive.
            patience = 0 if traits.mode == "synchronous" else QUIET_SECONDS
            yield "send", [self._node_of(route.target)], patience
        for ranks in self._windows.obstacles(rank, kind, comm, arguments):
            yield "window", self._ranks(ranks), QUIET_SECONDS

    def _node_of(self, rank: int) -> int:
        return rank if 0 <= rank < self.size else self.free

    def _ranks(self, numbers: Sequence[int]) -> list[int]:
        return [*map(self._node_of, numbers)]

    def _any_of(self, comm: Comm) -> int:
        """One node for all the wildcards of a communicator, or the graph would be quadratic."""
        senders = comm.remote_members or comm.members
        key = comm.identity, senders[0].start if senders else 0
        if key not in self._anyone:
            self._anyone[key] = self.graph.add(self._ranks([r for run in senders for r in run]))
        return self._anyone[key]

    def _late_nodes(self, comm: Comm) -> tuple[list[int], list[int]]:
        """How many collectives the members have started, each with a node for those not further."""
        if comm.identity not in self._latecomers:
            group = self._collectives.groups[comm.identity]
            by_count: dict[int, list[int]] = {}
            for member in (*comm.world_ranks(), *comm.world_ranks(remote=True)):
                unknown = member not in group.started and member in self._collectives.forgetful
                node = self.free if unknown else self._node_of(member)
                by_count.setdefault(group.started.get(member, 0), []).append(node)
            counts, nodes = sorted(by_count), list[int]()
            for count in counts:
                nodes.append(self.graph.add(nodes[-1:] + by_count[count]))
            self._latecomers[comm.identity] = counts, nodes
        return self._latecomers[comm.identity]

    @cached_property
    def _starts(self) -> dict[tuple[int, int], dict[int, int]]:
        """How often each rank has started a persistent collective, by communicator and ordinal."""
        starts: dict[tuple[int, int], dict[int, int]] = {}
        for rank in self.ranks.values():
            for request in rank.requests:
                comm, ordinal = request.arguments.comm, request.arguments.ordinal
                if request.persistent and comm and kind_of(request.call) == "collective":
                    own = starts.setdefault((comm.identity, ordinal), {})
                    own[rank.rank] = request.starts
        return starts

    def _late_starters(self, request: Request, comm: Comm) -> list[int]:
        key = comm.identity, request.arguments.ordinal, request.starts
        if key not in self._unstarted:
            starts = self._starts[key[:2]]
            members = (*comm.world_ranks(), *comm.world_ranks(remote=True))
            made = self._collectives.groups[comm.identity].started
            # One that has made its request and freed it again may have done its part.
            freed = {m for m in members if m not in starts and made.get(m, 0) >= key[1]}
            late = [m for m in members if starts.get(m, 0) < request.starts and m not in freed]
            self._unstarted[key] = [self.graph.add(self._ranks(late))] if late else []
        return self._unstarted[key]

    def _of_collective(
        self, operation: Operation, comm: Comm
    ) -> Iterator[tuple[str, list[int], float]]:
        name, arguments = name_of(operation), operation.arguments
        group = self._collectives.groups.get(comm.identity)
        if not group or group.uncertain or not arguments.ordinal:
            return
        counts, nodes = self._late_nodes(comm)
        moved = sum(operand.bytes or 0 for operand in (arguments.send, arguments.recv) if operand)
        patience = QUIET_SECONDS + moved / _SLOWEST_BYTES_PER_SECOND
        if group.mismatch:
            yield "collective", nodes[-1:], patience
            return
        # Those who have come may be busy in the program's own operation, and then leave early.
        if arguments.op == USER_OP:
            patience = math.inf
        if isinstance(operation, Request) and operation.persistent:
            if starters := self._late_starters(operation, comm):
                yield "collective", starters, patience
        elif late := bisect_left(counts, arguments.ordinal):
            is_empty = arguments.op and not moved
            certain = traits_of(name).needs_everyone and not is_empty and comm.kind == "intra"
            yield "collective", [nodes[late - 1]], 0 if certain else patience

    def unjoined(self, ahead: int, behind: int) -> CallCounter | None:
        """A collective that one rank has called, and another member has not."""
        for group in self._collectives.groups.values():
            joined = group.started.get(behind, 0)
            later = [counter for counter in group.counters.get(ahead, ()) if counter.last > joined]
            if later and group.comm and not group.uncertain and behind in group.comm.world_ranks():
                return min(later, key=lambda counter: counter.last)
        return None

    def unproven(self) -> Iterator[int]:
        """The waits that may still end by themselves, as far as anyone has seen."""
        for wait in self.waits:
            if wait.patience > self.ranks[wait.rank].quiet:
                yield wait.node
