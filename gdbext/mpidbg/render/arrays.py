"""The lines of `mpi array`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from ..model.array_layout import ArrayLayout, ElementType
from ..model.array_summary import ArraySummary, Extreme, Number, Occurrences
from ..phrases import counted
from ..rankset import fold, name_ranks
from .terminal import columns

Summed = tuple[ArrayLayout, ArraySummary]


def number_text(value: Number, element: ElementType | None = None) -> str:
    """With no more digits than an element of that type has."""
    if isinstance(value, int):
        return str(value)
    is_single = element and element.size <= (8 if element.kind == "c" else 4)
    return f"{value:.{7 if is_single else 12}g}"


def _range_text(indices: range, is_fortran: bool) -> str:
    if len(indices) == 1:
        return str(indices[0])
    last = indices.start + (len(indices) - 1) * indices.step
    beyond = last + (1 if indices.step > 0 else -1)
    end = last if is_fortran else "" if beyond == -1 and indices.step < 0 else beyond
    return f"{indices.start}:{end}" + (f":{indices.step}" if indices.step != 1 else "")


def bounds_text(layout: ArrayLayout) -> str:
    """As a section that `mpi array` would take."""
    return layout.spell([_range_text(a.indices, layout.notation == "fortran") for a in layout.axes])


def shape_text(layout: ArrayLayout) -> str:
    """With its bounds, unless those follow from the shape."""
    text = f"{' x '.join(map(str, layout.shape))} {layout.element.name}"
    first = int(layout.notation == "fortran")
    if all(axis.indices == range(first, first + len(axis.indices)) for axis in layout.axes):
        return text
    return f"{text} {bounds_text(layout)}"


def _place(layout: ArrayLayout, position: int) -> str:
    return layout.spell_offsets(layout.offsets_of(position))


def _extreme(word: str, layout: ArrayLayout, extreme: Extreme) -> str:
    value = number_text(extreme.value, layout.element)
    return f"{word} {value} at {_place(layout, extreme.position)}"


def _infinities(times: int) -> str:
    return "1 infinity" if times == 1 else f"{times:,} infinities"


def _not_finite(layout: ArrayLayout, summary: ArraySummary) -> str:
    def described(seen: Occurrences, words: str) -> str:
        return f"{words}{', first' if seen.times > 1 else ''} at {_place(layout, seen.first)}"

    nans, infinities = summary.nans, summary.infinities
    found = (nans, counted(nans.times, "NaN")), (infinities, _infinities(infinities.times))
    return "; ".join(described(seen, words) for seen, words in found if seen.times)


def _cells(layout: ArrayLayout, summary: ArraySummary) -> tuple[str, ...]:
    least, greatest = summary.least, summary.greatest
    if not least or not greatest:
        numbers = "nothing finite" if layout.size else "empty", "", ""
    elif layout.element.kind == "b":
        first = f"first at {_place(layout, greatest.position)}" if summary.total else ""
        numbers = f"{summary.total:,} true", first, ""
    else:
        numbers = (
            _extreme("min", layout, least),
            _extreme("max", layout, greatest),
            f"sum {number_text(summary.total)}",
        )
    return shape_text(layout), *numbers, _not_finite(layout, summary)


def _size(extreme: Extreme) -> float:
    value = extreme.value
    return math.hypot(value.real, value.imag) if isinstance(value, complex) else value


def _overall(summed: Mapping[int, Summed]) -> str:
    summaries = {rank: summary for rank, (_, summary) in summed.items()}
    element = next(iter(summed.values()))[0].element
    total = sum(summary.total for summary in summaries.values())
    if element.kind == "b":
        return f"in all: {total:,} true"
    parts = []
    lows = {rank: summary.least for rank, summary in summaries.items() if summary.least}
    highs = {rank: summary.greatest for rank, summary in summaries.items() if summary.greatest}
    for word, best, extremes in (("min", min, lows), ("max", max, highs)) if lows else ():
        value = best(extremes.values(), key=_size).value
        ranks = name_ranks(rank for rank, one in extremes.items() if one.value == value)
        parts.append(f"{word} {number_text(value, element)} on {ranks}")
    parts.append(f"sum {number_text(total)}")
    nans = sum(summary.nans.times for summary in summaries.values())
    infinities = sum(summary.infinities.times for summary in summaries.values())
    found = (nans, counted(nans, "NaN")), (infinities, _infinities(infinities))
    if nans or infinities:
        parts[-1] += f", leaving out {' and '.join(words for times, words in found if times)}"
    elif element.kind in "fc":
        parts.append("all finite")
    return f"in all: {'; '.join(parts)}"


def summary_lines(results: Mapping[int, Summed | str]) -> Iterator[str]:
    """A text in place of a summary says why there is none."""
    ordered = sorted(results.items())
    groups = fold((rank, one if isinstance(one, str) else _cells(*one)) for rank, one in ordered)
    labels = {key: f"{name_ranks(ranks)}:" for key, ranks in groups.items()}
    table = iter(columns([(labels[key], *key) for key in groups if not isinstance(key, str)]))
    for key in groups:
        yield f"{labels[key]} {key}" if isinstance(key, str) else next(table)
    summed = {rank: one for rank, one in ordered if not isinstance(one, str)}
    if len(summed) > 1:
        yield _overall(summed)
