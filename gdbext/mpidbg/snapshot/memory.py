"""Follows the sizes of a node's ranks, and adds them and their allocations to a reading."""

from __future__ import annotations

import contextlib
import mmap
import resource
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import DamagedError
from ..model import Rank
from ..model.memory import Allocation, Memory
from ..read.processes.discovery import RankProcess
from ..read.rank.memory import measured_at, read_allocations
from ..read.rank.sites import SiteReader
from ..read.symbols import Symbols

_RANKS_IN_FULL = 4  # of each sort, in a report


class _Size(NamedTuple):
    mapped: int
    resident: int
    time: float


def _size_of(process: RankProcess) -> _Size | None:
    """None for one that has given up its memory."""
    with contextlib.suppress(OSError, ValueError):
        if not process.core:
            pages = Path(f"/proc/{process.pid}/statm").read_bytes().split()[:2]
            mapped, resident = (int(count) * mmap.PAGESIZE for count in pages)
            return _Size(mapped, resident, time.monotonic()) if resident else None
    return None


def _room(pid: int, size: _Size) -> int | None:
    with contextlib.suppress(OSError):
        limit, _ = resource.prlimit(pid, resource.RLIMIT_AS)
        return max(limit - size.mapped, 0) if limit >= 0 else None
    return None


def _worth_detail(ranks: Sequence[Rank]) -> set[int]:
    largest = sorted(ranks, key=lambda rank: -rank.memory.size)
    first_dead = sorted((rank for rank in largest if rank.died), key=lambda rank: rank.ended_at)
    refused = [rank for rank in largest if rank.memory.refusal]
    return {rank.rank for some in (largest, first_dead, refused) for rank in some[:_RANKS_IN_FULL]}


def allocations_of(process: RankProcess, symbols: Symbols) -> tuple[Allocation, ...]:
    """Their sites are still to be resolved."""
    with contextlib.suppress(DamagedError, OSError):  # which the reading of its calls tells of
        if process.state:
            process.state.refresh()
            return read_allocations(process.state, SiteReader(process.state, symbols.site).site)
    return ()


class Sizes:
    """The last that was seen of each process, since a killed one cannot be asked."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, int], _Size] = {}

    def measure(self, process: RankProcess) -> _Size | None:
        if size := _size_of(process):
            self._seen[process.pid, process.start_time] = size
        return size

    def forget(self, processes: Iterable[RankProcess]) -> None:
        for process in processes:
            self._seen.pop((process.pid, process.start_time), None)

    def _with_size(self, process: RankProcess, rank: Rank) -> Memory:
        if rank.memory.is_at_refusal:
            return rank.memory
        if rank.alive and (now := self.measure(process)):
            room = _room(process.pid, now)
            return rank.memory._replace(resident=now.resident, is_current=True, room=room)
        seen = self._seen.get((process.pid, process.start_time))
        if seen and (not process.state or seen.time > measured_at(process.state)):
            return rank.memory._replace(resident=seen.resident)
        return rank.memory

    def add_to(
        self, ranks: Sequence[Rank], processes: Sequence[RankProcess], symbols: Symbols, full: bool
    ) -> None:
        """A few ranks get their allocations too, if `full` or if one of them has failed."""
        for rank, process in zip(ranks, processes):
            rank.memory = self._with_size(process, rank)
        has_failed = any(rank.died or rank.memory.refusal for rank in ranks)
        chosen = _worth_detail(ranks) if full or has_failed else set()
        for rank, process in zip(ranks, processes):
            if rank.rank in chosen:
                rank.memory = rank.memory._replace(allocations=allocations_of(process, symbols))
