"""Merges the stacks of many ranks into one tree."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ..model import Frame, Rank, Thread
from ..model.bindings import entered_call
from ..model.threads import creation_order, doing_of, is_openmp, numbered_threads
from ..rankset import fold, name_ranks, name_threads

_IDLE = "idle OpenMP worker"
_MOST_GROUPS = 4  # in a label


@dataclass
class StackNode:
    frame: Frame | None  # None at the root
    threads: list[tuple[int, int | None]] = field(default_factory=list)  # rank and number
    children: dict[object, StackNode] = field(default_factory=dict)


def _mpi_frame(frames: list[Frame], name: str | None) -> Frame:
    public = filter(None, (entered_call(frame.function) for frame in frames))
    return Frame(name or next(public, "MPI"), owner="mpi")


def _condense(frames: list[Frame], call: str | None) -> Iterator[Frame]:
    """Outermost first, with each stretch of MPI's or a runtime's own frames as one."""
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
        elif any(map(is_openmp, stretch)):  # as one, whether its threads spin or sleep
            yield Frame("the OpenMP runtime", owner="runtime")
        elif "python" not in owners:
            yield next((frame for frame in stretch if frame.function), stretch[0])
    if call:  # the stack was recorded on entering it
        yield Frame(call, owner="mpi")


def _without_start(frames: list[Frame]) -> list[Frame]:
    """A second thread is shown from the first function that it was given."""
    first = next((i for i, frame in enumerate(frames) if frame.owner == "user"), 0)
    return frames[first:]


def condensed_stack(thread: Thread, is_main: bool) -> list[Frame]:
    call = thread.call
    site = thread.stack or (call.site if call else None)
    frames = list(reversed(site.stack)) if site else []
    return list(
        _condense(frames if is_main else _without_start(frames), call.name if call else None)
    )


def _is_shown(rank: Rank, thread: Thread) -> bool:
    """Not the threads that MPI, the runtimes and libraries keep for themselves."""
    owners = {frame.owner for frame in thread.stack.stack} if thread.stack else set()
    leads = thread.tid in (rank.pid, rank.crash and rank.crash.tid)
    return bool(thread.call or (owners and leads) or owners & {"user", "python"})


def _label(threads: Iterable[tuple[int, int | None]], with_numbers: bool) -> str:
    """Such as "ranks 0-1, threads 1-3; rank 2, thread 1", from pairs of rank and number."""
    by_rank: dict[int, list[int | None]] = {}
    for rank, number in threads:
        by_rank.setdefault(rank, []).append(number)

    def words(numbers: list[int | None]) -> str:
        known = [number for number in numbers if number is not None]
        if with_numbers and len(known) == len(numbers):
            return f", {name_threads(known)}"
        return f", {len(numbers)} threads" if len(numbers) > 1 else ""

    groups = list(fold((rank, words(numbers)) for rank, numbers in by_rank.items()).items())
    if len(groups) > _MOST_GROUPS:
        return f"{name_ranks(by_rank)}, {sum(map(len, by_rank.values()))} threads"
    return "; ".join(f"{name_ranks(ranks)}{which}" for which, ranks in groups)


def _folded_words(thread: Thread) -> str:
    """For a thread that runs none of the user's code."""
    if doing_of(thread) == "idle":
        return _IDLE
    frames = reversed(thread.stack.stack if thread.stack else ())
    library = next((frame.module for frame in frames if frame.owner == "library"), None)
    return f"inside {os.path.basename(library or 'a library')}"


class StackTree:
    """Threads get their numbers if any rank's program has more than one."""

    def __init__(self, ranks: Iterable[Rank]) -> None:
        self.root = StackNode(None)
        self._folded: dict[str, list[tuple[int, int | None]]] = {}
        self._has_threads = False
        for rank in ranks:
            numbers = {thread.tid: n for n, thread in enumerate(numbered_threads(rank))}
            self._has_threads |= len(numbers) > 1
            for thread in sorted(rank.threads, key=lambda t: creation_order(rank.pid, t.tid)):
                which = rank.rank, numbers.get(thread.tid)
                if _is_shown(rank, thread):
                    self._add(which, condensed_stack(thread, which[1] in (0, None)))
                elif thread.tid in numbers:
                    self._folded.setdefault(_folded_words(thread), []).append(which)

    def _add(self, thread: tuple[int, int | None], frames: Iterable[Frame]) -> None:
        node = self.root
        for frame in frames:
            # Without lines, ranks in one function differ by instruction, which says nothing.
            key = (frame.function, frame.file, frame.line) if frame.function else frame.place
            node = node.children.setdefault(key, StackNode(frame))
            node.threads.append(thread)

    def label(self, node: StackNode) -> str:
        return _label(node.threads, self._has_threads)

    def folded_lines(self) -> Iterator[str]:
        for words, threads in self._folded.items():
            plural = "s" if words == _IDLE and len(threads) > 1 else ""
            yield f"{_label(threads, True)}: {words}{plural}"
