"""Takes the ranks' stacks as bare addresses, which are named the same way as call sites."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

import gdb

from ..errors import MpidbgError
from ..rankset import fold, name_ranks
from ..snapshot import RawStacks
from .inferiors import attach_to, frames, inferior_of


def thread_stack() -> list[tuple[int, bool]]:
    """Of the selected thread."""
    stack = []
    exact = True
    for frame in frames():
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            stack.append((int(frame.pc()), exact))
            exact = frame.type() == gdb.SIGTRAMP_FRAME
    return stack


def stacks_of(inferior: gdb.Inferior) -> RawStacks:
    """Leaves one of its threads selected."""
    stacks = {}
    for thread in sorted(inferior.threads(), key=lambda thread: thread.num):
        if thread.is_stopped():
            thread.switch()
            stacks[thread.ptid[1] or inferior.pid] = thread_stack()
    return stacks


def attach_ranks(ranks: Sequence[tuple[int, int]]) -> list[str]:
    """Takes (rank, pid) pairs. Returns a line for each cause of failure."""
    failures = []
    for rank, pid in ranks:
        try:
            attach_to(pid)
        except MpidbgError as error:
            failures.append((rank, str(error)))
    return [f"cannot attach to {name_ranks(some)}: {why}" for why, some in fold(failures).items()]


def serve(ranks: Sequence[tuple[int, int]], answer_fd: int) -> None:
    """For `mpidbg inspect`: answers with the stacks, then holds the ranks until its input ends."""
    problems = attach_ranks(ranks)
    inferiors = filter(None, (inferior_of(pid) for _, pid in ranks))
    stacks = [(inferior.pid, list(stacks_of(inferior).items())) for inferior in inferiors]
    with open(answer_fd, "w") as answer:
        print(json.dumps({"stacks": stacks, "problems": problems}), file=answer)
    os.read(0, 1)
