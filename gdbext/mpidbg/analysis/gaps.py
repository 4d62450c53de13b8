"""What each of the shim's gaps (state_gaps.h) hides, and from which checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import BlindSpot, Rank
from ..model.coverage import Check

_COMPARED: tuple[Check, ...] = "deadlocks", "messages", "collectives"
_BUFFERS: tuple[Check, ...] = "buffers", "watch"


class _Gap(NamedTuple):
    checks: Sequence[Check]
    reason: str


_GAPS = {
    "threads": _Gap(
        _COMPARED, "{count} threads were past the limit, and their calls are not shown"
    ),
    "requests": _Gap((*_COMPARED, "requests", *_BUFFERS), "{count} requests were past the limit"),
    "buffers": _Gap(_BUFFERS, "{count} buffers were past the limit"),
    "comms": _Gap(_COMPARED, "{count} communicators, windows or files could not be recorded"),
    "datatypes": _Gap(_BUFFERS, "{count} datatypes were past the limit"),
    "layouts": _Gap(_BUFFERS, "{count} datatypes were too intricate to follow"),
    "sites": _Gap(["lines"], "{count} call sites were past the limit and have no source line"),
    "findings": _Gap(_BUFFERS, "{count} further findings were past the limit"),
    "tallies": _Gap(_COMPARED, "{count} calls could not be counted"),
    "standins": _Gap(
        ("requests", *_BUFFERS),
        "{count} sends that were complete at once could not be told apart, since MPI gave them one"
        " handle",
    ),
    "signatures": _Gap(
        ("messages", "collectives"),
        "{count} datatypes have too many parts to be compared, so they match any type",
    ),
    "storage": _Gap(
        (*_COMPARED, "requests", *_BUFFERS),
        "the state file could not grow; free some space, or set MPIDBG_STATE_DIR",
    ),
    "python": _Gap(
        ["lines"],
        "this Python is not a CPython 3.8 to 3.14 with the GIL, so there are no Python lines",
    ),
    "allocator": _Gap(
        ["buffers"],
        "an allocator built into the program, or a library opened with RTLD_DEEPBIND,"
        " keeps heap blocks from being checked",
    ),
    "delete": _Gap(
        ["buffers"], "the allocator has its own C++ new and delete, whose blocks are not checked"
    ),
    "world": _Gap(
        _COMPARED, "its launcher gave several jobs one name, so their ranks cannot be told apart"
    ),
    "newer_mpi": _Gap(
        _COMPARED,
        "the job's MPI is newer than the shim's mpicc, so its new calls pass unseen;"
        " give its own with --mpicc",
    ),
}


def hides_calls(rank: Rank) -> bool:
    """Whether its counts or its pending requests are not all there."""
    gaps = (_GAPS[name] for name in rank.gaps if name in _GAPS)
    return bool(rank.bypasser) or any("deadlocks" in gap.checks for gap in gaps)


def gap_spots(ranks: Sequence[Rank]) -> Iterator[BlindSpot]:
    for library in sorted({rank.bypasser for rank in ranks} - {""}):
        where = [rank.rank for rank in ranks if rank.bypasser == library]
        reason = f"the MPI calls of {library} bypass the shim"
        yield BlindSpot((*_COMPARED, "requests", *_BUFFERS), reason, where, "blind")
    for name, gap in _GAPS.items():
        if counts := {rank.rank: rank.gaps[name] for rank in ranks if name in rank.gaps}:
            reason = gap.reason.format(count=f"{sum(counts.values()):,}")
            is_blind = "deadlocks" in gap.checks
            yield BlindSpot(gap.checks, reason, list(counts), "blind" if is_blind else "partial")
