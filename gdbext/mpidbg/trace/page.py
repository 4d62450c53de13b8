"""The web page of `mpidbg diff`: its findings, and a plot of the difference over time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ..phrases import called_from, describe_site
from ..render.html_report import as_html, finding_html, page_of
from .diff import Verdict
from .results import Curve

_MOST_PLOTS = 8
_WIDTH, _HEIGHT, _LEFT, _TOP = 640, 170, 60, 12
_DECADES = 17  # below 1. Equal data lies on the axis, under them all.


def _height(error: float) -> float:
    decades = min(-math.log10(error), _DECADES - 1) if error > 0 else _DECADES
    return _TOP + _HEIGHT * max(decades, 0) / _DECADES


def _plot(curve: Curve) -> Iterator[str]:
    title = as_html(
        ", ".join([f"{curve.call} at {describe_site(curve.site)}", *called_from(curve.site)])
    )
    yield f'<h3>{title}</h3><div class="graph"><svg class="plot" role="img" aria-label="{title}"'
    yield f'width="{_LEFT + _WIDTH + 50}" height="{_TOP + _HEIGHT + 40}">'
    for error, label in (0, "same"), *((10.0**-k, f"1e-{k}") for k in (4, 8, 12)), (1, "1"):
        y = _height(error)
        yield f'<path class="grid" d="M{_LEFT},{y:.0f}h{_WIDTH}"/>'
        yield f'<text x="{_LEFT // 2}" y="{y + 4:.0f}">{label}</text>'
    last = len(curve.errors) - 1
    points = [(_LEFT + _WIDTH * i / max(last, 1), _height(e)) for i, e in enumerate(curve.errors)]
    for i in {last * quarter // 4 for quarter in range(5)}:
        place = f'x="{points[i][0]:.0f}" y="{_TOP + _HEIGHT + 18}"'
        yield f"<text {place}>{i * curve.stride + 1:,}</text>"
    yield f'<text x="{_LEFT + _WIDTH // 2}" y="{_TOP + _HEIGHT + 36}">iteration</text>'
    yield f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>'
    for i, ((x, y), error) in enumerate(zip(points, curve.errors)):
        label = f"iteration {i * curve.stride + 1:,}: {error:.2g}"
        yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5"><title>{label}</title></circle>'
    yield "</svg></div>"


def _body(heading: str, verdict: Verdict) -> Iterator[str]:
    yield f'<p class="quiet">{as_html(heading)}</p><h2>Findings</h2>'
    if not verdict.findings:
        yield f"<p>No difference in {verdict.compared}.</p>"
    for finding in verdict.findings:
        yield from finding_html(finding)
    named = {where.site.stack for finding in verdict.findings for where in finding.locations}
    curves: Sequence[Curve] = sorted(
        verdict.curves, key=lambda c: (c.site.stack not in named, not any(c.errors), -len(c.errors))
    )
    if curves:
        yield '<h2>The difference over time</h2><p class="quiet">Each point is the largest'
        yield "difference of the data at one line, relative to its size.</p>"
    for curve in curves[:_MOST_PLOTS]:
        yield from _plot(curve)


def diff_page(heading: str, verdict: Verdict) -> Iterator[str]:
    return page_of(_body(heading, verdict), verdict.notes)
