"""Arrays with one axis: a line for each rank, end to end, on one scale."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ..model.picture import Picture
from .values import MARKS, extremes, pooled, real_values, scale_label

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
    start, ticks, names, marked = 0.0, {}, {}, set()
    for number, rank in enumerate(ranks):
        array = picture.arrays[rank]
        values, end = real_values(array), start + array.size - 1
        at = start + np.arange(0, array.size, factor)
        # Both extremes of each stretch, so that a single spike shows in a million elements.
        heights = np.column_stack(extremes(values, [factor])).ravel()
        axes.plot(np.repeat(at, 2), heights, marker="." if total <= _MOST_DOTS else "", lw=1)
        for name, test, marker, colour in MARKS:
            if len(where := at[pooled(np.logical_or, test(values), [factor])]):
                label = None if name in marked else name
                foot, along = np.full(len(where), 0.02), axes.get_xaxis_transform()
                axes.plot(where, foot, marker, color=colour, transform=along, label=label)
                marked.add(name)
        if number:
            axes.axvline(start - (gap + 1) / 2, color="0.8", lw=0.8)
        if number % -(-len(ranks) // _MOST_LABELS) == 0:
            names[(start + end) / 2] = f"rank {rank}" if len(ranks) <= 8 else str(rank)
            ticks[start] = str(array.indices[0][0])
            if len(ranks) <= 8:
                ticks[(start + end) // 2] = str(array.indices[0][int((start + end) // 2 - start)])
        start = end + 1 + round(gap)
    axes.set_xticks(list(ticks), list(ticks.values()))
    top = axes.secondary_xaxis("top")
    top.set_xticks(list(names), list(names.values()))
    top.tick_params(length=0)
    axes.set(xlabel=f"i in {layout.spell('i')}", ylabel=scale_label(picture))
    axes.set_xlim(-1 - gap / 2, start - gap / 2)
    figure.suptitle(picture.title)
    if marked:
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
