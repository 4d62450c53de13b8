"""What heat maps and lines share: the values to draw, their scale, and the marks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..model.array import Array
from ..model.picture import Picture

# Each kind of value that has no place on the scale: its name, test, marker and colour.
MARKS = ("NaN", np.isnan, "X", "red"), ("infinity", np.isinf, "D", "magenta")
_LARGEST = 1e300  # matplotlib cannot subtract larger ones


def real_values(array: Array) -> Any:
    values = np.asarray(array)
    if values.dtype.kind == "c":
        values = np.where(np.isnan(values), np.nan, np.abs(values))
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)


def finite(values: Any) -> Any:
    """With NaN for the rest."""
    values = values.astype(float)
    return np.where(np.isfinite(values), np.clip(values, -_LARGEST, _LARGEST), np.nan)


def scale_of(blocks: Iterable[Any]) -> tuple[float, float]:
    known = np.concatenate([block[np.isfinite(block)] for block in blocks])
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    return (low, high) if low < high else (low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2)


def pooled(function: Any, values: Any, factors: Iterable[int]) -> Any:
    """Reduces each box of so many elements to one, with a ufunc."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            values = function.reduceat(values, np.arange(0, values.shape[axis], factor), axis)
    return values


def extremes(values: Any, factors: Iterable[int]) -> tuple[Any, Any]:
    """The least and the greatest finite value of each box."""
    known, factors = np.where(np.isinf(values), np.nan, values), list(factors)
    return finite(pooled(np.fmin, known, factors)), finite(pooled(np.fmax, known, factors))


def scale_label(picture: Picture) -> str:
    is_complex = any(array.layout.element.kind == "c" for array in picture.arrays.values())
    return "modulus" if is_complex else ""
