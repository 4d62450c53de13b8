"""Tells whether two findings are one: on several ranks, or in two readings of a running job."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from ..model import Finding, kinds, variants

Places = tuple[Hashable, ...]


def merge_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each group speaks for it, with the ranks and counts of all."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.identity, []).append(finding)
    return [
        replace(
            group[0],
            ranks=sorted({rank for finding in group for rank in finding.ranks}),
            count=sum(finding.count for finding in group),
        )
        for group in groups.values()
    ]


def _may_grow(finding: Finding) -> bool:
    """A plain stall is of one moment, so one at other lines is another."""
    return finding.kind != kinds.STALL or finding.variant == variants.CUT_SHORT


def _shares_a_line(old: Places, new: Places) -> bool:
    return not set(old).isdisjoint(new)


def _starts_alike(old: Places, new: Places) -> bool:
    return old[:1] == new[:1] and _shares_a_line(old, new[1:] or new)


def match_earlier(
    findings: Sequence[Finding], earlier: Sequence[tuple[Finding, Places]]
) -> dict[int, int]:
    """Which earlier finding each has grown from, by their positions. None is matched twice.

    A finding gains and loses lines as more ranks run into it, so `earlier` has all the lines that
    each has had. The closest likeness wins.
    """
    unmatched: dict[Hashable, list[int]] = {}  # two detectors may find alike ones
    for index, (old, _) in enumerate(earlier):
        unmatched.setdefault(old.identity, []).append(index)
    matches = {
        position: alike.pop(0)
        for position, finding in enumerate(findings)
        if (alike := unmatched.get(finding.identity))
    }
    left = (index for indices in unmatched.values() for index in indices)
    spare = {index: earlier[index] for index in left if _may_grow(earlier[index][0])}
    for is_alike in _starts_alike, _shares_a_line:
        for position, finding in enumerate(findings):
            if position in matches or not _may_grow(finding):
                continue
            for index, (old, places) in spare.items():
                if old.kind == finding.kind and is_alike(places, finding.places):
                    matches[position] = index
                    del spare[index]
                    break
    return matches
