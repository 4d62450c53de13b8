"""Arrays with one axis: a line for each rank, end to end, on one scale."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ..model.picture import Picture
from .values import MARKS, STALE_COLOUR, add_legend, boxes_of, limits_of, real_values, scale_label

_MOST_POINTS = 4000
_MOST_DOTS = 200
_MOST_LABELS = 16


def lines(picture: Picture) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    layout = next(iter(picture.arrays.values())).layout
    (place,), cells = layout.places, picture.placement.cells
    ranks = sorted(
        picture.arrays, key=lambda r: (cells[r][:place], cells[r][place + 1 :], cells[r][place])
    )
    total = sum(array.size for array in picture.arrays.values())
    factor, gap = -(-total // _MOST_POINTS), max(total / 100, 1) if ranks[1:] else 0
    start, ticks, names, shown = 0.0, {}, {}, []
    for number, rank in enumerate(ranks):
        array = picture.arrays[rank]
        end = start + array.size - 1
        at = start + np.arange(0, array.size, factor)
        # Both extremes of each stretch, so that a single spike shows in a million elements.
        shown.append(boxes := boxes_of(array, picture.scale, [0], [factor]))
        heights = np.column_stack([boxes.low, boxes.high]).ravel()
        axes.plot(np.repeat(at, 2), heights, marker="." if total <= _MOST_DOTS else "", lw=1)
        for (_, marker, colour), found in zip(MARKS, boxes.marked):
            foot, along = np.full(found.sum(), 0.02), axes.get_xaxis_transform()
            axes.plot(at[found], foot, marker, color=colour, transform=along)
        if picture.ghosts:
            stale = np.array(picture.ghosts.stale[rank], int).ravel()
            values = [
                real_values(array[(slice(i, i + 1),)], picture.scale)[0] for i in stale.tolist()
            ]
            axes.plot(start + stale, values, "s", mfc="none", color=STALE_COLOUR, ms=8)
        if number:
            axes.axvline(start - (gap + 1) / 2, color="0.8", lw=0.8)
        if number % -(-len(ranks) // _MOST_LABELS) == 0:
            names[(start + end) / 2] = f"rank {rank}" if len(ranks) <= 8 else str(rank)
            ticks[start] = str(array.indices[0][0])
            if len(ranks) <= 8:
                ticks[start + array.size // 2] = str(array.indices[0][array.size // 2])
        start = end + 1 + round(gap)
    axes.set_xticks(list(ticks), list(ticks.values()))
    top = axes.secondary_xaxis("top")
    top.set_xticks(list(names), list(names.values()))
    top.tick_params(length=0)
    axes.set(xlabel=f"i in {layout.spell('i')}", ylabel=scale_label(picture))
    axes.set_xlim(-1 - gap / 2, start - gap / 2)
    figure.suptitle(picture.title, parse_math=False)
    if picture.scale.is_log or picture.scale.limits:
        axes.set_ylim(limits_of(picture.scale, shown))
        axes.set_yscale("log" if picture.scale.is_log else "linear")
    add_legend(figure, picture, shown)
    return figure
