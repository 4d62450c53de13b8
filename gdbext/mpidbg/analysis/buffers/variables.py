"""Puts into words a buffer that does not fit its variable, and says where none could be found."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import get_args

from ...model import BlindSpot, Buffer, Finding, Location, Rank, Severity, kinds, roles
from ...model.calls import traits_of
from ...model.declared import NUMBERS, Part, View
from ...model.observations import Given, GivenBuffer, OutOfBounds
from ...model.type_matching import has_types, reach_of
from ...phrases import counted, short_site
from .in_flight import NOUNS
from .misfits import Misfit, misfit_of
from .overruns import origin_of

_MOST_NAMED = 3  # lines, in a blind spot
_CAST = re.compile(r"(?:\(|_cast\s*<)\s*(?:const\s+)?([A-Za-z_][\w: ]*?)\s*(?:const\s*)?\*\s*[)>]")
_ADVICE = {
    "type": "MPI takes the bytes for what the datatype says. Use the one for the declared type.",
    "sign": "Negative and very large values will change their meaning. Use the datatype for the"
    " declared type.",
    "note": "That is fine if the variable only lends its room to numbers of another type.",
    "fields": "Check the types, lengths and displacements of the datatype's members.",
    "pointer": "Pass the address of the data, and not that of the pointer or container.",
    "extent": "Give the datatype the size of the struct, with MPI_Type_create_resized.",
    "member": "Check the count, which is in elements of the datatype.",
}


class OversizedLocal(OutOfBounds):
    """A receive into a local variable that only a shorter message fits."""


def _name(view: View, parts: Sequence[Part]) -> str:
    members = [part.member for part in parts if part.member and part.member[0] != "_"]
    return f"the member {'.'.join(members)} of {view.name}" if members else view.name


def _amount(buffer: Buffer) -> str:
    return f"{buffer.elements} x {buffer.datatype.name}"


def _of_type(misfit: Misfit, buffer: Buffer, name: str) -> tuple[str, str]:
    leaf, clash = misfit.parts[-1], misfit.clash
    assert clash
    numbers = clash.numbers
    verb = "holds" if misfit.parts[-2:][0].type.kind == "array" else "is"
    declared = "a pointer" if leaf.type.kind == "pointer" else leaf.type.name
    if clash.flaw == "place":
        side = "into" if numbers.offset > leaf.start else "before"
        distance = counted(abs(numbers.offset - leaf.start), "byte")
        detail = (
            f"the {numbers.name} at byte {numbers.offset} starts {distance} {side} the {declared}"
        )
        return f"the datatype is out of step with {name}", f"{_amount(buffer)}; {detail}"
    detail = _amount(buffer) + (f", at byte {numbers.offset}" if numbers.offset else "")
    if clash.flaw == "size":
        detail += f"; numbers of {counted(numbers.size, 'byte')} in place of {leaf.type.size}"
    return f"{name} {verb} {declared}, but is passed as {numbers.name}", detail


def _words(misfit: Misfit, buffer: Buffer) -> tuple[str, str]:
    """The message, and the detail of the call."""
    name, last = _name(misfit.view, misfit.parts), misfit.parts[-1].type
    if misfit.about == "pointer":
        what = "container" if any(part.member[:1] == "_" for part in misfit.parts) else "pointer"
        is_table = misfit.parts[-2:][0].type.kind == "array"
        held = f"the pointers in {name}" if is_table else f"the {what} {name} itself"
        return f"{NOUNS[buffer.role]} is {held}, and not the data", _amount(buffer)
    if misfit.about == "extent":
        return (
            f"the datatype's extent is not the size of the elements of {name}",
            f"{_amount(buffer)}, {buffer.datatype.extent} bytes apart;"
            f" each {last.name} has {last.size}",
        )
    if misfit.about == "member":
        start = misfit.parts[-1].start
        return (
            f"{NOUNS[buffer.role]} runs past the end of {name}",
            f"{_amount(buffer)} end at byte {buffer.bounds[1] - buffer.address - start}"
            f" of the member, which has {last.size}",
        )
    return _of_type(misfit, buffer, name)


def _spells_a_cast(given: Given, misfit: Misfit) -> bool:
    """To other numbers, in the call itself. The source may excuse a line, but never accuses."""
    caller = given.site.caller_of_mpi
    if misfit.about not in ("type", "member") or not caller or not caller.text:
        return False
    own = misfit.parts[-1].type.name
    return any(name not in ("void", "char", own) for name in _CAST.findall(caller.text))


def mismatch(
    given: Given, views: Sequence[View], rank: int, is_misread: bool = False
) -> Finding | None:
    """`is_misread`: the other end is known to have another type."""
    buffer = given.buffer
    misfit = misfit_of(views, buffer, given.posted.arguments.op) if buffer else None
    if not buffer or not misfit or _spells_a_cast(given, misfit):
        return None
    message, detail = _words(misfit, buffer)
    topic: str = misfit.about
    if topic == "type" and misfit.clash:
        topic = (
            "sign" if misfit.clash.flaw == "sign" else "fields" if buffer.datatype.fields else topic
        )
    severity = misfit.severity
    if is_misread and topic != "sign":
        severity = "error"
    if misfit.about == "member" and given.role == "recv" and traits_of(given.posted.call).receives:
        severity, detail = "warning", f"{detail}; only a shorter message fits"
    return Finding.of(
        kinds.VARIABLE_MISMATCH,
        message,
        [rank],
        [Location(roles.CALLED, given.site, detail), *origin_of(buffer.datatype)],
        _ADVICE["note" if severity == "note" else topic],
        severity=severity,
    )


def one_for_each_call(mismatches: Iterable[Finding]) -> Iterable[Finding]:
    """The gravest, as its two buffers mostly share their mistake."""
    by_call: dict[Hashable, Finding] = {}
    for found in sorted(mismatches, key=lambda found: get_args(Severity).index(found.severity)):
        by_call.setdefault((found.locations[0].site, *found.ranks), found)
    return by_call.values()


def _overrun(given: GivenBuffer, buffer: Buffer, views: Iterable[View]) -> OutOfBounds | None:
    """Of several variables that take turns in one place, any is too small."""
    holders = [view for view in views if view.way == "variable"]
    view = max(holders, key=lambda view: (view.is_certain, view.type.size or 0), default=None)
    if not view or not view.is_certain or view.end is None:
        return None
    if (reach := reach_of(buffer, view.end)) <= view.end:
        return None
    size = view.end - view.start
    element = given.buffer.datatype.size if given.buffer else 0
    may_fit = given.role == "recv" and traits_of(given.posted.call).receives and element <= size
    return (OversizedLocal if may_fit else OutOfBounds)(
        given.site,
        given.posted,
        given.role,
        symbol=view.name,
        start=buffer.bounds[0] - buffer.address - view.start,
        end=reach - view.start,
        object_bytes=size,
    )


def local_overrun(given: GivenBuffer) -> OutOfBounds | None:
    """The shim itself knows the bounds of all other memory."""
    views, buffer, later = given.variables, given.buffer, given.later
    if not views or not buffer or given.home_name != "stack":
        return None
    return _overrun(given, buffer, views.first) or (later and _overrun(given, later, views.later))


def _is_unknown(given: GivenBuffer) -> bool:
    buffer, caller = given.buffer, given.site.caller_of_mpi
    if given.variables is None or not buffer or not caller or not caller.module:
        return False
    first = buffer.bounds[0] - buffer.address
    is_mixed = not buffer.datatype.element
    return (is_mixed or has_types(buffer)) and not any(
        has_types(buffer) and parts[-1].type.kind in (*NUMBERS, "pointer")
        for view in given.variables.first
        if view.is_certain and (parts := view.parts_at(first))
    )


def unknown_types(ranks: Iterable[Rank]) -> Iterator[BlindSpot]:
    unknown = [
        (rank.rank, short_site(given.site))
        for rank in ranks
        for given in rank.all_observed(GivenBuffer)
        if _is_unknown(given)
    ]
    if lines := sorted({line for _, line in unknown}):
        named = ", ".join(lines[:_MOST_NAMED]) + (", ..." if lines[_MOST_NAMED:] else "")
        reason = (
            "the debug information gives no sure type for a buffer"
            f" of {counted(len(lines), 'line')} ({named})"
        )
        yield BlindSpot(["variables"], reason, sorted({rank for rank, _ in unknown}))
