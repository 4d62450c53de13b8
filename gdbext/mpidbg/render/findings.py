"""Findings and notes as text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ..model import Finding, Job
from ..model.findings import distinct
from ..phrases import called_from, counted, describe_site, short_site
from ..rankset import name_ranks
from .terminal import Styled
from .variables import separating_lines

_MOST_FINDINGS = 50
_MOST_MENTIONED = 3
_LONGEST_SOURCE = 90


def _wrapped(statement: str) -> list[str]:
    return textwrap.wrap(statement, _LONGEST_SOURCE, break_on_hyphens=False) or [""]


def finding_lines(finding: Finding) -> Iterator[str]:
    times = f", {finding.count} times" if finding.count > len(finding.ranks) else ""
    ranks = name_ranks(finding.ranks)
    yield Styled(
        (f"{finding.severity}:", finding.severity),
        (f" {finding.message}", "strong"),
        f"  [{finding.kind}]  {ranks}{times}",
    )
    role_width = max((len(location.role) for location in finding.locations), default=0)
    places = [describe_site(location.site) for location in finding.locations]
    indent = " " * (role_width + 4)
    for (role, site, detail), place in zip(finding.locations, places):
        before, gap = f"  {role:{role_width}}  ", " " * (max(map(len, places)) - len(place) + 4)
        head = before + place + gap
        source, *continued = _wrapped((site.where and site.where.text) or "")
        yield Styled(before, (place, "place"), gap + source)
        yield from (" " * (len(head) + 2) + line for line in continued)
        yield from (indent + line for line in called_from(site))
        if detail:
            yield f"{indent}{detail}"
    if finding.advice:
        yield f"  {finding.advice}"
    yield from separating_lines(finding.variables)


def findings_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings[:_MOST_FINDINGS]:
        yield from finding_lines(finding)
    if len(findings) > _MOST_FINDINGS:
        yield f"... and {len(findings) - _MOST_FINDINGS} more findings; --json has them all"


def note_lines(notes: Sequence[str]) -> Iterator[str]:
    return (f"mpidbg: {note}" for note in dict.fromkeys(notes))


def _mention(finding: Finding) -> str:
    places = [short_site(where.site) for where in finding.locations[:1]]
    return " at ".join([finding.kind, *places])


def suppression_notes(suppressed: Iterable[Finding]) -> Iterator[str]:
    """What each file has set aside."""
    by_file: dict[str, list[Finding]] = {}
    for finding in distinct(suppressed):
        by_file.setdefault((finding.suppressed_by or "").rpartition(":")[0], []).append(finding)
    for path, findings in by_file.items():
        named = ", ".join(map(_mention, findings[:_MOST_MENTIONED]))
        more = len(findings) - _MOST_MENTIONED
        rest = f" and {more:,} more" if more > 0 else ""
        yield f"{path} set aside {counted(len(findings), 'finding')}: {named}{rest}"


def verdict_lines(job: Job) -> Iterator[str]:
    yield from findings_lines(job.findings)
    yield from note_lines([*suppression_notes(job.suppressed), *job.notes])
