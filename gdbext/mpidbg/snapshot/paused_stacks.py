"""Takes the stacks of paused ranks from /proc, in a small part of the time that gdb needs.

/proc has only a thread's program counter and stack pointer. That is enough under MPI's own frames.
A rank counts only if each of its stacks unwinds to its very end, and the others are left to gdb.
"""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..errors import DamagedError, MpidbgError
from ..model.threads import X86_WAITING_CALLS, creation_order
from ..read import procfs
from ..read.memory.space import Space
from ..read.processes.discovery import RankProcess
from ..read.processes.incidents import RawFrame
from ..read.symbols.elf import Elf
from ..read.symbols.unwinding import IS_ARM, STACK_POINTER, StackCopy, whole_stacks
from .gdb_interface import GdbStacks

_log = logging.getLogger(__name__)

_SECONDS_TO_STOP, _POLL_SECONDS = 1.0, 0.001
_STACK_BYTES = 1 << 18
_MOST_BYTES = 1 << 28  # of all the copies


def _has_stopped(pid: int, deadline: float) -> bool:
    while True:
        tasks = (procfs.task(pid, tid) for tid in procfs.thread_ids(pid))
        if all(task and task.state == "T" for task in tasks):
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)


def _threads_of(pid: int, space: Space) -> Iterator[tuple[int, str, StackCopy]]:
    """Each one's id, system call and stack."""
    for tid in sorted(procfs.thread_ids(pid), key=lambda tid: creation_order(pid, tid)):
        call = procfs.system_call(pid, tid)
        if not call or not (region := space.region_at(sp := call[-2])):
            raise DamagedError(f"thread {tid} shows no stack")
        data = space.read(sp, min(_STACK_BYTES, region.end - sp))
        yield (
            tid,
            X86_WAITING_CALLS.get(call[0], ""),
            StackCopy(call[-1], {STACK_POINTER: sp}, data),
        )


@lru_cache(maxsize=4096)
def _is_main(elf: Elf, instruction: int) -> bool:
    function = elf.function_at(instruction)
    return bool(function and function.name in ("main", "MAIN__"))


def _up_to_main(pcs: Sequence[int], space: Space) -> Iterator[RawFrame]:
    """As gdb shows a stack."""
    for depth, pc in enumerate(pcs):
        yield RawFrame(pc, not depth)
        image = space.image_at(pc)
        if image and image.elf and _is_main(image.elf, pc - image.bias - bool(depth)):
            return


def paused_stacks(paused: Sequence[RankProcess]) -> dict[int, GdbStacks]:
    """By rank. Nothing on aarch64, where the first return address is in a register."""
    deadline, room = time.monotonic() + _SECONDS_TO_STOP, _MOST_BYTES
    copied = []
    for process in () if IS_ARM else paused:
        with contextlib.suppress(DamagedError, OSError):
            if room > 0 and not process.fault and _has_stopped(process.pid, deadline):
                threads = list(_threads_of(process.pid, space := process.space()))
                copied.append((process.rank, space, threads))
                room -= sum(len(copy.data) for _, _, copy in threads)
    found = {}
    with contextlib.suppress(MpidbgError, OSError):
        copies = [([copy for _, _, copy in own], space.locate) for _, space, own in copied]
        for (rank, space, threads), walks in zip(copied, whole_stacks(copies)):
            if walks:
                calls = {tid: call for tid, call, _ in threads}
                stacks = {tid: [*_up_to_main(pcs, space)] for tid, pcs in zip(calls, walks)}
                found[rank] = GdbStacks(stacks, {}, "", system_calls=calls)
    _log.debug("unwound %d of %d paused ranks without gdb", len(found), len(paused))
    return found
