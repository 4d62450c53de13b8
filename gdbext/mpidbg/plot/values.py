"""What heat maps and lines share: the values to draw, their scale, and the marks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D

from ..model.array import Array
from ..model.picture import Picture, Scale

# Each kind of value that has no place on the scale: its name, marker and colour.
MARKS = ("NaN", "X", "red"), ("infinity", "D", "magenta")
STALE_COLOUR = "darkorange"
_LARGEST = 1e300  # matplotlib cannot subtract larger ones
_LOG_SPAN = 1e16  # what lies further below the maximum is lost in its rounding
_SECTION_BYTES = 2 << 20  # which stay in the cache
_NARROW = 16  # columns


class Boxes(NamedTuple):
    """An array at the resolution of the picture. A box of elements stands for each point."""

    low: Any  # NaN where it is not finite
    high: Any
    marked: tuple[Any, Any]  # whether it has each of the MARKS


def real_values(array: Array, scale: Scale) -> Any:
    values = np.asarray(array)
    if values.dtype.kind == "c":
        values = np.where(np.isnan(values), np.nan, np.abs(values))
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(float)
    return np.abs(values) if scale.is_log else values


def pooled(function: Any, values: Any, factors: Sequence[int]) -> Any:
    """Reduces each box of so many elements to one, with a ufunc."""
    if values.ndim == 2 and values.shape[1] <= _NARROW:
        values = function.reduceat(values, np.arange(0, len(values), factors[0]))
    elif values.ndim == 2:  # reduceat() would go down each column, which is many times slower
        rows = range(0, len(values), factors[0])
        values = np.array([function.reduce(values[at : at + factors[0]]) for at in rows])
    return function.reduceat(values, np.arange(0, values.shape[-1], factors[-1]), -1)


def _extremes(values: Any, factors: Sequence[int]) -> Any:
    """The least and the greatest number in each box, and whether it has a NaN."""
    low = pooled(np.minimum, values, factors)
    has_nan = np.isnan(low)
    if has_nan.any():  # these two pass over NaNs, but are slower
        return pooled(np.fmin, values, factors), pooled(np.fmax, values, factors), has_nan
    return low, pooled(np.maximum, values, factors), has_nan


def boxes_of(array: Array, scale: Scale, order: Sequence[int], factors: Sequence[int]) -> Boxes:
    """With the array's axes in that order. It takes whole boxes, in the order of memory."""
    along = int(np.argmax([abs(array.layout.axes[axis].stride) for axis in order]))
    length, factor = array.shape[order[along]], factors[along]
    layer_bytes = array.size // length * array.layout.element.size
    step = max(_SECTION_BYTES // (layer_bytes * factor), 1) * factor
    parts = []
    for at in range(0, length, step):
        section = array[(*[slice(None)] * order[along], slice(at, at + step))]
        parts.append(_extremes(real_values(section, scale).transpose(order), factors))
    *ends, has_nan = (np.concatenate(part, along) for part in zip(*parts))
    ends = [end.astype(float) for end in ends]
    low, high = (np.where(np.isinf(end), np.nan, end.clip(-_LARGEST, _LARGEST)) for end in ends)
    return Boxes(low, high, (has_nan, np.isinf(ends).any(axis=0)))


def limits_of(scale: Scale, shown: Iterable[Boxes]) -> tuple[float, float]:
    if scale.limits:
        return scale.limits
    known = np.concatenate([end[np.isfinite(end)] for one in shown for end in (one.low, one.high)])
    if scale.is_log:
        known = known[known > known.max(initial=0) / _LOG_SPAN]
    low, high = (known.min(), known.max()) if known.size else (scale.is_log, scale.is_log)
    return (low, high) if low < high else (low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2)


def scale_label(picture: Picture) -> str:
    is_complex = any(array.layout.element.kind == "c" for array in picture.arrays.values())
    return "magnitude" if is_complex or picture.scale.is_log else ""


def add_legend(figure: Any, picture: Picture, shown: Iterable[Boxes], *more: Any) -> None:
    seen = np.any([[found.any() for found in one.marked] for one in shown], axis=0)
    keys = [
        Line2D([], [], ls="", marker=marker, color=colour, label=name)
        for (name, marker, colour), is_seen in zip(MARKS, seen)
        if is_seen
    ]
    if picture.ghosts and any(picture.ghosts.stale.values()):
        label = "ghost cell that differs from its owner"
        keys.append(Line2D([], [], ls="", marker="s", mfc="none", c=STALE_COLOUR, label=label))
    if keys := [*keys, *more]:
        figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
