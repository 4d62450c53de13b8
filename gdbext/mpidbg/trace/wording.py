"""Puts the differences between two runs, A and B, into findings."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from ..model import Finding, Location, Site, kinds, roles, variants
from ..phrases import counted
from ..rankset import name_ranks
from .events import Event, changed_unit
from .kernel import count_events, events_of
from .partings import Parting, is_choice
from .places import Places
from .rank_file import Mark, RankTrace, Shape
from .results import TOLERANCES, Jump

_RUN_ROLES = roles.IN_A, roles.IN_B
_FURTHEST_CALLS = 20_000  # that are searched for the other run's call


def iteration_of(event: Event) -> int:
    """How often the rank had done this from this stack. A loop over neighbours counts as one."""
    own = event.own
    return count_events(
        event.trace,
        lambda shape: (shape.stack, shape.call, shape.step) == (own.stack, own.call, own.step),
        event.position,
        -1 if is_choice(own) or not event.shape else event.peer_word,
    )


def _where(places: Places, run: int, event: Event, iteration: int | None = None) -> Location:
    if not event.shape:
        return Location(_RUN_ROLES[run], places.site(run, event.call), "the trace ends after this")
    detail = f"iteration {iteration or iteration_of(event):,}: {event.text()}"
    return Location(_RUN_ROLES[run], places.site(run, event.shape), detail)


def _elements(a: Event, b: Event) -> str:
    """Which of them differ, as far as the trace tells."""
    unit = "byte" if a.own.content == "bytes" else "element"
    if a.is_whole:
        pairs = enumerate(zip(a.values, b.values))
        places = [i for i, (x, y) in pairs if repr(x) != repr(y)]
        is_plain = len(a.values) == 1 or not places
        return "" if is_plain else f"The first {unit} that differs is number {places[0]}, from 0."
    place = changed_unit(a, b)
    if place is None:
        return f"More than one {unit} differs."
    if unit == "byte":
        return f"The checksums point at bytes {4 * place:,} to {4 * place + 3:,}."
    change = b.values[0] - a.values[0]
    is_clear = math.isfinite(change) and abs(change) > 1e-9 * abs(a.values[0])
    size = (
        f", which is {abs(change):.4g} {'more' if change > 0 else 'less'} in B" if is_clear else ""
    )
    return f"The checksums point at element {place:,}, from 0{size}."


def _calls_until(places: Places, run: int, start: Event, sought: Shape) -> int | None:
    """How many calls it makes before one from the place of `sought`, which is the other run's."""
    key = places.key(1 - run, sought)
    calls = events_of(start.trace, lambda shape: shape.is_posting, start.position)
    ahead = enumerate(islice(calls, _FURTHEST_CALLS))
    return next((count for count, one in ahead if places.key(run, one.own) == key), None)


def _total(places: Places, run: int, trace: RankTrace, key: Hashable) -> int:
    return count_events(trace, lambda shape: shape.step == "call" and places.key(run, shape) == key)


def _extra_call(places: Places, events: Sequence[Event]) -> tuple[int, int] | None:
    """The run that makes calls which the other does not, and how many before they meet again."""
    if places.key(0, events[0].own) == places.key(1, events[1].own):
        return None
    found = []
    for run, event in enumerate(events):
        if count := _calls_until(places, run, event, events[1 - run].own):
            # In a loop, each run soon comes to the other's call.
            key = places.key(run, event.own)
            own, other = (_total(places, one, events[one].trace, key) for one in (run, 1 - run))
            found.append((own <= other, count, run))
    return (min(found)[2], min(found)[1]) if found else None


def _call_finding(places: Places, one: Parting, ranks: list[int]) -> Finding:
    events = one.a, one.b
    locations = [_where(places, run, event) for run, event in enumerate(events)]
    message, advice = "the runs first differ in a call", ""
    if extra := _extra_call(places, events):
        run, count = extra
        own, other = "AB"[run], "BA"[run]
        message = f"a call that {own} makes is missing in {other}"
        advice = f"{other} leaves out {counted(count, 'MPI call')} here."
        locations = [locations[run], locations[1 - run]]
        frame = places.own_statement(run, events[run].own)
        if frame and frame != locations[0].site.where:
            detail = f"{other} never makes a call from this statement"
            locations.insert(0, Location(roles.MISSING, Site([frame]), detail))
    return Finding.of(kinds.DIVERGENCE, message, ranks, locations, advice, variant=variants.CALLS)


def _data_finding(places: Places, one: Parting, ranks: list[int]) -> Finding:
    a, b = one.a, one.b
    locations = [_where(places, run, event) for run, event in enumerate((a, b))]
    what = "a message" if a.own.marks & Mark.SENDS else f"what is given to {a.own.call}"
    if a.own.step == "result":
        what = f"the result of {a.own.call}"
    if one.difference == "amount":
        message = f"the runs first differ in the size or type of {what}"
        return Finding.of(kinds.DIVERGENCE, message, ranks, locations, variant=variants.AMOUNTS)
    advice = [_elements(a, b)]
    if a.own.content == "reals" and one.distance <= (usual := TOLERANCES[a.own.width == 8]):
        advice.append(f"That may be rounding: --tolerance {usual:g} looks beyond it.")
    message = f"the runs first differ in the contents of {what}"
    text = " ".join(filter(None, advice))
    return Finding.of(kinds.DIVERGENCE, message, ranks, locations, text, variant=variants.CONTENTS)


def choice_locations(places: Places, one: Parting) -> list[Location]:
    return [_where(places, run, event) for run, event in enumerate((one.a, one.b))]


def cause_of(places: Places, one: Parting) -> Hashable:
    """Equal for ranks that first differ in the same way. One missing statement has many calls."""
    events = enumerate((one.a, one.b))
    frames = [places.own_statement(run, event.own) for run, event in events]
    if one.difference == "call" and any(frames):
        return tuple(frame and frame.place for frame in frames)
    return one.difference, places.site(0, one.a.own).place, places.site(1, one.b.own).place


def parting_finding(places: Places, group: Sequence[Parting]) -> Finding:
    """For ranks that first differ in the same way, at the same place."""
    one, ranks = group[0], [parting.rank for parting in group]
    if one.difference == "call":
        return _call_finding(places, one, ranks)
    if one.difference in ("amount", "contents"):
        return _data_finding(places, one, ranks)
    locations = choice_locations(places, one)
    if one.difference == "end":
        message = f"{'B' if one.a.shape else 'A'} ends early, with no difference before that"
        return Finding.of(kinds.DIVERGENCE, message, ranks, locations, variant=variants.ABSENCE)
    what = "which request completes" if one.a.own.step == "pick" else "which message is taken"
    message = f"the runs first differ in {what}"
    return Finding.of(kinds.DIVERGENCE, message, ranks, locations, variant=variants.MATCH)


def heirs_sentence(ranks: Sequence[int], shown: int, group: Sequence[Parting]) -> Iterator[str]:
    if len(group) > 1:
        yield f"The details are those of rank {shown}."
    if ranks:
        heirs = name_ranks(ranks).capitalize()
        yield f"{heirs} {'differs' if len(ranks) == 1 else 'differ'} only after hearing of this."


def _jump_locations(places: Places, jump: Jump) -> list[Location]:
    return [_where(places, run, one, jump.iteration) for run, one in enumerate((jump.a, jump.b))]


def jump_finding(places: Places, jumps: Sequence[Jump]) -> Finding:
    jump, *later = jumps
    before = f"agreed to {jump.noise:.0e}" if jump.noise else "were the same"
    advice = (
        f"They differ by {jump.error:.2g} of their size." if jump.a.own.content == "reals" else ""
    )
    if jump.a.position > 2:
        advice += f" All results before that {before}, so this is a jump, and not rounding."
    locations = _jump_locations(places, jump) + [
        Location(roles.ALSO, places.site(1, one.b.own), f"from iteration {one.iteration:,} on")
        for one in later
    ]
    return Finding.of(
        kinds.DIVERGENCE,
        f"the runs first differ in the result of {jump.b.own.call},"
        f" at iteration {jump.iteration:,}",
        range(max(jump.a.trace.size, jump.b.trace.size)),
        locations,
        f"{advice} {_elements(jump.a, jump.b) if jump.a.is_whole else ''}".strip(),
        variant=variants.CONTENTS,
    )


def drift_finding(places: Places, drift: Jump) -> Finding:
    return Finding.of(
        kinds.DIVERGENCE,
        f"rounding noise grows beyond {drift.error:g} at iteration {drift.iteration:,},"
        " with no jump",
        range(max(drift.a.trace.size, drift.b.trace.size)),
        _jump_locations(places, drift),
        f"It grows step by step, up to {drift.noise:.0e}, as it does in any chaotic system.",
        severity="note",
        variant=variants.ROUNDING,
    )
