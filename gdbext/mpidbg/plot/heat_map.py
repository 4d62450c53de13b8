"""Arrays with two axes: a tile for each rank, on one colour scale.

The subscript that varies fastest runs to the right. The other runs up in Fortran, as on a map, and
down in C and Python, as in a matrix. Each layer of a grid of ranks with more axes gets a panel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PatchCollection
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from ..model.picture import Picture
from ..rankset import fold
from .values import (
    MARKS,
    STALE_COLOUR,
    Boxes,
    add_legend,
    boxes_of,
    limits_of,
    pooled,
    scale_label,
)

_PIXELS = 500  # along a side; fewer than the image has, so that none is dropped from it
_MARKS = 60  # along a side
_FEW = 4
_GAP = 0.012  # between tiles, as a share of the side
_MOST_NAMED = 100
_MOST_TICKED = 4
_LONGEST_SIDES = 3  # to one; a longer picture is stretched
_OWNED: dict[str, Any] = {"ls": (0, (4, 3)), "lw": 0.7}


class _Ruler(NamedTuple):
    """One direction of a panel, in cells."""

    axis: int  # of the array
    starts: dict[int, float]  # by rank
    length: float
    ticks: dict[float, str]


class _Tile(NamedTuple):
    corner: Any  # these two are in cells, up and across
    size: Any
    boxes: Boxes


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


def _standing_out(boxes: Boxes) -> Any:
    """The extreme of each box that stands out more, so one wrong row of cells stays visible."""
    middle = (boxes.low + boxes.high) / 2
    around = np.pad(middle, 1, "edge")
    sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.where(np.mean(sides, axis=0) > middle, boxes.low, boxes.high)


def _mark(axes: Any, tile: _Tile, spacing: Sequence[int]) -> None:
    """One mark in each square of so many boxes that has too few such values to catch the eye."""
    for (_, marker, colour), found in zip(MARKS, tile.boxes.marked):
        counts = pooled(np.add, found.astype(int), spacing)
        squares = np.argwhere((counts > 0) & (counts <= _FEW)) * spacing
        inside = [np.argwhere(found[y : y + spacing[0], x : x + spacing[1]])[0] for y, x in squares]
        if len(squares):
            y, x = ((squares + inside + 0.5) * tile.size / found.shape + tile.corner).T
            axes.plot(x, y, marker, color=colour, markeredgecolor="white", mew=0.5, clip_on=False)


def _draw_tile(axes: Any, tile: _Tile, colours: Any, spacing: Sequence[int]) -> None:
    # Clipped, since a logarithmic scale would leave a hole for 0.
    painted = colours.to_rgba(_standing_out(tile.boxes).clip(*colours.get_clim()))
    for (_, _, colour), found in reversed([*zip(MARKS, tile.boxes.marked)]):
        painted[found] = to_rgba(colour)
    (bottom, left), (top, right) = tile.corner, tile.corner + tile.size
    extent = left, right, bottom, top
    axes.imshow(painted, origin="lower", extent=extent, interpolation="nearest", aspect="auto")
    _mark(axes, tile, spacing)


def _name(axes: Any, tile: _Tile, name: str) -> None:
    """Clear of the ghost cells, and of the middle, where the interest often lies."""
    y, x = tile.corner + tile.size * 0.12
    box = {"facecolor": "black", "alpha": 0.35, "pad": 1.5, "lw": 0}
    axes.text(x, y, name, color="white", va="center", size=8, bbox=box, zorder=1)


def _draw_ghosts(axes: Any, tile: _Tile, widths: Any, stale: Any) -> None:
    """Both have the upward axis first."""

    def rectangle(start: Any, size: Any, **style: Any) -> Any:
        return Rectangle((tile.corner + start)[::-1], *size[::-1], **style)

    axes.add_patch(rectangle(widths, tile.size - 2 * widths, fill=False, color="white", **_OWNED))
    box = tile.size / tile.boxes.low.shape
    cells = [rectangle(start * box, box) for start in np.unique(stale // box, axis=0)]
    axes.add_collection(PatchCollection(cells, fc="none", ec=STALE_COLOUR, lw=1.2, clip_on=False))


def heat_map(picture: Picture) -> Figure:
    layout = next(iter(picture.arrays.values())).layout
    is_fortran = layout.notation == "fortran"
    up, across = (_ruler(picture, axis) for axis in ((1, 0) if is_fortran else (0, 1)))
    order, ghosts = [up.axis, across.axis], picture.ghosts
    factors = [math.ceil(ruler.length / _PIXELS) for ruler in (up, across)]
    spacing = [math.ceil(ruler.length / _MARKS / n) for ruler, n in zip((up, across), factors)]
    tiles = {}
    for rank, array in picture.arrays.items():
        boxes = boxes_of(array, picture.scale, order, factors)
        corner = np.array([up.starts[rank], across.starts[rank]])
        tiles[rank] = _Tile(corner, np.take(array.shape, order), boxes)
    shown = [tile.boxes for tile in tiles.values()]
    norm = (LogNorm if picture.scale.is_log else Normalize)(*limits_of(picture.scale, shown))
    colours = ScalarMappable(norm, colormaps["viridis"])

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
        for rank in ranks:
            _draw_tile(axes, tiles[rank], colours, spacing)
            if len(ranks) <= _MOST_NAMED:
                _name(axes, tiles[rank], f"rank {rank}" if len(ranks) <= 16 else str(rank))
            if ghosts:
                stale = np.reshape(ghosts.stale[rank], (-1, 2))[:, order]
                _draw_ghosts(axes, tiles[rank], np.take(ghosts.widths, order), stale)
        axes.set_xticks(list(across.ticks), list(across.ticks.values()))
        axes.set_yticks(list(up.ticks), list(up.ticks.values()))
        axes.set(xlim=(0, across.length), ylim=(0, up.length) if is_fortran else (up.length, 0))
        axes.set_xlabel(f"{'ij'[across.axis]} in {layout.spell('ij')}")
        axes.set_ylabel(f"{'ij'[up.axis]} in {layout.spell('ij')}")
        axes.spines[:].set_visible(False)  # they would hide the outermost cells
    for unused in panels[len(layers) :]:
        unused.set_axis_off()
    is_below = any((boxes.low < norm.vmin).any() for boxes in shown)
    is_above = any((boxes.high > norm.vmax).any() for boxes in shown)
    arrows = (("neither", "max"), ("min", "both"))[is_below][is_above]
    figure.colorbar(colours, ax=panels, label=scale_label(picture), extend=arrows)
    figure.suptitle(f"{picture.title}\n{picture.placement}", parse_math=False)
    owned = [Line2D([], [], color="0.4", label="edge of a rank's own cells", **_OWNED)]
    add_legend(figure, picture, shown, *(owned if ghosts else ()))
    return figure
