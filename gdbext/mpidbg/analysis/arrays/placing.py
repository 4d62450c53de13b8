"""Lays the ranks' blocks of an array out as the program has them.

A Cartesian communicator gives the grid of ranks, and without one the messages do. Neither says
which subscript runs along which axis of the grid. The blocks' shapes and ghost cells decide that
where they can, and the language's custom where they cannot.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple

from ...errors import UsageError
from ...model import Rank
from ...model.array import Array
from ...model.array_layout import ArrayLayout
from ...model.mpi import Grid
from ...model.placement import Placement
from .seams import fits, overlaps_shown, seams_of

MOST_COMPONENTS = 8  # a short axis beside longer ones holds the components of a cell
_MOST_AXES = 3  # of a grid that is guessed
_MOST_CANDIDATES = 24
_NEARLY_SQUARE = 1.2


class GivenGrid(NamedTuple):
    lengths: tuple[int, ...]  # along each subscript
    order: str  # "C" if rank numbers grow fastest along the last, "F" the first, or empty


def parse_grid(text: str) -> GivenGrid:
    found = re.fullmatch(r"([1-9]\d{0,6}(?:x[1-9]\d{0,6}){0,6})([CF]?)", text)
    if not found:
        raise UsageError(f"'{text}' is not a grid of ranks; write it like 4x2, 4x2C or 4x2F")
    return GivenGrid(tuple(map(int, found[1].split("x"))), found[2])


def _placed(
    grid: Grid, members: Sequence[int], places: Sequence[int], count: int, reason: str
) -> Placement:
    """With each axis of the grid along the subscript that `places` has for it."""

    def spread(values: Sequence[int], filler: int) -> tuple[int, ...]:
        by_place = dict(zip(places, values))
        return tuple(by_place.get(place, filler) for place in range(max(count, len(places))))

    cells = product(*map(range, grid.lengths))
    return Placement(
        spread(grid.lengths, 1),
        tuple(map(bool, spread(grid.periodic, False))),
        {rank: spread(cell, 0) for rank, cell in zip(members, cells)},
        reason,
    )


def _count(layout: ArrayLayout) -> int:
    return len(layout.axes) + len(layout.fixed)


def _orientations(layout: ArrayLayout, axes: int, is_guess: bool) -> list[tuple[int, ...]]:
    """Each way to give a grid's axes their subscripts, the customary one first."""
    lengths = [*zip(layout.places, layout.shape), *((f.place, f.length) for f in layout.fixed)]
    short = {place for place, length in lengths if length <= MOST_COMPONENTS}
    places = list(range(max(_count(layout), axes)))
    if axes <= len(places) - len(short):
        usual = [place for place in places if place not in short]
    else:
        usual = places
    if len(lengths) == 1:  # a flat buffer, whose ranks may as well stay in order
        usual = [*places[1:], 0]
    elif layout.notation == "fortran" and axes == 1:
        usual = usual[-1:]
    elif layout.notation == "fortran" and is_guess:
        usual = usual[:axes][::-1]
    return sorted(permutations(places, axes), key=lambda way: way != tuple(usual[:axes]))


def _factorings(number: int, most: int) -> Iterator[tuple[int, ...]]:
    yield (number,)
    for factor in range(2, number // 2 + 1) if most > 1 else ():
        if number % factor == 0:
            yield from ((factor, *rest) for rest in _factorings(number // factor, most - 1))


def _grids_of_messages(ranks: Sequence[Rank], size: int, most: int) -> Iterator[Grid]:
    """Those in which all neighbours have sent each other something."""
    pairs = {
        frozenset((rank.rank, counter.peer))
        for rank in ranks
        for counter in rank.counters
        if counter.kind in ("send", "recv")
    }

    def all_talk(lengths: tuple[int, ...], axis: int, wraps: bool) -> bool:
        grid = Grid(lengths, (wraps,) * len(lengths))
        seams = _placed(grid, range(size), range(len(lengths)), 0, "").seams(axis)
        return all(frozenset(seam) in pairs for seam in seams)

    for lengths in sorted(_factorings(size, most), key=lambda some: (-len(some), max(some))):
        axes = range(len(lengths))
        if all(all_talk(lengths, axis, False) for axis in axes):
            yield Grid(lengths, tuple(lengths[a] > 2 and all_talk(lengths, a, True) for a in axes))


def _is_square(placement: Placement, layout: ArrayLayout) -> bool:
    sides = [length * placement.lengths[p] for p, length in zip(layout.places, layout.shape)]
    return max(sides) <= _NEARLY_SQUARE * min(sides)


def _best(candidates: Sequence[Placement], arrays: Mapping[int, Array]) -> Placement:
    """The first of those that the arrays bear out best."""

    def merit(placement: Placement) -> tuple[bool, int]:
        places = range(len(placement.lengths))
        seams = (seam for place in places for seam in seams_of(placement, arrays, place))
        shown = (max(overlaps_shown(placement, arrays, p).values(), default=0) for p in places)
        return all(fits(seam, arrays) for seam in seams), sum(shown)

    return max(candidates[:_MOST_CANDIDATES], key=merit) if candidates[1:] else candidates[0]


def _as_given(given: GivenGrid, size: int, layout: ArrayLayout) -> list[Placement]:
    if (count := math.prod(given.lengths)) != size:
        raise UsageError(f"that grid has {count:,} ranks, and the job has {size:,}")
    ways = []
    for order in given.order or ("FC" if layout.notation == "fortran" else "CF"):
        places = range(len(given.lengths))[:: -1 if order == "F" else 1]
        grid = Grid(tuple(given.lengths[place] for place in places), (False,) * len(places))
        ways.append(_placed(grid, range(size), places, _count(layout), "as given"))
    return ways


def _in_rows(ranks: Sequence[int], layout: ArrayLayout) -> Placement:
    places = layout.places[:: -1 if layout.notation == "fortran" else 1][-2:]
    width = math.ceil(math.sqrt(len(ranks))) if places[1:] else len(ranks)
    lengths = (math.ceil(len(ranks) / width), width)[-len(places) :]
    grid = Grid(lengths, (False,) * len(lengths))
    placed = _placed(grid, ranks, places, _count(layout), "in the order of their numbers")
    return placed._replace(is_known=False)


def place_ranks(
    ranks: Sequence[Rank], arrays: Mapping[int, Array], given: GivenGrid | None = None
) -> Placement:
    """`ranks` are all of the job's. The arrays are not empty, and have equally many axes."""
    layout = next(iter(arrays.values())).layout
    size = max(max(rank.world_size, rank.rank + 1) for rank in ranks)
    if given:
        return _best(_as_given(given, size, layout), arrays)
    count, first = _count(layout), next(rank for rank in ranks if rank.rank in arrays)
    grids = [
        (comm.grid, members)
        for comm in first.comms
        if comm.grid and arrays.keys() <= set(members := list(comm.world_ranks()))
    ]
    if grids:
        grid, members = max(grids, key=lambda one: (len(one[1]), len(one[0].lengths)))
        ways = _orientations(layout, len(grid.lengths), is_guess=False)
        reason = "by the Cartesian communicator"
        return _best([_placed(grid, members, way, count, reason) for way in ways], arrays)
    guesses = [
        _placed(grid, range(size), way, count, "guessed from who sends to whom")
        for grid in _grids_of_messages(ranks, size, min(count, _MOST_AXES))
        for way in _orientations(layout, len(grid.lengths), is_guess=True)
    ]
    guesses.sort(key=lambda guess: not _is_square(guess, layout))
    return _best(guesses, arrays) if guesses else _in_rows(sorted(arrays), layout)
