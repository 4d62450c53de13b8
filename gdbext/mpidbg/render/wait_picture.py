"""The wait-for graph as SVG: the cause at the top, and each group below those that it waits for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from ..model import WaitGroup
from ..phrases import short_site
from ..rankset import name_ranks
from .terminal import printable, shorten

_WIDTH, _HEIGHT, _GAP, _ROW_GAP, _PER_ROW = 220, 66, 50, 64, 4


def _rows(groups: Sequence[WaitGroup]) -> list[list[int]]:
    waiting = set(range(len(groups)))
    layer = [i for i in sorted(waiting) if groups[i].is_root or not groups[i].waits_for]
    rows = []
    while waiting:
        layer = layer or sorted(waiting)
        rows += [layer[i : i + _PER_ROW] for i in range(0, len(layer), _PER_ROW)]
        waiting -= set(layer)
        layer = [i for i in sorted(waiting) if not set(layer).isdisjoint(groups[i].waits_for)]
    return rows


def _edge(start: tuple[float, float], end: tuple[float, float]) -> str:
    """Between the middles of two boxes."""
    (x, y), (to_x, to_y) = start, end
    top, bottom = -_HEIGHT / 2, _HEIGHT / 2
    if start == end:
        return f"M{x - 18} {y + top} c-14 -38 50 -38 36 0"
    if y != to_y:
        out, into = (top, bottom) if to_y < y else (bottom, top)
        lean = max(-70, min(70, (x - to_x) / 5))
        middle = (y + to_y) / 2
        return f"M{x} {y + out} C{x} {middle} {to_x + lean} {middle} {to_x + lean} {to_y + into}"
    # Rightwards over the row and leftwards under it, so that a cycle looks like one.
    side, bow, inset = (top, -40, 40) if to_x > x else (bottom, 40, -40)
    level, x, to_x = y + side, x + inset, to_x - inset
    return f"M{x} {level} C{x} {level + bow} {to_x} {level + bow} {to_x} {level}"


def picture_lines(groups: Sequence[WaitGroup]) -> Iterator[str]:
    rows = _rows(groups)
    width = max(map(len, rows)) * (_WIDTH + _GAP)
    height = len(rows) * (_HEIGHT + _ROW_GAP) + 20
    middles = {
        group: (
            width / 2 + (column - (len(row) - 1) / 2) * (_WIDTH + _GAP),
            (number + 0.5) * (_HEIGHT + _ROW_GAP) + 10,
        )
        for number, row in enumerate(rows)
        for column, group in enumerate(row)
    }
    yield f'<svg role="img" aria-label="Who waits for whom" width="{width}" height="{height}">'
    yield (
        '<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"'
        ' orient="auto"><path d="M0 0L8 4L0 8z"/></marker>'
    )
    for number, group in enumerate(groups):
        x, y = middles[number]
        for target in group.waits_for:
            yield f'<path class="edge" d="{_edge((x, y), middles[target])}"/>'
        yield '<g class="root">' if group.is_root else "<g>"
        left, top = x - _WIDTH / 2, y - _HEIGHT / 2
        yield f'<rect x="{left}" y="{top}" width="{_WIDTH}" height="{_HEIGHT}" rx="6"/>'
        where = short_site(group.site) if group.site.stack else ""
        for line, text in enumerate((name_ranks(group.ranks, 10), group.doing, where)):
            label, style = escape(printable(shorten(text, 32))), "who" if line == 0 else ""
            yield f'<text class="{style}" x="{x}" y="{y - 14 + 19 * line}">{label}</text>'
        yield "</g>"
    yield "</svg>"
