"""Whether a signal could set a rank going again whose threads all wait.

Anyone may send any signal at any time, so it depends only on the handlers. Those of the shim, of
MPI and of a language's runtime print, or end the process. Any other is the program's own.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import time
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from ...errors import DamagedError
from ...model import Owner
from ...model.contract import CONSTANTS
from .. import procfs
from ..memory.space import Space
from ..symbols.elf import Elf
from ..symbols.machine_code import leads_to
from ..symbols.owners import frame_owner, module_owner
from .discovery import RankProcess

# libc keeps those between the classic and the real-time ones, to cancel threads and to set ids.
_LIBCS = range(signal.SIGSYS + 1, signal.SIGRTMIN)
# A thread that waits raises none of these, so their handlers have nowhere to jump back to.
_FAULTS = signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL
_JUMPS = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "setcontext", "swapcontext"}
# Their idle workers wait for a thread of the program to bring work, which no handler does.
_THREAD_POOL = re.compile(r"lib(gomp|(scipy_)?openblas\w*)[.-]")
# An alarm that is further off is a batch job's time limit rather than a watchdog.
_LONGEST_ALARM = 60


@lru_cache(maxsize=256)
def _owner(path: str, elf: Elf | None, handler: int) -> Owner:
    """A runtime may be linked into the program."""
    function = None
    with contextlib.suppress(DamagedError, OSError):
        function = elf and elf.function_at(handler)
    return frame_owner(path, None, function.name if function else None, module_owner(path))


@lru_cache(maxsize=256)
def _jumps(elf: Elf, handler: int) -> bool:
    try:
        return leads_to(elf, handler, _JUMPS)
    except (DamagedError, OSError):
        return False


class Wakers:
    def __init__(self, process: RankProcess, inside: Collection[int]) -> None:
        """`inside` are the threads that wait in MPI."""
        self._process, self._inside = process, inside

    @cached_property
    def _space(self) -> Space:
        return self._process.space()

    def _locate(self, handler: int) -> tuple[Owner, Elf | None, int]:
        if not (image := self._space.image_at(handler)):
            return "user", None, handler
        offset = handler - image.bias
        return _owner(image.module.path, image.elf, offset), image.elf, offset

    def _is_programs(self, handler: int) -> bool:
        owner, _, _ = self._locate(handler)
        if owner == "python":  # it leaves the rest to the main thread, once that runs Python again
            return self._process.pid not in self._inside
        return owner not in ("mpi", "runtime")

    @cached_property
    def _handlers(self) -> dict[int, int]:
        """The program's own, by signal. The address is 0 for one that was set past the shim."""
        state = self._process.state
        known = (
            dict(enumerate(memoryview(state.header.signal_handlers).cast("Q"), 1)) if state else {}
        )
        caught = procfs.caught_signals(self._process.pid).difference(_LIBCS)
        return {
            number: handler
            for number in caught
            if (handler := known.get(number, 0)) != CONSTANTS["HANDLER_OURS"]
            and (not handler or self._is_programs(handler))
        }

    def _is_pools(self, address: int) -> bool:
        region = self._space.region_at(address)
        if region and not region.path:  # a library's zeroed variables follow its file
            region = self._space.region_at(region.start - 1)
        return bool(region and _THREAD_POOL.match(os.path.basename(region.path)))

    def _is_idle_worker(self, tid: int) -> bool:
        """Its futex is a variable of the pool's, or the pool's own code waits on it."""
        call = procfs.system_call(self._process.pid, tid)
        return len(call) > 2 and (self._is_pools(call[1]) or self._is_pools(call[-1]))

    def may_wake(self, sleepers: Iterable[int]) -> bool:
        """One of these threads, which sleep on a futex: by sem_post(), or by interrupting it."""
        return any(self._handlers and not self._is_idle_worker(tid) for tid in sleepers)

    def _may_jump(self, handler: int) -> bool:
        owner, elf, offset = self._locate(handler)
        return bool(elf and owner != "python" and _jumps(elf, offset))

    def may_escape(self) -> bool:
        """A handler may jump out of a call that waits, or a watchdog is about to end the rank."""
        due = self._process.state.header.alarm_due if self._process.state else 0
        if signal.SIGALRM in self._handlers and 0 < due - time.monotonic() < _LONGEST_ALARM:
            return True
        handlers = {handler for number, handler in self._handlers.items() if number not in _FAULTS}
        return any(map(self._may_jump, handlers))
