"""The sizes of ranks, and the lines that allocated most of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..model import Rank
from ..model.memory import Allocation, Backlog, by_line, line_of
from ..phrases import (
    called_from,
    describe_allocation,
    describe_backlog,
    describe_refusal,
    in_units,
    sizes_of,
    span_in_units,
)
from ..rankset import fold, name_ranks
from .listings import site_with_source
from .terminal import columns

_LINES_OF_A_RANK, _MOST_LINES = 5, 12
_MOST_GROUPS, _MOST_CALLERS = 3, 3
_MOST_ROWS = 64
_LEAST_SHARE = 0.01  # of a rank's heap
_NOTABLE_BYTES = 64 << 20

_Shares = dict[int, Allocation]  # of one line, by rank


def _units(size: int | None) -> str:
    return "?" if size is None else in_units(size)


def _size_lines(ranks: Sequence[Rank], others: Sequence[Rank]) -> Iterator[str]:
    largest = sorted(ranks, key=lambda rank: -rank.memory.size)
    rows = [("rank", "host", "resident", "allocated", "by MPI")]
    for rank in sorted(largest[:_MOST_ROWS], key=lambda rank: rank.rank):
        memory = rank.memory
        when = " (last seen)" if memory.resident and not memory.is_current else ""
        of_mpi = None if memory.heap is None else memory.heap_of_mpi
        sizes = _units(memory.resident) + when, _units(memory.heap), _units(of_mpi)
        rows.append((str(rank.rank), rank.host, *sizes))
    yield from columns(rows)
    rest = [*others, *largest[_MOST_ROWS:]]
    if sizes_of(rest):
        yield f"{name_ranks(rank.rank for rank in rest)}: {sizes_of(rest)}"


def _share_lines(shares: _Shares) -> Iterator[str]:
    largest_first = sorted(shares, key=lambda rank: -shares[rank].bytes)
    groups = list(fold((rank, describe_allocation(shares[rank])) for rank in largest_first).items())
    for text, ranks in groups[:_MOST_GROUPS]:
        yield f"{name_ranks(ranks)}: {text}"
    if rest := [rank for _, ranks in groups[_MOST_GROUPS:] for rank in ranks]:
        yield f"{name_ranks(rest)}: {span_in_units([shares[rank].bytes for rank in rest])}"


def _caller_lines(stacks: Iterable[Allocation]) -> Iterator[str]:
    """The line may be that of a wrapper around malloc()."""
    callers: Counter[str] = Counter()
    for stack in stacks:
        callers["".join(called_from(stack.site))] += stack.bytes
    for text, size in callers.most_common(_MOST_CALLERS):
        if text:
            yield f"{size / sum(callers.values()):.0%} {text}" if len(callers) > 1 else text


def _allocation_lines(ranks: Sequence[Rank]) -> Iterator[str]:
    lines: dict[object, _Shares] = {}
    wanted = set()
    for rank in ranks:
        for place, line in enumerate(by_line(rank.memory.allocations)):
            lines.setdefault(line_of(line), {})[rank.rank] = line
            if place < _LINES_OF_A_RANK and line.bytes >= _LEAST_SHARE * (rank.memory.heap or 0):
                wanted.add(line_of(line))
    shown = (shares for key, shares in lines.items() if key in wanted)
    tops = (max(shares.items(), key=lambda pair: pair[1].bytes) for shares in shown)
    stacks = {rank.rank: rank.memory.allocations for rank in ranks}
    left = {rank.rank: rank.memory.heap or 0 for rank in ranks if rank.memory.allocations}
    for number, line in sorted(tops, key=lambda pair: -pair[1].bytes)[:_MOST_LINES]:
        for holder, share in lines[line_of(line)].items():
            left[holder] -= share.bytes
        nameless = "MPI's own threads" if line.by_mpi else "lines that could not be recorded"
        yield site_with_source(line.site) if line.site.stack else nameless
        own = (stack for stack in stacks[number] if line_of(stack) == line_of(line))
        yield from (f"  {text}" for text in _caller_lines(own))
        yield from (f"  {text}" for text in _share_lines(lines[line_of(line)]))
    if rest := {number: size for number, size in left.items() if size > 0}:
        yield "all other lines"
        yield f"  {name_ranks(rest)}: {span_in_units(rest.values())}"


def _trouble_lines(ranks: Sequence[Rank], backlogs: Iterable[Backlog]) -> Iterator[str]:
    for backlog in sorted(backlogs, key=lambda one: -one.messages)[:_MOST_GROUPS]:
        yield site_with_source(backlog.site)
        yield f"  {describe_backlog(backlog)}"
    refusals = ((rank.rank, rank.memory.refusal) for rank in ranks)
    failed = fold((n, (site_with_source(r.site), describe_refusal(r))) for n, r in refusals if r)
    for (place, text), numbers in list(failed.items())[:_MOST_GROUPS]:
        yield place
        yield f"  {name_ranks(numbers)}: {text}"


def _why_unsampled(rank: Rank) -> str:
    memory = rank.memory
    if rank.phase == "unrecorded" or rank.level == "record":
        return "allocations are sampled only under `mpidbg run`, and not at --level record"
    if memory.heap is None:
        return "no allocations are seen, as with an allocator that is built into the program"
    if "delete" in rank.gaps:
        return "the allocator has its own C++ new, whose blocks are not seen"
    if (memory.resident or 0) > 2 * memory.heap + _NOTABLE_BYTES:
        return (
            "most of what is resident did not come from malloc(). It may be static arrays, stacks,"
            " mmap(), or freed blocks that the allocator keeps"
        )
    return ""


def memory_lines(
    ranks: Sequence[Rank], others: Sequence[Rank] = (), backlogs: Iterable[Backlog] = ()
) -> Iterator[str]:
    """Only the range of their sizes is given for `others`."""
    yield from _size_lines(ranks, others)
    if lines := list(_allocation_lines(ranks)):
        yield from ("", "Allocated and not yet freed, as estimated from samples:", *lines)
    if lines := list(_trouble_lines(ranks, backlogs)):
        yield from ("", *lines)
    for reason, numbers in fold((rank.rank, _why_unsampled(rank)) for rank in ranks).items():
        if reason:
            yield f"mpidbg: on {name_ranks(numbers)}, {reason}"


def memory_section(ranks: Sequence[Rank]) -> list[str]:
    """For a report: only if some rank is large, or was refused memory."""
    if any(rank.memory.size >= _NOTABLE_BYTES or rank.memory.refusal for rank in ranks):
        return list(memory_lines(ranks))
    return []
