"""Folds findings that a reader would call the same into one."""

from __future__ import annotations

from collections.abc import Iterable

from ..model import Finding


def fold_findings(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each group speaks for it."""
    groups: dict[object, Finding] = {}
    for finding in findings:
        places = tuple(location.site.place for location in finding.locations)
        first = groups.setdefault((finding.kind, finding.severity, places), finding)
        if first is not finding:
            first.ranks += finding.ranks
            first.count += finding.count
    for finding in groups.values():
        finding.ranks = sorted(set(finding.ranks))
    return list(groups.values())
