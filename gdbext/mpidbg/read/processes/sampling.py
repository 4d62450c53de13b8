"""Samples what a running rank does from its state file, which costs the rank nothing."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from ...errors import DamagedError
from ...model import Comm
from ...model.calls import traits_of
from ...model.code import NOWHERE
from ...model.contract import CONSTANTS, layout
from ...model.load import Doing, Peers
from .. import procfs
from ..rank.objects import read_comms
from ..state.file import State
from .activity import sleeps_for_good

_RUNNING, _EMPTY = CONSTANTS["CALL_RUNNING"], CONSTANTS["CALL_EMPTY"]
_MOST_REQUESTS = 6144  # records, of which the shim may keep 4,096 idle
_IDLE_SECONDS = 5e-6  # a loop that polls this often does no work in between
_IDLE_SHARE = 0.25  # nor does one that spends this much of its time in the polls, or asleep


class Spot(NamedTuple):
    """A Place before its site is looked up."""

    doing: Doing
    call: str
    site: int


class ThreadSamples:
    def __init__(self, tid: int, first: Any) -> None:
        self.tid, self.latest = tid, first
        self.calls = self.polls = 0
        self.spots: Counter[Spot] = Counter()
        self.awaited: Counter[Peers] = Counter()
        self.next_calls: dict[Spot, Spot] = {}
        self.between_polls: Counter[tuple[Spot, Peers]] = Counter()  # it may work there, or not
        self.spot: Spot | None = None  # of the latest sample

    def share(self, *doings: str) -> float:
        some = sum(count for spot, count in self.spots.items() if spot.doing in doings)
        return some / (sum(self.spots.values()) or 1)

    def settle_polls(self, seconds: float) -> None:
        """A program that computes may poll now and then, to keep its messages moving."""
        between = sum(self.between_polls.values())
        idle = sum(count for spot, count in self.spots.items() if spot.doing == "polls")
        spent = seconds * between / (between + sum(self.spots.values()) or 1)
        is_idle = idle >= _IDLE_SHARE * (idle + between) or spent < _IDLE_SECONDS * self.polls
        for (spot, peers), count in self.between_polls.items():
            self.spots[spot._replace(doing="polls") if is_idle else spot] += count
            if is_idle:
                self.awaited[peers] += count
        self.between_polls.clear()


class RankSampler:
    """For one short stretch of time, since it keeps what it has looked up."""

    def __init__(self, pid: int, state: State) -> None:
        self._pid, self._state = pid, state
        self.threads: dict[int, ThreadSamples] = {}
        self._peers: dict[tuple[int, ...], Peers] = {}

    @cached_property
    def _comms(self) -> dict[int, Comm]:
        return read_comms(self._state, lambda _: NOWHERE)

    def _peers_in(self, arguments: Any) -> Peers:
        comm = self._comms.get(arguments.comm)
        if not comm:
            return ()
        ranks = [comm.world_rank_of(peer) for peer in self._named_peers(arguments)]
        if ranks and all(isinstance(rank, int) for rank in ranks):
            return tuple(range(rank, rank + 1) for rank in ranks if isinstance(rank, int))
        return (*comm.members, *comm.remote_members)

    def _named_peers(self, arguments: Any) -> list[int]:
        operands = map(layout("operand").unpack, (arguments.send, arguments.recv))
        peers = (one.peer for one in operands if one.has & CONSTANTS["HAS_PEER"])
        return [peer for peer in peers if peer != self._state.constants.proc_null]

    def _peers_of_requests(self, call: Any) -> Peers:
        """Empty if the wait is over by now."""
        if self._state.used("requests") > _MOST_REQUESTS:
            return ()
        pending = list(self._state.live_requests())
        first = next((one for one in pending if one.number == call.request), None)
        given = [one for one in pending if one.awaited_by] if call.request_count > 1 else []
        # Between two polls, the requests are not marked.
        given = given or (pending if call.request_count > 1 else [first] if first else [])
        peers = (self._peers_in(layout("arguments").unpack(one.arguments)) for one in given)
        return tuple(dict.fromkeys(run for some in peers for run in some))

    def _awaited(self, call: Any) -> Peers:
        arguments = layout("arguments").unpack(call.arguments)
        key = call.site, call.call, arguments.comm, *self._named_peers(arguments)
        if not self._peers.get(key):
            with contextlib.suppress(DamagedError):
                is_wait = call.request_count and not arguments.comm
                found = self._peers_of_requests(call) if is_wait else self._peers_in(arguments)
                self._peers[key] = found
        return self._peers.get(key, ())

    def _note_next_call(self, index: int, thread: ThreadSamples, call: Any) -> None:
        spot, number = thread.spot, thread.latest.number + 1
        if spot and spot.doing == "computes" and call.number >= number:
            following = self._state.call(index, number)
            if following.number == number:
                thread.next_calls.setdefault(
                    spot, Spot("works", self._state.call_name(following.call), following.site)
                )

    def _is_asleep_in_loop(self, index: int, tid: int, poll: Any) -> bool:
        is_loop = poll.repeats or self._state.call(index, poll.number - 1).state == _EMPTY
        return bool(is_loop and (found := procfs.process(tid)) and found.state == "S")

    def _add(self, index: int, tid: int, call: Any) -> None:
        thread = self.threads.get(tid) or self.threads.setdefault(tid, ThreadSamples(tid, call))
        self._note_next_call(index, thread, call)
        new_calls = max(call.number - thread.latest.number, 0)
        thread.calls += new_calls
        thread.polls += new_calls + max(
            call.repeats - (0 if new_calls else thread.latest.repeats), 0
        )
        thread.latest = call
        traits = traits_of(name := self._state.call_name(call.call))
        doing: Doing
        if call.state == _RUNNING:
            doing = "polls" if traits.kind == "poll" else "waits" if traits.blocks else "works"
        elif call.state == _EMPTY and self._is_asleep_in_loop(index, tid, call):
            doing = "polls"
        else:
            doing = "computes"
        thread.spot = spot = Spot(doing, name, call.site)
        if doing == "computes" and call.state == _EMPTY:
            thread.between_polls[spot, self._awaited(call)] += 1
            return
        thread.spots[spot] += 1
        if doing in ("waits", "polls"):
            thread.awaited[self._awaited(call)] += 1

    def sample(self) -> Iterable[ThreadSamples]:
        for index, tid, call in self._state.latest_calls():
            self._add(index, tid, call)
        return self.threads.values()

    def busiest_thread(self, seconds: float) -> ThreadSamples | None:
        """A rank waits only while all its threads do, except those that wait for another thread."""
        threads = list(self.threads.values())
        for thread in threads:
            thread.settle_polls(seconds)

        def order(thread: ThreadSamples) -> tuple[bool, float]:
            is_outside = not thread.calls and thread.share("computes") == 1
            is_idle = is_outside and sleeps_for_good(
                self._pid, thread.tid, procfs.thread_ids(self._pid)
            )
            return is_idle, thread.share("waits", "polls")

        return min(threads, key=order) if threads else None
