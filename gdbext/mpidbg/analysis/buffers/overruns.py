"""Puts into words a buffer that reaches outside its memory."""

from __future__ import annotations

import re

from ...model import (
    Datatype,
    Finding,
    Location,
    Observation,
    Rank,
    Severity,
    kinds,
    roles,
    variants,
)
from ...model.calls import traits_of
from ...model.observations import (
    Fitted,
    NullBuffer,
    OutOfBounds,
    Overflowed,
    Oversized,
    WildDatatype,
)
from ...phrases import counted, describe_transfer
from .in_flight import NOUNS

_COUNT_OR_POINTER = (
    "Check the count, which is in elements, and the datatype. The buffer must be one piece of"
    " memory: not the address of a pointer or container, nor the first of separate rows."
)


def origin_of(datatype: Datatype | None) -> list[Location]:
    """The user's lines that made a derived datatype."""
    if not datatype or not datatype.constructor:
        return []
    lines = Location(roles.BUILT, datatype.made), Location(roles.COMMITTED, datatype.site)
    return [line for line in lines if line.site.where and line.site.where.owner == "user"]


def is_window(seen: Observation) -> bool:
    """It is about the memory that a call gives to a window, and not about a buffer."""
    return traits_of(seen.posted.call).exposes


def _overrun_advice(seen: OutOfBounds, element_bytes: int) -> str:
    if is_window(seen):
        return (
            "Check the size, which is in bytes whatever the unit of displacements, and the address."
        )
    # Where each block has a datatype of its own, displacements are in bytes.
    if traits_of(seen.posted.call).varying and element_bytes:
        return "Check the counts and the displacements: both are in elements, not in bytes."
    if seen.end - seen.start != seen.object_bytes * element_bytes:
        return _COUNT_OR_POINTER
    return "Check the count and the datatype: a count is in elements of the datatype, not in bytes."


def variable_name(symbol: str) -> str:
    """gcc numbers a function's static variables, and gfortran puts a module's name first."""
    return re.sub(r"\.\d+$|^__\w+_MOD_|^_Z(L|Z.*E)\d+", "", symbol)


def overrun(
    seen: OutOfBounds, rank: int, outcome: str = "", severity: Severity = "error"
) -> Finding:
    """`outcome` says what became of a receive that a shorter message would fit."""
    name = variable_name(seen.symbol)
    home = f"the variable {name}" if name else "its heap block"
    home = "its function's stack frame" if name == "(stack)" else home
    arguments = seen.posted.arguments
    operand = (arguments.send if seen.role == "send" else arguments.recv) or arguments.main
    datatype = operand.datatype.name if operand.datatype else "its datatypes"
    detail = (
        f"{operand.elements} x {datatype} span bytes {seen.start} to {seen.end - 1}"
        f" of {home}, which has {counted(seen.object_bytes, 'byte')}"
    )
    verb = "starts before" if seen.start < 0 else "runs past the end of"
    noun, role = (
        ("the window", roles.EXPOSED) if is_window(seen) else (NOUNS[seen.role], roles.POSTED)
    )
    return Finding.of(
        kinds.BUFFER_OVERRUN,
        f"{noun} {verb} {home}",
        [rank],
        [
            Location(role, seen.site, f"{detail}; {outcome}" if outcome else detail),
            *origin_of(operand.datatype),
        ],
        _overrun_advice(seen, operand.datatype.size if operand.datatype else 0),
        severity=severity,
        variant=variants.OVERSIZED_RECEIVE if outcome else variants.PLAIN,
    )


def wild(seen: WildDatatype, rank: int) -> Finding:
    arguments = seen.posted.arguments
    operand = (arguments.send if seen.role == "send" else arguments.recv) or arguments.main
    origin = "its address" if operand.address else "MPI_BOTTOM"
    detail = f"a byte at {seen.offset:#x} from {origin}, where there is no memory"
    return Finding.of(
        kinds.BUFFER_OVERRUN,
        f"the datatype leads far outside the {NOUNS[seen.role]}",
        [rank],
        [Location(roles.POSTED, seen.site, detail), *origin_of(operand.datatype)],
        "Check its displacements. They count from the buffer's address, and need an MPI_Aint.",
    )


def null(seen: NullBuffer, rank: int) -> Finding:
    return Finding.of(
        kinds.BUFFER_OVERRUN,
        f"{NOUNS[seen.role]} is a null pointer",
        [rank],
        [Location(roles.POSTED, seen.site, describe_transfer(seen.posted.arguments, seen.role))],
        "Only a buffer that the call ignores on this rank, or one of no bytes, may be null.",
        variant=variants.NULL_BUFFER,
    )


def oversized_local(seen: OutOfBounds, rank: int) -> Finding:
    return overrun(seen, rank, "only a shorter message fits", "warning")


def oversized(seen: Oversized, rank: Rank) -> Finding:
    """An error only if a message really was too long, or the rank died of receiving one."""
    overflowed = [one for one in rank.all_observed(Overflowed) if one.site is seen.site]
    if overflowed:
        outcome = f"a message of {overflowed[-1].message_bytes} bytes arrived"
        return overrun(seen, rank.rank, outcome)
    fitted = [one for one in rank.all_observed(Fitted) if one.site is seen.site]
    settled = fitted[-1].times if fitted else 0
    if settled < seen.times and rank.died:
        return overrun(seen, rank.rank, "the rank died before the receive completed")
    return overrun(seen, rank.rank, "no message has been that long yet", "warning")
