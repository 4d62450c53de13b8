"""Findings and notes as text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from ..model import Finding, Job
from ..phrases import called_from, describe_site
from ..rankset import name_ranks
from .variables import separating_lines

_MOST_FINDINGS = 50
_LONGEST_SOURCE = 90


def _wrapped(statement: str) -> list[str]:
    return textwrap.wrap(statement, _LONGEST_SOURCE, break_on_hyphens=False) or [""]


def finding_lines(finding: Finding) -> Iterator[str]:
    times = f", {finding.count} times" if finding.count > len(finding.ranks) else ""
    ranks = name_ranks(finding.ranks)
    yield f"{finding.severity}: {finding.message}  [{finding.kind}]  {ranks}{times}"
    role_width = max((len(location.role) for location in finding.locations), default=0)
    places = [describe_site(location.site) for location in finding.locations]
    indent = " " * (role_width + 4)
    for (role, site, detail), place in zip(finding.locations, places):
        head = f"  {role:{role_width}}  {place:{max(map(len, places))}}    "
        source, *continued = _wrapped((site.where and site.where.text) or "")
        yield head + source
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


def verdict_lines(job: Job) -> Iterator[str]:
    yield from findings_lines(job.findings)
    yield from note_lines(job.notes)
