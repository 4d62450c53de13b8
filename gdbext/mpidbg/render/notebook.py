"""A job as tables, for Jupyter."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from ..model import Job
from ..phrases import describe_site
from ..rankset import fold, format_ranks
from .listings import activity
from .terminal import printable, shorten

_MOST_ROWS = 64
_LONGEST_CELL = 400


def _text(text: str) -> str:
    """Jupyter would typeset what stands between two dollar signs of one element."""
    return escape(shorten(printable(text), _LONGEST_CELL)).replace("$", "<span>$</span>")


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        parts = (f'<{tag} style="text-align: left">{_text(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row("td", cells) for cells in rows[:_MOST_ROWS])
    more = f"<p>and {len(rows) - _MOST_ROWS:,} more</p>" if len(rows) > _MOST_ROWS else ""
    return f"<table><thead>{row('th', head)}</thead><tbody>{body}</tbody></table>{more}"


def job_html(job: Job) -> str:
    is_large = len(job.ranks) > _MOST_ROWS  # then ranks that do the same share a row
    groups = fold(
        (r.rank, (not is_large and r.rank, r.host, str(len(r.requests)), activity(r)))
        for r in job.ranks
    )
    ranks = [(format_ranks(some), *cells[1:]) for cells, some in groups.items()]
    findings = [
        (
            found.severity,
            found.kind,
            format_ranks(found.ranks),
            found.message,
            describe_site(found.locations[0].site) if found.locations else "",
        )
        for found in job.findings
    ]
    parts = [f"<p>{_text(repr(job))}</p>", _table(("rank", "host", "requests", "doing"), ranks)]
    if findings:
        parts.append(_table(("severity", "kind", "ranks", "message", "where"), findings))
    return "".join([*parts, *(f"<p>note: {_text(note)}</p>" for note in job.notes[:_MOST_ROWS])])
