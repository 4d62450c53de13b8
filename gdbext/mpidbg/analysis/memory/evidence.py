"""Whether a rank failed for want of memory. An allocation that fails is no error by itself."""

from __future__ import annotations

import re

from ...model import Crash, Rank
from ...model.memory import SOON_SECONDS, Refusal
from ...model.observations import Abort, Exit, FatalError, NullBuffer, UncaughtException

_CALLS_TO_AGREE = 2  # that the ranks may make before they give up together
_LEAST_REACH = 4096  # of an address that is made from a null pointer

_PYTHONS = re.compile(r"\w*MemoryError:")
_FORTRANS = re.compile(r"Error allocating \d+ bytes|Allocation would exceed memory limit")
_MPIS = re.compile(
    r"ERR_NO_MEM|out of (memory|resource)|unable to allocate|failed to allocate", re.IGNORECASE
)
_BAD_ALLOC = re.compile(r"__cxa_throw\n(.*\n)?(std::__throw_bad_alloc|operator new)")


def _says_so(rank: Rank) -> bool:
    """In the words of its language or its MPI."""
    raised, fatal = rank.observed(UncaughtException), rank.observed(FatalError)
    if crash := rank.crash:
        functions = "\n".join(frame.function or "" for frame in crash.site.stack)
        if _FORTRANS.search(crash.message) or _BAD_ALLOC.search(functions):
            return True
    return bool(
        (raised and _PYTHONS.match(raised.message)) or (fatal and _MPIS.search(fatal.message))
    )


def _calls_since(rank: Rank, refusal: Refusal) -> int:
    """That its thread has come back from."""
    own = (thread for thread in rank.threads if thread.tid == refusal.tid)
    returned = (call.number for one in own for call in one.history if call.state != "running")
    return max(max(returned, default=0) - refusal.calls, 0)


def _is_soon(rank: Rank, refusal: Refusal) -> bool:
    return (rank.crash.time if rank.crash else rank.failed_at) < refusal.time + SOON_SECONDS


def _has_caught_bad_alloc(crash: Crash, refusal: Refusal) -> bool:
    """A `new` that fails throws at once, but what ends the rank was thrown on another line."""
    is_new = any((frame.function or "").startswith("operator new") for frame in refusal.site)
    is_thrown = any(frame.function == "__cxa_throw" for frame in crash.site)
    return is_new and is_thrown and crash.site.place != refusal.site.place


def _crash_follows(rank: Rank, crash: Crash, refusal: Refusal) -> bool:
    if _has_caught_bad_alloc(crash, refusal):
        return False
    gave_up = crash.signal in ("SIGABRT", "") and crash.sender in (None, rank.pid)
    reach = max(refusal.bytes, _LEAST_REACH)
    is_null = crash.address is not None and crash.address < reach and crash.is_below_all
    is_next = not _calls_since(rank, refusal) and _is_soon(rank, refusal)
    return is_next and (refusal.by_mpi or gave_up or is_null)


def _follows(rank: Rank, refusal: Refusal) -> bool:
    if rank.observed(UncaughtException) and not refusal.by_mpi:
        return False  # another exception, so it has caught the MemoryError
    if rank.observed(FatalError):
        is_related = refusal.by_mpi or bool(rank.observed(NullBuffer))
        return is_related and not _calls_since(rank, refusal)
    abort, left = rank.observed(Abort), rank.observed(Exit)
    if rank.crash and not abort:
        return _crash_follows(rank, rank.crash, refusal)
    gave_up = abort.code if abort else left.status if left else rank.failed_at
    is_next = _calls_since(rank, refusal) <= _CALLS_TO_AGREE and _is_soon(rank, refusal)
    return bool(gave_up) and is_next


def open_refusal(rank: Rank) -> Refusal | None:
    """Its latest failed allocation, unless it was seen to get over that."""
    refusal = rank.memory.refusal
    if refusal and refusal.recovered and not (_says_so(rank) and _is_soon(rank, refusal)):
        return None
    return refusal


def ran_out(rank: Rank) -> bool:
    refusal = open_refusal(rank)
    return _says_so(rank) or bool(refusal and _follows(rank, refusal))
