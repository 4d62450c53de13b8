"""Merges the stacks of many ranks into one tree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ..model import Frame, Rank, Thread
from ..model.bindings import entered_call


@dataclass
class StackNode:
    frame: Frame | None  # None at the root
    ranks: set[int] = field(default_factory=set)
    threads: int = 0
    children: dict[object, StackNode] = field(default_factory=dict)


def _mpi_frame(frames: list[Frame], name: str | None) -> Frame:
    public = filter(None, (entered_call(frame.function) for frame in frames))
    return Frame(name or next(public, "MPI"), owner="mpi")


def _condense(frames: list[Frame], call: str | None) -> Iterator[Frame]:
    """Outermost first, with each stretch of MPI's or Python's own frames as one."""
    first = next((i for i, frame in enumerate(frames) if frame.owner != "runtime"), 0)
    stretches = groupby(frames[first:], lambda frame: frame.owner in ("user", "library"))
    for is_program, group in stretches:
        stretch = list(group)
        owners = {frame.owner for frame in stretch}
        if is_program:
            yield from stretch
            continue
        if "python" in owners:
            yield Frame("the Python interpreter", owner="python")
        if "mpi" in owners:
            yield _mpi_frame(stretch, call)
            call = None
        elif "python" not in owners:
            yield next((frame for frame in stretch if frame.function), stretch[0])
    if call:  # the stack was recorded on entering it
        yield Frame(call, owner="mpi")


def condensed_stack(thread: Thread) -> list[Frame]:
    call = thread.call
    site = thread.stack or (call.site if call else None)
    frames = list(reversed(site.stack)) if site else []
    return list(_condense(frames, call.name if call else None))


def program_threads(rank: Rank) -> Iterator[Thread]:
    """Leaves out the threads that MPI and the runtimes keep for themselves."""
    for thread in rank.threads:
        owners = {frame.owner for frame in thread.stack.stack} if thread.stack else set()
        leads = thread.tid in (rank.pid, rank.crash and rank.crash.tid)
        if thread.call or (owners and leads) or owners & {"user", "python"}:
            yield thread


def merge_stacks(ranks: Iterable[Rank]) -> StackNode:
    root = StackNode(None)
    for rank in ranks:
        for thread in program_threads(rank):
            node = root
            for frame in condensed_stack(thread):
                # Without lines, ranks in one function differ by instruction, which says nothing.
                key = (frame.function, frame.file, frame.line) if frame.function else frame.place
                node = node.children.setdefault(key, StackNode(frame))
                node.ranks.add(rank.rank)
                node.threads += 1
    return root
