"""Takes the ranks' stacks as bare addresses, which are named the same way as call sites."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from itertools import dropwhile

import gdb

from ...errors import MpidbgError
from ...model.threads import AARCH64_WAITING_CALLS, X86_WAITING_CALLS
from ...rankset import fold, name_ranks
from ...read.processes.incidents import RawFrame
from ...snapshot.gdb_interface import GdbStacks, Target
from ..console import quietly
from ..values.conversion import locals_of
from ..values.stack_variables import largest_variables
from .inferiors import attach_to, frames, inferior_for, load_core, select_target, stack_pointer
from .shared_libraries import read_all_libraries, read_libraries_on_stacks


def _system_call() -> str:
    """That the selected thread was stopped in, if it is one that only waits."""
    with contextlib.suppress(gdb.error, ValueError):
        frame = gdb.newest_frame()
        if "aarch64" not in frame.architecture().name():
            return X86_WAITING_CALLS.get(int(frame.read_register("orig_rax")), "")
        # The kernel has forgotten the call, and has gone back to its instruction to repeat it.
        if str(frame.architecture().disassemble(int(frame.pc()))[0]["asm"]).startswith("svc"):
            return AARCH64_WAITING_CALLS.get(int(frame.read_register("x8")), "")
    return ""


def thread_stack() -> list[RawFrame]:
    """Of the selected thread."""
    stack = []
    exact = True
    for frame in frames():
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            stack.append(RawFrame(int(frame.pc()), exact, stack_pointer(frame)))
            exact = frame.type() == gdb.SIGTRAMP_FRAME
    return stack


def read_stacks_of(target: Target) -> GdbStacks | None:
    """Leaves one of its threads selected."""
    inferior = inferior_for(target)
    if inferior is None:
        return None
    if target.crash_place:
        inferior.threads()[0].switch()
        read_all_libraries()
    else:
        read_libraries_on_stacks(inferior)
    stacks, calls = {}, {}
    for thread in sorted(inferior.threads(), key=lambda thread: thread.num):
        if thread.is_stopped():
            thread.switch()
            tid = thread.ptid[1] or inferior.pid
            stacks[tid], calls[tid] = thread_stack(), _system_call()
    if target.crash_place and target.tid in stacks:
        select_target(target)
        frame, instruction = gdb.selected_frame(), ""
        with contextlib.suppress(gdb.error):
            instruction = str(frame.architecture().disassemble(target.crash_place[0])[0]["asm"])
        instruction = " ".join(instruction.partition("#  ")[0].split())
        beneath = dropwhile(
            lambda f: (int(f.pc()), stack_pointer(f)) != target.crash_place, frames()
        )
        return GdbStacks(stacks, locals_of(frame), instruction, largest_variables(list(beneath)))
    return GdbStacks(stacks, {}, "", system_calls=calls)


def attach_ranks(targets: Sequence[Target]) -> list[str]:
    """Returns a line for each cause of failure."""
    failures = []
    quietly("handle SIGCONT nostop noprint pass")  # which ends the pause of snapshot/pause.py
    for target in targets:
        try:
            if target.core:
                load_core(target)
            else:
                attach_to(target.pid)
        except MpidbgError as error:
            failures.append(
                (target.rank, ("read the core of" if target.core else "attach to", str(error)))
            )
    return [
        f"cannot {verb} {name_ranks(some)}: {why}" for (verb, why), some in fold(failures).items()
    ]
