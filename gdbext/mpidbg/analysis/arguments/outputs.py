"""Results that do not fit their variables, and Fortran calls that lack their last argument."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model import BlindSpot, Buffer, Finding, Location, Rank, Severity, kinds, roles
from ...model.arguments import BadOutput, FortranCall, GivenOutput
from ...model.contract import names_of
from ...model.declared import Part, View
from ...phrases import counted
from ..buffers.overruns import variable_name
from ..buffers.variables import one_for_each_call
from ..detectors import Stage, detector
from ..facts import Facts

_COUNT = "Check the count, and the length of the array."
_INTERFACE = "With `use mpi` in place of mpif.h, the compiler checks that."
# The singular and the plural of what is written, and the advice in C and in Fortran.
_CONTENTS = {
    "requests": ("request", "requests", _COUNT, _COUNT),
    "status": (
        *("status", "statuses", "Pass the address of an MPI_Status, or MPI_STATUS_IGNORE."),
        "Declare it as `integer :: status(MPI_STATUS_SIZE)`.",
    ),
    "statuses": (
        *("status", "statuses", "Give it a status for each request, or MPI_STATUSES_IGNORE."),
        "Declare it as `integer :: statuses(MPI_STATUS_SIZE, n)`, for n requests.",
    ),
    "indices": ("index", "indices", *["Give it room for as many as there are requests."] * 2),
    "number": ("integer", "integers", "", "Check its type and its kind."),
    "pointer": (
        *("address", "addresses", "Pass the address of a pointer."),
        "Declare it as `integer(kind=MPI_ADDRESS_KIND)`.",
    ),
    "text": ("text", "texts", "Give it the length that MPI's constant for it has.", ""),
    "packed": ("packed byte", "packed bytes", "Check the size that is given for it.", ""),
}


def _amount(seen: GivenOutput, buffer: Buffer) -> str:
    one, many = _CONTENTS.get(seen.content, ("element", "elements"))[:2]
    items = f"{seen.items:,} {one if seen.items == 1 else many}"
    amount = items if seen.items == buffer.bytes else f"{items} of {buffer.bytes:,} bytes"
    amount += " in all" if 1 < seen.items != buffer.bytes else ""
    return amount if seen.is_filled else f"up to {amount}"


def _finding(
    seen: GivenOutput, rank: int, message: str, detail: str, severity: Severity
) -> Finding:
    advice = _CONTENTS.get(seen.content, ("", "", _COUNT, _COUNT))[3 if seen.is_fortran else 2]
    called = Location(roles.CALLED, seen.site, f"argument {seen.position + 1}: {detail}")
    return Finding.of(kinds.INVALID_ARGUMENT, message, [rank], [called], advice, severity=severity)


def _overrun(seen: GivenOutput, buffer: Buffer, rank: int, home: str, room: int) -> Finding:
    """A name seldom needs its room, and one index is enough if one request ends at a time."""
    is_for_one = seen.content in ("indices", "statuses") and room * seen.items == buffer.bytes
    doubt: Severity = "note" if seen.content == "text" or is_for_one else "warning"
    return _finding(
        seen,
        rank,
        f"{seen.posted.call} {'writes' if seen.is_filled else 'may write'} past the end of {home}",
        f"{_amount(seen, buffer)}, with room for {counted(room, 'byte')}",
        "error" if seen.is_filled else doubt,
    )


def _outside_memory(seen: BadOutput, buffer: Buffer, rank: int) -> Finding:
    if seen.home_name == "unknown":
        message = f"{seen.posted.call} was given a pointer to memory that it cannot write"
        return _finding(seen, rank, message, f"{_amount(seen, buffer)}", "error")
    home = f"the variable {variable_name(seen.symbol)}" if seen.symbol else "a heap block"
    return _overrun(seen, buffer, rank, home, seen.high - buffer.address)


def _own_variable(views: Sequence[View]) -> View | None:
    """Of several variables that take turns in one place, the largest."""
    holders = [view for view in views if view.way == "variable"]
    view = max(holders, key=lambda view: (view.type.size or 0, view.is_certain), default=None)
    return view if view and view.is_certain else None


def _of_integer(seen: GivenOutput, buffer: Buffer, view: View, rank: Rank) -> Finding | None:
    """Implicit typing makes a real number of `rank` or `size`. Work arrays lend their room."""
    parts = view.parts_at(0)
    if seen.content != "number" or not parts or parts[0].type.kind == "array":
        return None
    leaf = parts[-1].type
    is_wider = leaf.kind == "signed" and (leaf.size or 0) > buffer.bytes
    has_wide_binding = "Intel" in rank.library  # its ILP64 library is for the same mpi.h
    if leaf.kind != "real" and (not is_wider or has_wide_binding):
        return None
    message = f"{view.name} is {leaf.name}, but {seen.posted.call} writes an integer"
    message += f" of {buffer.bytes} bytes"
    return _finding(seen, rank.rank, message, view.name, "warning")


def _array_member(view: View, offset: int) -> Part | None:
    """The outermost, as a status may have an array inside."""
    members = (part for part in view.parts_at(offset) if part.member)
    return next((part for part in members if part.type.kind == "array"), None)


def _misfit(seen: GivenOutput, buffer: Buffer, rank: Rank) -> Finding | None:
    view = _own_variable(seen.variables.first) if seen.variables else None
    if not view or view.end is None:
        return None
    if view.end < buffer.bytes:
        return _overrun(seen, buffer, rank.rank, f"the variable {view.name}", view.end)
    own = view.type.size or 0  # in a common block, its end is that of the block
    is_status = seen.is_fortran and seen.content in ("status", "statuses")
    if is_status and not view.start and 0 < own < buffer.bytes // max(seen.items, 1):
        return _overrun(seen, buffer, rank.rank, f"the variable {view.name}", own)
    # Programs wait for two arrays that lie side by side, and pack from one member into the next.
    first = _array_member(view, 0) if seen.content not in ("packed", "data") else None
    beyond = _array_member(view, first.end) if first and first.end else None
    is_continued = first and beyond and first.type.name == beyond.type.name
    is_own = first and (first.type.size or 0) >= buffer.bytes // max(seen.items, 1)
    if first and is_own and 0 < (first.end or 0) < buffer.bytes and not is_continued:
        home = f"the member {first.member} of {view.name}"
        return _overrun(seen, buffer, rank.rank, home, first.end or 0)
    return _of_integer(seen, buffer, view, rank)


def _without_ierror(seen: FortranCall, rank: int) -> Finding | None:
    target, call = names_of("target").get(seen.target, "writable"), seen.posted.call
    where = {
        "nothing": "where there is no memory",
        "constant": "over a constant",
        "result": "over another of its results",
    }.get(target)
    if seen.is_passed is not False and not where:
        return None
    message = f"the call of {call} lacks an argument, such as its ierror"
    if seen.is_passed is not False:
        message = f"the ierror of {call} is missing, or is no variable of its own"
    detail = f"it takes {counted(seen.position + 1, 'argument')}, and writes its error code"
    return Finding.of(
        kinds.INVALID_ARGUMENT,
        message,
        [rank],
        [Location(roles.CALLED, seen.site, f"{detail} {where or 'to a chance address'}")],
        f"Check that the call has all its arguments, status and ierror included. {_INTERFACE}",
        severity="warning" if target == "result" and seen.is_passed is not False else "error",
    )


def _findings_of(rank: Rank) -> Iterator[Finding | None]:
    """A missing argument comes first, since it shifts the others."""
    yield from (_without_ierror(seen, rank.rank) for seen in rank.all_observed(FortranCall))
    for seen in rank.all_observed(BadOutput, GivenOutput):
        if (buffer := seen.buffer) and isinstance(seen, BadOutput):
            yield _outside_memory(seen, buffer, rank.rank)
        elif buffer:
            yield _misfit(seen, buffer, rank)


def output_findings(ranks: Sequence[Rank]) -> Iterator[Finding]:
    for rank in (rank for rank in ranks if rank.observations):
        by_line: dict[object, Finding] = {}
        for found in one_for_each_call(filter(None, _findings_of(rank))):
            by_line.setdefault(found.places, found)
        yield from by_line.values()


def _is_unread(call: FortranCall) -> bool:
    return call.is_passed is None and bool(call.site.caller_of_mpi)


@detector(Stage.MISUSE)
def wrong_outputs(facts: Facts) -> Iterator[Finding | BlindSpot]:
    yield from output_findings(facts.ranks)
    if unread := [r.rank for r in facts.ranks if any(map(_is_unread, r.all_observed(FortranCall)))]:
        reason = "the code of some Fortran calls does not show whether they have their ierror"
        yield BlindSpot(["variables"], reason, unread)
