"""Where the ranks of a job stand when it is cut short, and which lines they keep repeating."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...model import Call, Finding, Job, Location, Rank, kinds, roles, variants
from ...rankset import fold, name_ranks
from .activity import activity_of, current_site

_MOST_PLACES = 12
_MOST_LINES = 12

_Line = tuple[object, ...]


def _line(call: Call) -> _Line:
    """A helper that is called from two lines counts as two."""
    return call.site.place, call.name, *(frame.place for frame in call.site.callers)


def loop_of(history: Sequence[Call]) -> list[Call]:
    """One call for each line of the loop that a thread was last in, in the order of a turn.

    Turns need not be alike. The loop reaches back from the latest call for as long as its lines
    occur earlier too, which leaves out whatever came before it.
    """
    lines = [_line(call) for call in history]
    firsts = {line: position for position, line in reversed([*enumerate(lines)])}
    times: Counter[_Line] = Counter()
    for line, call in zip(lines, history):
        times[line] += 1 + call.repeats
    # A rare branch may be all that it has met since.
    latest = max((at for at, line in enumerate(lines) if times[line] > 1), default=-1)
    start = position = latest
    while position >= max(start, 0):
        start, position = min(start, firsts[lines[position]]), position - 1
    if latest < 0 or len(lines) - 1 - latest > latest - start:
        return []
    turn = list({lines[at]: history[at] for at in range(start, len(lines))}.values())
    turn = [call for call in turn if times[_line(call)] > 1]
    # The history begins anywhere in a turn, and the source usually at its top.
    top = min(range(len(turn)), key=lambda at: _position(turn[at]))
    return turn[top:] + turn[:top]


def _position(call: Call) -> list[int]:
    frames = [*reversed(call.site.callers), call.site.where]
    return [frame.line or 0 for frame in frames if frame]


def _repeated(ranks: Sequence[Rank]) -> list[Location]:
    loops = [(r.rank, call) for r in ranks for t in r.threads for call in loop_of(t.history)]
    calls = {_line(call): call for _, call in loops}
    groups = list(fold((rank, _line(call)) for rank, call in loops).items())
    locations = [
        Location(roles.REPEATS, calls[line].site, f"{name_ranks(numbers)}: {calls[line].name}")
        for line, numbers in groups[:_MOST_LINES]
    ]
    return _with_rest(locations, len(groups), "lines")


def _with_rest(locations: list[Location], total: int, noun: str) -> list[Location]:
    if more := total - len(locations):
        detail = f"{locations[-1].detail}; the saved report has {more} more {noun}"
        locations[-1] = locations[-1]._replace(detail=detail)
    return locations


def positions(ranks: Sequence[Rank], still: Mapping[int, float]) -> list[Location]:
    """Ranks at the same place are folded. `still` has the seconds since each last called MPI."""
    by_number = {rank.rank: rank for rank in ranks}
    groups = sorted(fold((r.rank, activity_of(r)) for r in ranks).items(), key=lambda g: -len(g[1]))
    locations = []
    for (role, _, what), numbers in groups[:_MOST_PLACES]:
        seconds = min(still.get(number, 0) for number in numbers)
        detail = f"{name_ranks(numbers)}: {what}"
        if seconds >= 1:
            detail += f", for {seconds:.0f} s or more"
        locations.append(Location(role, current_site(by_number[numbers[0]]), detail))
    return _with_rest(locations, len(groups), "places")


def stall_of(job: Job) -> Finding | None:
    return next((found for found in job.findings if found.kind == kinds.STALL), None)


def _unnamed(stall: Finding, ranks: Sequence[Rank]) -> Iterator[Rank]:
    named = set(stall.places)
    return (rank for rank in ranks if current_site(rank).place not in named)


def cut_short_note(job: Job, occasion: str, still: Mapping[int, float]) -> Finding | None:
    """A `stall` note to replace the job's own, if any. A deadlock needs no such note."""
    ranks = [rank for rank in job.ranks if rank.phase != "unrecorded"]
    if job.deadlocked or not ranks:
        return None
    message = f"the job was still running at {occasion}"
    stall = stall_of(job) or Finding.of(kinds.STALL, message, (rank.rank for rank in ranks))
    more = positions([*_unnamed(stall, ranks)], still) + _repeated(ranks)
    return replace(stall, variant=variants.CUT_SHORT, locations=stall.locations + more)
