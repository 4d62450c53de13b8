"""The threads of a rank: how they are numbered, and what each is doing."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from .bindings import entered_call
from .code import Frame
from .job import Rank, Thread

Doing = Literal["computes", "sleeps", "waits", "library", "idle"]

# The system calls in which a thread only waits, by their numbers.
X86_WAITING_CALLS = {202: "futex", 219: "restart_syscall"}
AARCH64_WAITING_CALLS = {98: "futex", 128: "restart_syscall"}

_OPENMP = re.compile(r"lib(gomp|i?omp5?|nvomp|craymp)[.-]")
_OPENMP_FUNCTION = re.compile(r"(GOMP|gomp|__kmpc?)_")  # where the runtime is linked statically
_WAITS_FOR_A_THREAD = re.compile(
    r"(__GI_|_)*(pthread_\w*(join|lock|wait)|(thrd|mtx|cnd)_\w*(join|lock|wait)|(new_)?sem_\w*wait"
    r"|lll_lock_wait|futex_|PyThread_acquire_lock|omp_set_\w*lock)"
    r"|std::.*(::join|condition_variable::|_M_futex_wait|__atomic_wait)"
)
_SLEEPS = re.compile(
    r"(__GI_|_)*((clock_)?nanosleep|u?sleep|pause|p?poll|p?select|epoll_p?wait|sig\w*wait\w*)\b"
)


def creation_order(pid: int, tid: int) -> tuple[bool, int]:
    """A key for sorting. The kernel counts ids up from the process's own, and wraps around."""
    return tid < pid, tid


def is_openmp(frame: Frame) -> bool:
    name = os.path.basename(frame.module or "")
    return bool(_OPENMP.match(name) or _OPENMP_FUNCTION.match(frame.function or ""))


def is_shims(frame: Frame) -> bool:
    """The shim starts threads, and has one of its own."""
    is_inside = os.path.basename(frame.module or "").startswith("libmpidbg")
    return is_inside and not entered_call(frame.function)


def is_programs(stack: Sequence[Frame]) -> bool:
    """Whether the program or one of its libraries started the thread, and not MPI or the shim."""
    for frame in reversed(stack):
        if is_openmp(frame) or not (frame.owner == "runtime" or is_shims(frame)):
            return frame.owner != "mpi" or bool(entered_call(frame.function))
    return False


def numbered_threads(rank: Rank) -> list[Thread]:
    """The main thread, and then the program's others as they were created.

    It is empty unless a debugger took the stacks: the shim sees only threads that call MPI.
    """
    seen = [(thread, thread.stack.stack) for thread in rank.threads if thread.stack]
    if not any(thread.tid == rank.pid and stack for thread, stack in seen):
        return []
    own = (thread for thread, stack in seen if thread.tid == rank.pid or is_programs(stack))
    return sorted(own, key=lambda thread: creation_order(rank.pid, thread.tid))


def doing_of(thread: Thread) -> Doing:
    """Of one outside MPI. `library` has none of the user's code on its stack."""
    stack = thread.stack.stack if thread.stack else ()
    inner = list(takewhile(lambda frame: frame.owner != "user" or is_openmp(frame), stack))
    if len(inner) == len(stack):
        is_pools = any(map(is_openmp, stack)) and all(f.owner != "library" for f in stack)
        return "idle" if is_pools else "library"
    # A stripped library shows few names, but the user's frame knows what it called.
    names = [frame.function or "" for frame in inner]
    names += [stack[len(inner)].callee or ""] if inner else []
    # OpenMP's barriers spin before they sleep, so a thread in one may well use a whole core.
    innermost = next((f for f in inner if is_openmp(f) or f.owner != "runtime"), None)
    if (innermost and is_openmp(innermost)) or any(map(_WAITS_FOR_A_THREAD.match, names)):
        return "waits"
    if thread.system_call == "futex":  # as under Python, where no name tells of the lock
        return "waits"
    # The kernel restarts only a sleep or a wait that has a timeout.
    is_asleep = thread.system_call == "restart_syscall" or any(map(_SLEEPS.match, names))
    return "sleeps" if is_asleep else "computes"


def busy_threads(rank: Rank) -> dict[int, Thread]:
    """By number, those outside MPI that wait for no other thread, with any that sleep last.

    It is empty if the program has only one thread. If none is busy, it has those that wait.
    """
    threads = numbered_threads(rank)
    doings = {n: doing_of(thread) for n, thread in enumerate(threads) if not thread.call}
    busy = [n for wanted in ("computes", "sleeps") for n in doings if doings[n] == wanted]
    if not busy and len(doings) == len(threads):
        busy = [number for number in doings if doings[number] == "waits"]
    return {number: threads[number] for number in busy} if len(threads) > 1 else {}
