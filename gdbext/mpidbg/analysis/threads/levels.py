"""Calls from a thread, or from two at once, that the provided thread level does not allow."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from ...model import Finding, Job, Location, Rank, kinds, roles, variants
from ...model.contract import names_of
from ...model.observations import ConcurrentCalls, WrongThread
from ..detectors import Stage, detector
from ..facts import Facts
from ..hangs.waits import has_left

_MOST_OTHER_LINES = 2
_SECONDS, _LONG_TRANSFER = 4, 1 << 24  # no shorter transfer takes that long


def _waits_in_vain(rank: Rank) -> bool:
    arguments = [operation.arguments for operation in rank.operations]
    moving = sum(
        operand.bytes or 0 for one in arguments for operand in (one.send, one.recv) if operand
    )
    is_in_file = any(one.comm and one.comm.kind == "file" for one in arguments)
    is_slow = moving >= _LONG_TRANSFER or is_in_file
    return rank.quiet >= _SECONDS and bool(rank.calls) and not (rank.free_threads or is_slow)


def hangs_of_threads(job: Job) -> bool:
    """Calls that overlap can make MPI lose a message, which the counts then show as still due."""
    waiting = [rank for rank in job.ranks if not has_left(rank)]
    is_damaged = any(rank.observed(ConcurrentCalls) for rank in job.ranks)
    return is_damaged and bool(waiting) and all(map(_waits_in_vain, waiting))


def _level(number: int) -> str:
    return f"MPI_THREAD_{names_of('thread_level').get(number, 'unknown').upper()}"


def _opening(seen: WrongThread) -> Location:
    detail = f"MPI provides {_level(seen.provided)}"
    if seen.required > seen.provided:
        detail += f", although this asks for {_level(seen.required)}"
    return Location(roles.INITIALIZED, seen.site, detail)


def _advice(seen: WrongThread, at_once: bool) -> str:
    if seen.required > seen.provided:
        return "This MPI gives less than you asked for. Check `provided`, and keep to that level."
    ask = "the session's info key thread_level" if seen.of_session else "MPI_Init_thread"
    if at_once:
        return f"Ask for MPI_THREAD_MULTIPLE with {ask}, or let only one thread call MPI at a time."
    return (
        f"Ask for MPI_THREAD_SERIALIZED with {ask}, or for MPI_THREAD_MULTIPLE if the calls can"
        " overlap. Or leave them to the thread that initialized MPI."
    )


def _other_thread(seen: WrongThread, at_once: bool) -> Iterator[Location]:
    other = seen.current
    if other and other.call != "?" and other.site.place != seen.site.place:
        detail = f"another thread was in {other.call}"
        if not at_once:
            detail = f"the main thread's latest call was {other.call}"
        yield Location(roles.MEANWHILE, other.site, detail)


def _facing(first: WrongThread, overlaps: Sequence[WrongThread]) -> Iterator[Location]:
    """What the other thread did, at best while this one was on that line."""
    for overlap in overlaps:
        if overlap.posted.site.place == first.posted.site.place:
            return _other_thread(overlap, True)
    for overlap in overlaps:
        if overlap.current and overlap.current.site.place == first.posted.site.place:
            detail = f"another thread called {overlap.posted.call}"
            return iter([Location(roles.MEANWHILE, overlap.posted.site, detail)])
    return _other_thread(first, False)


def _finding(faults: Sequence[tuple[Rank, WrongThread]]) -> Finding:
    """All that one call's level has led to is one mistake."""
    overlaps = [seen for _, seen in faults if isinstance(seen, ConcurrentCalls)]
    strays = [seen for _, seen in faults if not isinstance(seen, ConcurrentCalls)]
    first = (strays or overlaps)[0]
    message = f"two threads are in MPI at once, which {_level(first.provided)} does not allow"
    if strays:
        message = f"a second thread calls MPI, which {_level(first.provided)} does not allow"
    who = "a thread that did not initialize MPI" if strays else "one thread"
    locations = [
        Location(roles.CALLED, first.posted.site, f"{first.posted.call}, by {who}"),
        _opening(first),
        *_facing(first, overlaps),
    ]
    shown = {where.site.place for where in locations}
    calls = [seen.posted for seen in strays or overlaps]
    others = {call.site.place: call for call in calls if call.site.place not in shown}
    locations += [Location(roles.ALSO, call.site) for call in others.values()][:_MOST_OTHER_LINES]
    return Finding.of(
        kinds.THREAD_LEVEL,
        message,
        (rank.rank for rank, _ in faults),
        locations,
        _advice(first, bool(overlaps)),
        variant=variants.AT_ONCE if overlaps else variants.PLAIN,
        count=sum(seen.times for seen in strays or overlaps),
    )


@detector(Stage.MISUSE)
def thread_levels(facts: Facts) -> Iterator[Finding]:
    by_opening: dict[Hashable, list[tuple[Rank, WrongThread]]] = {}
    for rank in facts.ranks:
        for seen in rank.all_observed(WrongThread, ConcurrentCalls):
            by_opening.setdefault(seen.site.place, []).append((rank, seen))
    for finding in map(_finding, by_opening.values()):
        is_unproven_hang = not facts.hang.is_deadlocked and hangs_of_threads(facts.job)
        ending = ", and the job hangs" if is_unproven_hang else ""
        yield replace(finding, message=finding.message + ending)
