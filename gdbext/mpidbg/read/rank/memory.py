"""Reads what the shim knows of a rank's memory."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any

from ...model import Site
from ...model.contract import layout
from ...model.memory import Allocation, Memory, Refusal
from ..state.file import State

_MOST_RECORDS = 1 << 14  # all that the shim keeps
_MOST_STACKS = 256
_SHARE_READ = 0.97  # of the heap; the many small stacks beyond it are not worth their look-up


def _live_records(state: State) -> list[Any]:
    records = islice(state.records("allocations"), _MOST_RECORDS)
    return [raw for _, raw in records if raw.bytes]


def _refusal(raw: Any, site: Callable[[int], Site]) -> Refusal | None:
    if not raw.bytes:
        return None
    return Refusal(
        raw.bytes,
        site(raw.site),
        bool(raw.by_mpi),
        raw.tid,
        bool(raw.recovered),
        raw.calls,
        raw.nanoseconds / 1e9,
        raw.times,
        max(raw.nanoseconds - raw.since, 0) / 1e9,
        raw.address_limit or None,
        raw.data_limit or None,
    )


def measured_at(state: State) -> float:
    """When the shim last measured the rank's size, by time.monotonic()."""
    return float(layout("memory").unpack(state.header.memory).measured_at / 1e9)


def read_memory(state: State, site: Callable[[int], Site]) -> Memory:
    """Without the allocations, whose stacks take long to read and resolve."""
    raw = layout("memory").unpack(state.header.memory)
    return Memory(
        resident=raw.resident or None,
        heap=raw.heap if raw.sampled else None,
        heap_of_mpi=raw.heap_of_mpi,
        refusal=_refusal(layout("refusal").unpack(raw.refusal), site),
    )


def read_allocations(state: State, site: Callable[[int], Site]) -> tuple[Allocation, ...]:
    records = sorted(_live_records(state), key=lambda raw: -raw.bytes)
    left = _SHARE_READ * sum(raw.bytes for raw in records)
    largest = []
    for raw in records[:_MOST_STACKS]:
        largest.append(Allocation(site(raw.site), raw.bytes, raw.blocks, bool(raw.by_mpi)))
        if (left := left - raw.bytes) <= 0:
            break
    return tuple(largest)
