"""What each of the shim's gaps (contract/gaps.h) hides, and from which checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model import BlindSpot, Rank
from ...model.coverage import OPTIONAL_CHECKS, Check
from ...phrases import counted

_COMPARED: tuple[Check, ...] = "deadlocks", "messages", "collectives"
_BUFFERS: tuple[Check, ...] = "buffers", "variables", "watch"
_OF_CALLS: tuple[Check, ...] = "epochs", "handles", "arguments", "threads"


class _Gap(NamedTuple):
    checks: Sequence[Check]
    reason: str
    is_local: bool = False  # it costs the proof of some deadlocks, and leaves the counts whole

    @property
    def hides_calls(self) -> bool:
        return "deadlocks" in self.checks and not self.is_local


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
        ["buffers", "uninitialized"],
        "an allocator built into the program, or a library opened with RTLD_DEEPBIND,"
        " keeps heap blocks from being checked",
    ),
    "delete": _Gap(
        ["buffers", "uninitialized"],
        "the allocator has its own C++ new and delete, whose blocks are not checked",
    ),
    "world": _Gap(
        _COMPARED, "its launcher gave several jobs one name, so their ranks cannot be told apart"
    ),
    "untraced": _Gap(
        ["buffers"],
        "{count} further overlaps or frees among very many buffers, at lines that already"
        " have a finding, were not traced to their request",
    ),
    "callers": _Gap(["lines"], "{count} stacks were past the limit, and show few or no callers"),
    "modules": _Gap(["lines"], "libraries were past the limit, and their code has no source lines"),
    "locals": _Gap(
        ("buffers", "variables"), "{count} buffers were past the limit for finding their variables"
    ),
    "shapes": _Gap(["variables"], "{count} datatypes were past the limit for one line"),
    "handles": _Gap(["handles"], "{count} handles were past the limit"),
    "handle_calls": _Gap(["handles"], "a library makes or frees handles past the shim"),
    "outputs": _Gap(["arguments"], "{count} results were past the limit for finding variables"),
    "deep_locals": _Gap(
        ("buffers", "variables"),
        "{count} buffers on the stack lay more than 30 calls above their MPI call,"
        " so they were not checked for overruns and scope",
    ),
    "unreadable": _Gap(
        ["buffers"],
        "{count} send buffers lay in protected or device memory, so they were not compared",
    ),
    "heap": _Gap(["buffers"], "there was no memory to record some heap blocks"),
    "overruns": _Gap(["buffers"], "{count} further overruns into red zones were past the limit"),
    "axes": _Gap(
        ("collectives", *_BUFFERS),
        "{count} grids have more than 32 dimensions, and the further neighbours are left out",
    ),
    "groups": _Gap(
        ["deadlocks"],
        "{count} calls of MPI_Comm_create_group had more than 512 members,"
        " whose waits are not followed",
        is_local=True,
    ),
    "epochs": _Gap(
        ["epochs"],
        "{count} windows were not followed, as a callback synchronised them or memory was short",
    ),
    "window_memory": _Gap(
        ["buffers"], "{count} pieces of windows' memory were past the limit, and may go unnoticed"
    ),
    "writes": _Gap(
        ["races"],
        "{count} writes to files were not compared in full, as their view is too intricate or does"
        " not hold native data",
    ),
    "handlers": _Gap(
        _COMPARED, "{count} error handlers were past the limit, so their errors pass unseen"
    ),
    "mpi_threads": _Gap(
        ["deadlocks"],
        "{count} of MPI's own threads were past the limit, and are taken for the program's",
        is_local=True,
    ),
    "thread_levels": _Gap(
        ["threads"],
        "{count} calls came from other threads while several sessions were open,"
        " each with a thread level of its own",
    ),
    "timers": _Gap(
        ["crashes"], "{count} timers had a function past the limit, in which a crash has no line"
    ),
    "numbers": _Gap(
        OPTIONAL_CHECKS, "{count} further NaNs, infinities or unset values were past the limit"
    ),
    "unscanned": _Gap(OPTIONAL_CHECKS, "{count} buffers could not be read, and were not scanned"),
    "unfilled": _Gap(
        ["uninitialized"],
        "{count} heap blocks were larger than 64 MiB, and were filled only at their ends",
    ),
    "newer_mpi": _Gap(
        _COMPARED,
        "the job's MPI is newer than the shim's mpicc, so its new calls pass unseen;"
        " give its own with --mpicc",
    ),
}

_HIDING_CALLS = {name for name, gap in _GAPS.items() if gap.hides_calls}

_LAPSES = {
    "means": "only on whole pages, without single steps (which need x86-64, Linux 5.11 and no gdb)",
    "neighbours": "only on whole pages at times, as their neighbours used up the budget",
    "threads": "only on whole pages at times, as a thread could not be followed",
    "cost": "only at times, as protecting them took too long",
    "memory": "not at all, as their memory or transfer does not allow it",
}


_BREACHES = {
    "room": "there were too many at once, or memory was short",
    "cost": "they were allocated too fast",
    "slack": "the few bytes up to their alignment could not be guarded",
    "tail": "guarding their last bytes took too long",
    "threads": "a thread could not be followed, or ran while another was in MPI",
    "memory": "the program uses its memory or its allocator in a way that a fence would disturb",
}


def hides_calls(rank: Rank) -> bool:
    """Whether some of the rank's counts or pending requests are missing."""
    return bool(rank.bypasser) or not _HIDING_CALLS.isdisjoint(rank.gaps)


def _lapse_spots(ranks: Sequence[Rank]) -> Iterator[BlindSpot]:
    lapses = {rank.rank: dict(rank.watching.lapses) for rank in ranks}
    for cause, how in _LAPSES.items():
        if counts := {rank: own[cause] for rank, own in lapses.items() if own.get(cause)}:
            buffers = counted(sum(counts.values()), "buffer")
            reason = f"{buffers} could not be watched byte for byte: {how}"
            yield BlindSpot(["watch"], reason, list(counts))


def _breach_spots(ranks: Sequence[Rank]) -> Iterator[BlindSpot]:
    breaches = {r.rank: dict(r.watching.breaches) for r in ranks if r.watching.breaches}
    for cause, why in _BREACHES.items():
        if counts := {rank: own[cause] for rank, own in breaches.items() if own.get(cause)}:
            blocks = counted(sum(counts.values()), "heap block")
            reason = f"an overrun of {blocks} may show only at free: {why}"
            yield BlindSpot(["watch"], reason, list(counts))


def gap_spots(ranks: Sequence[Rank]) -> Iterator[BlindSpot]:
    yield from _breach_spots(ranks)
    ranks = [rank for rank in ranks if rank.gaps or rank.bypasser or rank.watching.lapses]
    yield from _lapse_spots(ranks)
    for library in sorted({rank.bypasser for rank in ranks} - {""}):
        where = [rank.rank for rank in ranks if rank.bypasser == library]
        reason = f"the MPI calls of {library} bypass the shim"
        checks = *_COMPARED, "requests", *_BUFFERS, *_OF_CALLS, *OPTIONAL_CHECKS
        yield BlindSpot(checks, reason, where, "blind")
    for name, gap in _GAPS.items():
        if counts := {rank.rank: rank.gaps[name] for rank in ranks if name in rank.gaps}:
            reason = gap.reason.format(count=f"{sum(counts.values()):,}")
            yield BlindSpot(
                gap.checks, reason, list(counts), "blind" if gap.hides_calls else "partial"
            )
