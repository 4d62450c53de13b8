"""Reads what the shim knows of a rank's memory."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any

from ...model import Site
from ...model.contract import layout
from ...model.memory import SOON_SECONDS, Allocation, Memory, Refusal
from ..state.file import State

_MOST_RECORDS = 1 << 14  # all that the shim keeps
_MOST_STACKS = 256
_SHRUNK = 0.9
_SHARE_READ = 0.97  # of the heap; the many small stacks beyond it are not worth their look-up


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


def _has_shrunk_in_failing(state: State) -> bool:
    """It failed just after an allocation did, and has freed memory on its way out."""
    raw = layout("memory").unpack(state.header.memory)
    refusal = layout("refusal").unpack(raw.refusal)
    is_soon = 0 < state.header.failed_at < refusal.nanoseconds + SOON_SECONDS * 1e9
    return bool(is_soon and raw.heap < _SHRUNK * refusal.heap)


def read_memory(state: State, site: Callable[[int], Site]) -> Memory:
    """Without the allocations, whose stacks take long to read and resolve."""
    raw = layout("memory").unpack(state.header.memory)
    refusal = layout("refusal").unpack(raw.refusal)
    at_refusal = _has_shrunk_in_failing(state)
    sizes = refusal if at_refusal else raw
    return Memory(
        resident=sizes.resident or None,
        heap=sizes.heap if raw.sampled else None,
        heap_of_mpi=sizes.heap_of_mpi,
        refusal=_refusal(refusal, site),
        is_at_refusal=at_refusal,
    )


def read_allocations(state: State, site: Callable[[int], Site]) -> tuple[Allocation, ...]:
    records = [raw for _, raw in islice(state.records("allocations"), _MOST_RECORDS)]
    if _has_shrunk_in_failing(state):
        records = [
            r._replace(bytes=r.bytes_at_refusal, blocks=r.blocks_at_refusal) for r in records
        ]
    records.sort(key=lambda raw: -raw.bytes)
    left = _SHARE_READ * sum(raw.bytes for raw in records)
    largest = []
    for raw in records[:_MOST_STACKS]:
        if left <= 0:
            break
        largest.append(Allocation(site(raw.site), raw.bytes, raw.blocks, bool(raw.by_mpi)))
        left -= raw.bytes
    return tuple(largest)
