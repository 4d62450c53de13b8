"""Counts, displacements and tags that are not what the program meant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...model import Finding, Location, Observation, Rank, Severity, kinds, roles
from ...model.contract import names_of
from ...model.observations import ReturnedError, UncaughtException
from ...phrases import describe_transfer
from ..buffers.overruns import origin_of
from ..detectors import Stage, detector
from ..facts import Facts

_LARGEST_INT, _PORTABLE_TAG = 2**31 - 1, 32767
_SIDES = {"send": "send", "recv": "receive"}


@dataclass(frozen=True)
class WrappedNumber(Observation):
    quantity: int = 0
    block: int = -1
    value: int = 0
    meant: int = 0


@dataclass(frozen=True)
class SelfOverlap(Observation):
    is_within_element: int = 0


@dataclass(frozen=True)
class LargeTag(Observation):
    tag: int = 0
    limit: int = 0


def _wrapped(seen: WrappedNumber, rank: int) -> Finding:
    quantity = names_of("quantity").get(seen.quantity, "number")
    has_sides = seen.posted.arguments.comm is not None
    detail = f"the {_SIDES[seen.role]} {quantity}" if has_sides else f"the {quantity}"
    detail += f" of block {seen.block}" if seen.block >= 0 else ""
    detail += f" is {seen.value:,}"
    detail += f", which is what an int keeps of {seen.meant:,}" if seen.meant else ""
    is_sure = seen.value < 0 or seen.block >= 0  # or else only the size of its memory says so
    return Finding.of(
        kinds.INVALID_ARGUMENT,
        f"a {quantity} of {seen.posted.call} {'has' if is_sure else 'seems to have'} overflowed",
        [rank],
        [Location(roles.CALLED, seen.site, detail)],
        f"An int ends at {_LARGEST_INT:,}. Count in a larger datatype, split the transfer, or use"
        " the large-count calls of MPI 4.",
        severity="error" if is_sure else "warning",
        count=seen.times,
    )


def _self_overlap(seen: SelfOverlap, rank: int) -> Finding:
    received = seen.posted.arguments.recv
    which = "blocks" if seen.is_within_element else "elements"
    advice = "Check its displacements, lengths and stride."
    return Finding.of(
        kinds.INVALID_ARGUMENT,
        f"the {which} of the datatype that {seen.posted.call} receives into overlap",
        [rank],
        [
            Location(roles.CALLED, seen.site, describe_transfer(seen.posted.arguments, "recv")),
            *origin_of(received.datatype if received else None),
        ],
        f"{advice if seen.is_within_element else 'Check its extent.'}"
        " Only a send may name a byte twice.",
        count=seen.times,
    )


def _tag(seen: LargeTag, rank: Rank) -> Finding | None:
    severity: Severity = "error"
    if 0 <= seen.tag <= seen.limit:
        if not seen.site.caller_of_mpi:  # a library has asked for the limit
            return None
        severity, message = "note", f"a tag above {_PORTABLE_TAG:,} is not portable"
    else:
        how = "has overflowed, and is negative" if seen.tag < 0 else "is too large"
        message = f"a tag {how}: the limit of this MPI is {seen.limit:,}"
        is_returned = any(error.site is seen.site for error in rank.all_observed(ReturnedError))
        if is_returned and not rank.observed(UncaughtException):
            severity = "note"  # the program may well have dealt with it
    return Finding.of(
        kinds.INVALID_ARGUMENT,
        message,
        [rank.rank],
        [Location(roles.CALLED, seen.site, f"{seen.posted.call} with tag {seen.tag:,}")],
        f"Each MPI has its limit in the attribute MPI_TAG_UB: {seen.limit:,} here, and at least"
        f" {_PORTABLE_TAG:,} anywhere.",
        severity=severity,
    )


@detector(Stage.MISUSE)
def wrong_numbers(facts: Facts) -> Iterator[Finding]:
    for rank in facts.ranks:
        yield from (_wrapped(seen, rank.rank) for seen in rank.all_observed(WrappedNumber))
        yield from (_self_overlap(seen, rank.rank) for seen in rank.all_observed(SelfOverlap))
        yield from filter(None, (_tag(seen, rank) for seen in rank.all_observed(LargeTag)))
