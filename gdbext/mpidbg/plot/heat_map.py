"""Arrays with two axes: a tile for each rank, on one colour scale.

The subscript that varies fastest runs to the right. The other runs up in Fortran, as on a map, and
down in C and Python, as in a matrix. Each layer of a grid of ranks with more axes gets a panel.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..model.picture import Picture
from ..rankset import fold
from .values import MARKS, extremes, pooled, real_values, scale_label, scale_of

_PIXELS = 500  # along a side; fewer than the image has, so that none is dropped from it
_MARKS = 60  # along a side
_GAP = 0.012  # between tiles, as a share of the side
_MOST_NAMED = 100
_MOST_TICKED = 4
_LONGEST_SIDES = 3  # to one; a longer picture is stretched


class _Ruler(NamedTuple):
    """One direction of a panel, in cells."""

    axis: int  # of the array
    starts: dict[int, float]  # by rank
    length: float
    ticks: dict[float, str]


def _ruler(picture: Picture, axis: int) -> _Ruler:
    arrays = picture.arrays
    place = next(iter(arrays.values())).layout.places[axis]
    strips = sorted(fold((rank, picture.placement.cells[rank][place]) for rank in arrays).items())
    longest = [max((arrays[r].indices[axis] for r in ranks), key=len) for _, ranks in strips]
    gap = sum(map(len, longest)) * _GAP * min(1, 8 / len(strips))
    at, starts, ticks = 0.0, {}, {}
    for number, ((_, ranks), indices) in enumerate(zip(strips, longest)):
        starts.update(dict.fromkeys(ranks, at))
        pieces = max(_MOST_TICKED // len(strips), 1)
        offsets = {len(indices) * piece // pieces for piece in range(pieces)}
        if number == len(strips) - 1:
            offsets.add(len(indices) - 1)
        if len(strips) <= 2 * _MOST_TICKED or not number:
            ticks.update({at + offset + 0.5: str(indices[offset]) for offset in offsets})
        at += len(indices) + gap
    return _Ruler(axis, starts, at - gap, ticks)


def _shrunk(values: Any, factors: Sequence[int]) -> Any:
    """Each box shows the extreme that stands out more, so one wrong row of cells stays visible."""
    low, high = extremes(values, factors)
    if max(factors) == 1:
        return low
    around = np.pad((low + high) / 2, 1, "edge")
    sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.where(np.mean(sides, axis=0) > (low + high) / 2, low, high)


def _factors(up: _Ruler, across: _Ruler, most: int) -> list[int]:
    return [math.ceil(ruler.length / most) for ruler in (up, across)]


def _mark(axes: Any, values: Any, corner: Sequence[float], factors: Sequence[int]) -> None:
    """One mark in each box that has such values, on the first of them."""
    for _, test, marker, colour in MARKS:
        found = test(values)
        boxes = np.argwhere(pooled(np.logical_or, found, factors)) * factors
        inside = [np.argwhere(found[y : y + factors[0], x : x + factors[1]])[0] for y, x in boxes]
        if len(boxes):
            y, x = (boxes + inside + corner + 0.5).T
            axes.plot(x, y, marker, color=colour, markeredgecolor="white", mew=0.5, clip_on=False)


def _draw_tiles(
    axes: Any, up: _Ruler, across: _Ruler, tiles: Mapping[int, Any], colours: Any, is_named: bool
) -> None:
    for rank, (values, image) in tiles.items():
        y, x = corner = up.starts[rank], across.starts[rank]
        painted, factors = colours.to_rgba(image), _factors(up, across, _PIXELS)
        for _, test, _, colour in reversed(MARKS):
            painted[pooled(np.logical_or, test(values), factors)] = to_rgba(colour)
        extent = x, x + values.shape[1], y, y + values.shape[0]
        axes.imshow(painted, origin="lower", extent=extent, interpolation="nearest", aspect="auto")
        _mark(axes, values, corner, _factors(up, across, _MARKS))
        if is_named:
            name = f"rank {rank}" if len(tiles) <= 16 else str(rank)
            # Clear of the ghost cells, and of the middle, where the interest often lies.
            near = x + values.shape[1] * 0.12, y + values.shape[0] * 0.12
            box = {"facecolor": "black", "alpha": 0.25, "pad": 1.5, "lw": 0}
            axes.text(*near, name, color="white", va="center", size=8, bbox=box, zorder=1)


def heat_map(picture: Picture) -> Figure:
    layout = next(iter(picture.arrays.values())).layout
    is_fortran = layout.notation == "fortran"
    up, across = (_ruler(picture, axis) for axis in ((1, 0) if is_fortran else (0, 1)))
    tiles = {}
    for rank, array in picture.arrays.items():
        values = real_values(array).transpose(up.axis, across.axis)
        tiles[rank] = values, _shrunk(values, _factors(up, across, _PIXELS))
    whole = (one for values, _ in tiles.values() for one in extremes(values, values.shape))
    colours = ScalarMappable(Normalize(*scale_of(whole)), colormaps["viridis"])

    cells = picture.placement.cells
    layers = fold(
        (rank, tuple(at for place, at in enumerate(cells[rank]) if place not in layout.places))
        for rank in tiles
    )
    columns = math.ceil(math.sqrt(len(layers)))
    rows = math.ceil(len(layers) / columns)
    shape = min(max(up.length / across.length, 1 / _LONGEST_SIDES), _LONGEST_SIDES)
    width, height = (6 / shape, 6) if shape > 1 else (6, 6 * shape)
    size = width * columns + 1.6, height * rows + 1.1
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes, (_, ranks) in zip(panels, sorted(layers.items())):
        some = {rank: tiles[rank] for rank in ranks}
        _draw_tiles(axes, up, across, some, colours, len(some) <= _MOST_NAMED)
        axes.set_xticks(list(across.ticks), list(across.ticks.values()))
        axes.set_yticks(list(up.ticks), list(up.ticks.values()))
        axes.set(xlim=(0, across.length), ylim=(0, up.length) if is_fortran else (up.length, 0))
        axes.set_xlabel(f"{'ij'[across.axis]} in {layout.spell('ij')}")
        axes.set_ylabel(f"{'ij'[up.axis]} in {layout.spell('ij')}")
        axes.spines[:].set_visible(False)  # they would hide the outermost cells
    for unused in panels[len(layers) :]:
        unused.set_axis_off()
    figure.colorbar(colours, ax=panels, label=scale_label(picture))
    figure.suptitle(f"{picture.title}\n{picture.placement}")
    if keys := [
        Line2D([], [], ls="", marker=marker, color=colour, label=name)
        for name, test, marker, colour in MARKS
        if any(test(values).any() for values, _ in tiles.values())
    ]:
        figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure
