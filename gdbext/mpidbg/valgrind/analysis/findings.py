"""Puts a group of memcheck's reports into words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...model import Finding, Location, Site, kinds, roles, variants
from ...model.bindings import mpi_call
from ...model.roles import Role
from ..model import Process, Report
from ..names import call_of
from .folding import Symptom, has_own_frame, places
from .noise import is_in_mpi

_ROLES: dict[variants.MemcheckError, Role] = {
    "read": roles.READ,
    "write": roles.WRITTEN,
    "jump": roles.JUMPED,
    "free": roles.RELEASED,
    "use": roles.USED,
    "leak": roles.ALLOCATED,
    "signal": roles.CRASHED,
}
_MOST_LOCATIONS = 8


def _message(symptom: Symptom) -> str:
    report = symptom.example
    call = call_of(report.site) or "MPI"
    if symptom.fault.is_sent:
        return f"uninitialised bytes in a buffer given to {call}"
    if not is_in_mpi(report.site):
        return report.headline
    is_of_a_buffer = report.kind in ("check", "unaddressable")
    return f"{report.headline} {'given to' if is_of_a_buffer else 'in'} {call}"


def _detail(report: Report) -> str:
    parts = []
    innermost = report.site.stack[0] if report.site.stack else None
    function = innermost.function if innermost and innermost is not report.site.where else None
    if function and not mpi_call(function):
        parts.append(f"in {function}()")
    if report.memory.address is not None:
        parts.append(f"address {report.memory.address:#x} is {report.memory.description}")
    return "; ".join(parts if report.kind != "leak" else ())


def _further(report: Report) -> Iterator[Location]:
    yield Location(roles.FREED, report.freed)
    yield Location(roles.ALLOCATED, report.allocated)
    if not report.origin.stack:
        yield Location(roles.LOCAL_TO, report.local_to)
    cause = f"the uninitialised value was made by a {report.origin_kind}"
    yield Location(roles.ORIGIN, report.origin, cause)


def _locations(group: Sequence[Symptom]) -> list[Location]:
    """Those of the first symptom, and what the others add to them of the user's code."""
    first = group[0].example
    role = roles.SENT if group[0].fault.is_sent else _ROLES.get(first.kind, roles.CALLED)
    shown = [Location(role, first.site, _detail(first))]
    shown += [location for location in _further(first) if location.site.stack]
    seen = {(location.role, places(location.site)) for location in shown}
    seen.add((roles.ALSO, places(first.site)))
    for symptom in group[1:]:
        report = symptom.example
        for location in Location(roles.ALSO, report.site, _message(symptom)), *_further(report):
            key = location.role, places(location.site)
            if key not in seen and has_own_frame(location.site) and not report.cut:
                seen.add(key)
                shown.append(location)
    return shown[:_MOST_LOCATIONS]


def _lack(site: Site, cut: bool) -> str:
    """Why no line of the user's is shown."""
    if has_own_frame(site):
        return "" if site.where and site.where.line else "Build with -g to see the line."
    if cut:
        return "The log has only a part of the stack."
    if any(frame.owner == "python" for frame in site.stack):
        return "valgrind cannot see Python's lines."
    return "The stack shows no frame of the program; a larger --num-callers may reach one."


def _advice(group: Sequence[Symptom], reports: int) -> str:
    first = group[0]
    sentences = []
    if signals := sorted({name for symptom in group for name in symptom.signals}):
        sentences.append(f"It ended the process with {' or '.join(signals)}.")
    if first.example.kind == "leak" and reports > 1:
        sentences.append(f"{sum(symptom.lost_bytes for symptom in group):,} bytes in all.")
    sentences += [first.fault.advice, _lack(first.example.site, first.example.cut)]
    return " ".join(filter(None, sentences))


def finding_of(group: Sequence[Symptom], numbers: Mapping[Process, int]) -> Finding:
    ranks = sorted({numbers[process] for symptom in group for process in symptom.count.processes})
    times = sum(symptom.count.times for symptom in group)
    return Finding.of(
        kinds.VALGRIND,
        _message(group[0]),
        ranks,
        _locations(group),
        _advice(group, times),
        severity=group[0].fault.severity,
        variant=variants.MEMCHECK[group[0].example.kind],
        count=times,
    )
