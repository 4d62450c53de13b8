"""Reads the counters of calls, each with its channel. See the shim's contract/counts.h."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from ...model import (
    CallCounter,
    ChannelEnd,
    Comm,
    Site,
)
from ...model.contract import CONSTANTS
from ..state.file import State
from .names import enum_name, op_name

_FOLDED = CONSTANTS["COUNTER_FOLDED"]


class RawCounts(NamedTuple):
    """Records by index."""

    counters: dict[int, Any]
    channels: dict[int, Any]
    ends: dict[int, ChannelEnd]


def _channel_end(raw: Any, earlier: Any) -> ChannelEnd:
    is_same = earlier is not None and earlier.sequence == raw.sequence
    return ChannelEnd(
        raw.latest,
        raw.base,
        raw.folded,
        bool(raw.unordered),
        earlier.latest if is_same else 0,
        earlier.last_posted if is_same else 0,
        raw.previous_member,
        raw.next_member,
    )


def read_counts(state: State, earlier: dict[int, Any]) -> RawCounts:
    """`earlier` is a first reading of the channels, from before the calls and requests."""
    counters = {i: raw for i, raw in state.records("counters", attempts=1) if raw.kind}
    state.refresh()
    channels = dict(state.records("channels", attempts=1))
    ends = {i: _channel_end(raw, earlier.get(i)) for i, raw in channels.items() if raw.kind}
    return RawCounts(counters, channels, ends)


class CounterReader:
    def __init__(
        self, state: State, counts: RawCounts, comms: dict[int, Comm], site: Callable[[int], Site]
    ) -> None:
        self._state = state
        self._counts = counts
        self._comms = comms
        self._site = site
        self._signatures: dict[int, tuple[int, str]] = {}

    def _signature(self, block: int) -> tuple[int, str]:
        if block not in self._signatures:
            self._signatures[block] = self._state.signature(block)
        return self._signatures[block]

    def _end_of(self, raw: Any) -> ChannelEnd | None:
        channel = self._counts.channels.get(raw.channel)
        if not channel or (channel.kind, channel.identity) != (raw.kind, raw.identity):
            return None
        is_message = raw.kind != CONSTANTS["COUNTER_COLLECTIVE"]
        if is_message and (channel.peer, channel.tag) != (raw.peer, raw.tag):
            return None
        return self._counts.ends[raw.channel]

    def _counter(self, raw: Any) -> CallCounter:
        kind, comm = enum_name("counter_kind", raw.kind), self._comms.get(raw.comm)
        signature_hash, signature = self._signature(raw.signature)
        return CallCounter(
            kind=kind,
            identity=raw.identity,
            peer=raw.peer,
            tag=None if raw.flags & CONSTANTS["COUNTER_ANY_TAG"] else raw.tag,
            times=raw.count,
            site=self._site(raw.site),
            call=self._state.call_name(raw.call),
            signature=signature if signature_hash == raw.signature_hash else "",
            first=raw.first,
            last=raw.last,
            ordinal_sum=raw.ordinal_sum,
            least_bytes=raw.least_bytes,
            most_bytes=raw.most_bytes,
            first_bytes=raw.first_bytes,
            last_bytes=raw.last_bytes,
            op=op_name(raw.tag) if kind == "collective" else None,
            balance=raw.balance,
            first_balance=raw.first_balance,
            surplus=(raw.surplus, raw.surplus_pair, raw.surplus_check),
            unsized=bool(raw.flags & CONSTANTS["COUNTER_UNSIZED"]),
            comm=comm if comm and comm.identity == raw.identity else None,
            comm_size=raw.comm_size,
            end=self._end_of(raw),
            tag_stride=raw.tag_stride,
            cause=enum_name("cause", raw.cause),
            signature_hash=raw.signature_hash,
            family=raw.family,
        )

    @cached_property
    def live(self) -> dict[int, CallCounter]:
        """Without those that a running rank has folded while they were read."""
        return {
            index: self._counter(raw)
            for index, raw in self._counts.counters.items()
            if not raw.flags & _FOLDED and (not raw.channel or self._end_of(raw))
        }

    def folded_lines(self) -> list[CallCounter]:
        lines = self._counts.counters.values()
        return [self._counter(raw) for raw in lines if raw.flags & _FOLDED and raw.count]
