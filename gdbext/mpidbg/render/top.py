"""The screen of `mpidbg top`."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from ..model import Frame
from ..model.load import Bottleneck, Load, Place
from ..phrases import counted, describe_frame, in_units
from ..rankset import fold, format_ranks, name_ranks
from .terminal import columns, shorten

_MOST_LINES = 3
_LEAST_SHARE = 0.05
_LEAST_GROWTH = 1 << 16  # bytes a second
_PHASES = {
    "stopped": "stopped, by a signal or a debugger",
    "starting": "starting",
    "finalized": "past MPI_Finalize",
    "ended": "ended",
    "unrecorded": "not recorded",
}
_DOINGS = {"waits": "in", "works": "in", "polls": "polling", "computes": "outside MPI, after"}


def _span(values: Sequence[float], spell: Callable[[float], str]) -> str:
    low, high = spell(min(values)), spell(max(values))
    return low if low == high else f"{low} to {high}"


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _rate(calls: float) -> str:
    return f"{calls:.1f}" if 0 < calls < 10 else f"{calls:,.0f}"


def _growth(rate: float) -> str:
    return f"{'-+'[rate > 0]}{in_units(abs(int(rate)))}/s" if abs(rate) >= _LEAST_GROWTH else "0"


def _call_at(place: Place) -> str:
    return f"{place.call} at {describe_frame(place.frame)}"


def _mostly(loads: Sequence[Load]) -> str:
    """Where they spend the most time."""
    phases = {load.phase for load in loads}
    places: Counter[Place] = sum((Counter(load.places) for load in loads), Counter())
    if phases != {"running"} or not places:
        return _PHASES.get(phases.pop(), "") if len(phases) == 1 else ""
    place = places.most_common(1)[0][0]
    return f"{_DOINGS[place.doing]} {_call_at(place)}"


def _row(loads: Sequence[Load]) -> list[str]:
    living = [load for load in loads if load.phase != "ended"]
    sampled = [load for load in living if load.samples]
    figures: list[tuple[list[float], Callable[[float], str]]] = [
        ([load.resident for load in living], lambda size: in_units(int(size))),
        ([load.growth / load.seconds for load in living], _growth),
        ([load.cpu_seconds / load.seconds for load in living], _percent),
        ([load.calls / load.seconds for load in sampled], _rate),
        ([load.waiting for load in sampled], _percent),
    ]
    hosts = {load.host for load in loads}
    return [
        shorten(format_ranks(load.rank for load in loads), 24),
        shorten(hosts.pop(), 20) if len(hosts) == 1 else counted(len(hosts), "node"),
        *(_span(values, spell) if values else "-" for values, spell in figures),
        _mostly(loads),
    ]


def _groups(loads: Sequence[Load], slow: Sequence[int], most: int) -> list[list[Load]]:
    """Ranks that are alike share a row, in ever coarser steps until there are few enough."""
    largest = max(loads, key=lambda load: load.resident)

    def likeness(load: Load, steps: int) -> Hashable:
        size = round(math.log2(load.resident + 1) * steps / 4)
        return load.rank in slow, load.phase, round(load.waiting * steps), size

    keys: list[Callable[[Load], Hashable]] = [
        lambda load: load.rank,
        lambda load: (load is largest, likeness(load, 10), _mostly([load])),
        lambda load: (load is largest, likeness(load, 4)),
        lambda load: (load is largest, likeness(load, 1)),
        lambda load: load.rank in slow,
    ]
    for key in keys:
        groups = fold((position, key(load)) for position, load in enumerate(loads))
        if len(groups) <= most:
            break
    return [[loads[position] for position in group] for group in groups.values()]


def _table(loads: Sequence[Load], slow: Sequence[int], most: int) -> list[str]:
    rows = [["rank", "node", "memory", "growth", "CPU", "calls/s", "waiting", "mostly"]]
    rows += map(_row, _groups(loads, slow, most))
    if len({load.host for load in loads}) == 1:
        rows = [[row[0], *row[2:]] for row in rows]
    return columns(rows)


def _line(label: str, frame: Frame | None) -> list[str]:
    return [f"  {label}", describe_frame(frame), shorten((frame and frame.text) or "", 100)]


def _whereabouts(load: Load) -> Iterator[list[str]]:
    """Of a slow rank: the hottest line of its hottest functions, and the calls around them."""
    if load.phase == "stopped":
        return
    total = sum(load.lines.values())
    computing = sum(n for place, n in load.places.items() if place.doing == "computes")
    functions: dict[str | None, dict[Frame, float]] = defaultdict(dict)
    for frame in filter(None, load.lines):
        functions[frame.function][frame] = (
            load.lines[frame] / (total or 1) * computing / load.samples
        )
    for shares in sorted(functions.values(), key=lambda some: -sum(some.values()))[:_MOST_LINES]:
        if (share := sum(shares.values())) >= _LEAST_SHARE:
            yield _line(f"{_percent(share)} at", max(shares, key=shares.__getitem__))
    busy = (place for place in load.places if not place.is_waiting)
    if place := max(busy, key=load.places.__getitem__, default=None):
        yield _line(f"{'after' if place.doing == 'computes' else 'in'} {place.call}", place.frame)
        if following := load.next_calls.get(place):
            yield _line(f"before {following.call}", following.frame)


def _verdict(loads: Sequence[Load], found: Bottleneck | None) -> list[str]:
    if not any(load.samples for load in loads):
        is_unrecorded = any(load.phase == "unrecorded" for load in loads)
        return ["Calls and waits are shown for a job under `mpidbg run`."] if is_unrecorded else []
    if not found:
        running = [load for load in loads if load.phase == "running"]
        if running and all(load.waiting == 1 and not load.calls for load in running):
            return ["Every rank waits, and no call ends. `mpidbg inspect` says who waits for whom."]
        return ["No rank holds the others up."]
    by_rank = {load.rank: load for load in loads}
    shares = _span([by_rank[rank].waiting for rank in found.waiting], _percent)
    verb, whose = ("waits", "its") if len(found.waiting) == 1 else ("wait", "their")
    waiting = name_ranks(found.waiting, 30).capitalize()
    sentence = f"{waiting} {verb} for {name_ranks(found.slow, 30)}, {shares} of {whose} time."
    slowest = by_rank[found.slow[0]]
    rows = list(_whereabouts(slowest))
    return [f"{sentence} Rank {slowest.rank} is:" if rows else sentence, *columns(rows)]


def top_lines(
    loads: Sequence[Load], found: Bottleneck | None, notes: Sequence[str], height: int | None
) -> list[str]:
    """With a height, ranks are folded to fit."""
    hosts = len({load.host for load in loads})
    nodes = f" on {hosts} nodes" if hosts > 1 else ""
    seconds = max(load.seconds for load in loads)
    title = f"{counted(len(loads), 'rank')}{nodes}, over the last {seconds:.1f} s"
    below = ["", *_verdict(loads, found), *(f"note: {note}" for note in notes)]
    most = height - len(below) - 2 if height else len(loads)
    return [title, *_table(loads, found.slow if found else (), most), *below]
