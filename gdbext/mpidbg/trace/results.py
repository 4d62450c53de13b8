"""Follows the data of two runs over time: to plot it, and to compare runs of different sizes.

Those share only the results of their reductions, broadcasts and gathers over all ranks.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..model import Site
from ..model.calls import traits_of
from ..phrases import short_site
from .events import Event
from .excuses import SHARES, Excuses, listed
from .kernel import Cursor, FollowingStruct, Role, SeriesStruct, events_of, library
from .places import Places
from .rank_file import Mark, RankTrace, Shape

# Relative, for floats and for doubles: above the rounding of a sum of 10^8 numbers.
TOLERANCES = 1e-4, 1e-9

_NEARBY_EVENTS = 6
_MOST_JUMPS = 3


class Jump(NamedTuple):
    a: Event
    b: Event
    iteration: int
    error: float
    noise: float  # the largest error before it


class Curve(NamedTuple):
    """The largest relative error in each stretch of `stride` iterations."""

    site: Site
    call: str
    stride: int
    errors: list[float]


class Course(NamedTuple):
    jumps: list[Jump]
    drift: Jump | None  # where rounding noise first went beyond the tolerance, and how far it got
    curves: list[Curve]
    compared: int
    remarks: list[str]  # on what could not be compared


def is_shared_result(shape: Shape, size: int) -> bool:
    traits = traits_of(shape.call)
    has_numbers = shape.marks & Mark.DATA and shape.content != "bytes"
    if not (has_numbers and shape.marks & Mark.JOINS and shape.comm_size == size):
        return False
    # The root of a broadcast has the result from the start.
    return traits.is_whole and (shape.step == "result" or traits.flow == "from_root")


def _is_statistic(event: Event) -> bool:
    """Whether the rank gives one number to a minimum or a maximum, and to another operation too."""
    start = event.position - _NEARBY_EVENTS
    nearby = islice(
        events_of(event.trace, lambda shape: shape.op != "none", start), 2 * _NEARBY_EVENTS
    )
    given = [one for one in nearby if one.own.step == "call" and one.is_whole]
    own = next((one for one in given if one.call_number == event.call_number), None)
    ops = {one.own.op for one in given if own and (one.data, one.amount) == (own.data, own.amount)}
    return len(ops) > 1 and not ops.isdisjoint({"min", "max"})


def _is_share(jump: Jump) -> bool:
    """Such as the most cells or neighbours that any rank has. It differs from the start."""
    few, many = sorted((jump.a, jump.b), key=lambda event: event.trace.size)
    ratio = max(many.trace.size / few.trace.size / 2, 1.5)
    pairs = [(x, y) for x, y in zip(few.values, many.values) if x != y]
    are_whole = all(float(one).is_integer() for pair in pairs for one in pair)
    are_ranks = all(0 <= x <= few.trace.size and 0 <= y <= many.trace.size for x, y in pairs)
    are_parts = all(not x or x >= ratio * y >= 0 for x, y in pairs)
    if many.own.op == "sum":
        is_share = pairs == [(few.trace.size, many.trace.size)]
    else:
        is_share = many.own.op in ("min", "max", "none") and are_whole and (are_ranks or are_parts)
    return jump.iteration == 1 and (is_share or _is_statistic(many))


class _Follower:
    def __init__(
        self,
        pair: tuple[RankTrace, RankTrace],
        places: Places,
        excuses: Excuses,
        is_wanted: Callable[[Shape, int], bool],
    ) -> None:
        self._places, self._excuses, self._is_wanted = places, excuses, is_wanted
        self._is_exact = pair[0].size == pair[1].size
        found = [
            {self._key(run, shape): shape for shape in trace.shapes if is_wanted(shape, trace.size)}
            for run, trace in enumerate(pair)
        ]
        self._shapes = {key: shape for key, shape in found[1].items() if key in found[0]}
        self._numbers = {key: number for number, key in enumerate(self._shapes, 1)}
        self.series = (SeriesStruct * (len(self._shapes) + 1))()
        self.cursors = [
            Cursor(trace, partial(self._role, run, trace.size)) for run, trace in enumerate(pair)
        ]
        self.state = FollowingStruct(is_exact=self._is_exact)

    def _key(self, run: int, shape: Shape) -> Hashable:
        step = shape.step if self._is_exact else ""
        return self._places.key(run, shape), step, shape.content, shape.width

    def _role(self, run: int, size: int, shape: Shape) -> Role:
        number = self._numbers.get(self._key(run, shape), 0) if self._is_wanted(shape, size) else 0
        return Role(number, is_ignored=bool(number) and self._excuses.covers(run, shape))

    def jumps(self, tolerances: tuple[float, float]) -> Iterator[Jump]:
        (a, b), state = self.cursors, self.state
        state.tolerances[:] = [max(tolerance, 1e-300) for tolerance in tolerances]
        while number := library().follow(a.state, b.state, self.series, ctypes.byref(state)):
            series, first = self.series[number], a.event(state.a)
            noise = (
                state.noise * state.tolerances[(first.own.content, first.own.width) != ("reals", 4)]
            )
            jump = Jump(first, b.event(state.b), series.count, series.error, noise)
            is_excused = self._excuses.excuse(jump.a, jump.b) or (
                (series.is_unlike or _is_share(jump)) and self._excuses.add(jump.a, jump.b, SHARES)
            )
            if is_excused:
                for run, cursor in enumerate(self.cursors):
                    cursor.ignore(partial(self._excuses.covers, run))
            else:
                series.has_jumped = True
                yield jump

    def drift(self) -> Jump | None:
        (a, b), state = self.cursors, self.state
        if not state.noisy_iteration:
            return None
        first = a.event(state.noisy_a)
        tolerance = state.tolerances[first.own.width == 8]
        last = state.noise * tolerance
        return Jump(first, b.event(state.noisy_b), state.noisy_iteration, tolerance, last)

    def each_series(self) -> Iterator[tuple[Shape, SeriesStruct]]:
        pairs = zip(self._shapes.values(), self.series[1:])
        return ((shape, one) for shape, one in pairs if not self._excuses.covers(1, shape))

    def curves(self) -> list[Curve]:
        return [
            Curve(
                self._places.site(1, shape),
                shape.call,
                series.stride + 1,
                series.points[: (series.count + series.stride) // (series.stride + 1)],
            )
            for shape, series in self.each_series()
            if series.count
        ]


def curves_of(pair: tuple[RankTrace, RankTrace], places: Places, excuses: Excuses) -> list[Curve]:
    """For one rank of two runs of one size."""
    follower = _Follower(pair, places, excuses, lambda shape, size: bool(shape.marks & Mark.DATA))
    next(follower.jumps(TOLERANCES), None)
    return follower.curves()


def course_of(
    pair: tuple[RankTrace, RankTrace],
    places: Places,
    excuses: Excuses,
    tolerance: float | None,
    is_wanted: Callable[[Shape, int], bool] = is_shared_result,
) -> Course:
    """For a rank of each of two runs of different sizes."""
    follower = _Follower(pair, places, excuses, is_wanted)
    jumps = [*follower.jumps(TOLERANCES if tolerance is None else (tolerance, tolerance))]
    series = [*follower.each_series()]
    opaque = (
        s
        for s in pair[1].shapes
        if s.content == "bytes" and is_wanted(s._replace(content="reals"), pair[1].size)
    )
    shapes = {
        "one run comes more often to": [shape for shape, one in series if one.strays],
        "too near zero to be compared:": [shape for shape, one in series if one.is_residue],
        "only the sums are compared, since the order of the numbers differs, at": [
            shape for shape, one in series if one.is_reordered and not one.has_jumped
        ],
        "bytes, structs and pickled objects are not compared, at": [*opaque],
    }
    remarks = [
        f"{remark} {listed(short_site(places.site(1, shape)) for shape in some)}"
        for remark, some in shapes.items()
        if some
    ]
    compared = sum(one.count for _, one in series)
    return Course(jumps[:_MOST_JUMPS], follower.drift(), follower.curves(), compared, remarks)
