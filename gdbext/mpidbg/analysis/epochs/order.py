"""One-sided calls outside their epoch, and epochs that overlap or are never closed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...model import Finding, Observation, Rank, Request, kinds, roles, variants
from ...model.calls import kind_of, traits_of
from ...model.contract import names_of
from ...model.roles import Role
from ...model.variants import Variant
from ..causes import Cause
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import ending_at, is_call, step, target_of


@dataclass(frozen=True)
class BrokenEpoch(Observation):
    """`posted` is the call at fault. `current`, if any, clashes with it or explains it."""

    fault: int = 0
    has_pending: int = 0


class _Words(NamedTuple):
    message: str
    advice: str
    variant: Variant


def _role_of(other: Request) -> Role:
    if kind_of(other.call) == "rma":
        return roles.POSTED
    return roles.OPENED if traits_of(other.call).opens_epoch else roles.CLOSED


def _epoch_of(opening: Request) -> str:
    if kind_of(opening.call) == "rma":
        return "the epoch of MPI_Win_fence"
    target = target_of(opening)
    return f"the epoch of {opening.call}" + (f" on {target}" if target else "")


def _outside(call: Request, _: Request) -> _Words:
    return _Words(
        f"{call.call} is called outside any epoch",
        "Open one first, with MPI_Win_fence, MPI_Win_lock or MPI_Win_start.",
        variants.OUTSIDE_EPOCH,
    )


def _outside_group(call: Request, _: Request) -> _Words:
    return _Words(
        f"{call.call} goes to a rank that is not in the group of MPI_Win_start",
        "The group of MPI_Win_start holds the targets, and that of MPI_Win_post the origins.",
        variants.OUTSIDE_EPOCH,
    )


def _not_locked(call: Request, _: Request) -> _Words:
    what = "a target that is not locked" if target_of(call) else "a window that is not locked"
    advice = "Lock each target that you access, or all with MPI_Win_lock_all."
    if kind_of(call.call) != "rma":
        advice = "A flush needs a lock on its target. Other epochs end their operations themselves."
    return _Words(f"{call.call} is called for {what}", advice, variants.OUTSIDE_EPOCH)


def _false_nosucceed(call: Request, _: Request) -> _Words:
    return _Words(
        f"{call.call} follows a fence that asserted MPI_MODE_NOSUCCEED",
        "That fence opens no epoch. Drop the assertion on all ranks, or call another fence first.",
        variants.ASSERTION,
    )


def _false_noprecede(*_: Request) -> _Words:
    return _Words(
        "a fence asserts MPI_MODE_NOPRECEDE, but has an operation to complete",
        "MPI may then leave that operation unfinished. Drop the assertion on all ranks.",
        variants.ASSERTION,
    )


def _closing_of(opening: Request) -> str:
    return traits_of(opening.call).opens_epoch or "MPI_Win_fence"


def _nested(call: Request, opening: Request) -> _Words:
    return _Words(
        f"{call.call} is called inside {_epoch_of(opening)}",
        f"These epochs may not overlap. Close the first with {_closing_of(opening)}.",
        variants.NESTED_EPOCH,
    )


def _unopened(call: Request, _: Request) -> _Words:
    return _Words(
        f"{call.call} has no epoch to close",
        "Each call that closes an epoch needs its own opening call of the same kind before it,"
        " with the same window and target.",
        variants.UNOPENED_EPOCH,
    )


def _left_open(call: Request, opening: Request) -> _Words:
    when = "the window is freed" if traits_of(call.call).frees else "MPI is finalized"
    return _Words(
        f"{_epoch_of(opening)} is still open when {when}",
        f"Close it first with {_closing_of(opening)}, which completes its operations.",
        variants.OPEN_EPOCH,
    )


_WORDINGS: dict[str, Callable[[Request, Request], _Words]] = {
    "outside": _outside,
    "outside_group": _outside_group,
    "not_locked": _not_locked,
    "false_nosucceed": _false_nosucceed,
    "false_noprecede": _false_noprecede,
    "nested": _nested,
    "unopened": _unopened,
    "left_open": _left_open,
}


def _findings(seen: BrokenEpoch, rank: Rank) -> Iterator[Finding]:
    call, other = seen.posted, seen.current or seen.posted
    wording = _WORDINGS.get(names_of("epoch_fault").get(seen.fault, ""))
    if not wording:
        return
    message, advice, variant = wording(call, other)
    locations = [step(roles.CALLED, call, ending_at(call.site, rank))]
    if is_call(seen.current):
        is_closed = wording is _false_nosucceed
        locations.append(step(roles.CLOSED if is_closed else _role_of(other), other))
    # Many programs hold a lock to their end, with every operation flushed.
    is_harmless = kind_of(call.call) == "finalize" and not seen.has_pending
    yield Finding.of(
        kinds.RMA_SYNC,
        message,
        [rank.rank],
        locations[::-1] if variant == variants.OPEN_EPOCH else locations,
        advice,
        severity="warning" if is_harmless and not (rank.crash or rank.aborted) else "error",
        variant=variant,
        count=seen.times,
    )


# The flush of a wrong target may well be of one that is not locked.
@detector(Stage.MISUSE, Cause([variants.INSTRUCTION], of=[variants.OUTSIDE_EPOCH]))
def broken_epochs(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        for seen in rank.all_observed(BrokenEpoch):
            yield from _findings(seen, rank)
