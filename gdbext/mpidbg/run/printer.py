"""Prints each finding and note once, though a job is looked at many times and findings grow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ..model import Finding, Job, Location
from ..output import warn
from ..phrases import short_site
from ..render.findings import finding_lines, findings_lines, note_lines

Places = tuple[object, ...]


def places_of(finding: Finding) -> Places:
    return tuple(location.site.place for location in finding.locations)


def _line(where: Location) -> object:
    return where.role, where.site.place


@dataclass(eq=False)
class _Told:
    finding: Finding
    places: Places  # all that it has had
    printed: set[object]
    is_early: bool


def _may_change(finding: Finding) -> bool:
    """A plain stall is of one moment, so one at other lines is another."""
    return finding.kind != "stall" or bool(finding.variant)


# Ever weaker signs that a finding is one that was told.
_LIKENESSES: Sequence[Callable[[Places, Places], bool]] = (
    lambda old, new: old[:1] == new[:1] and not {*old}.isdisjoint(new[1:] or new),
    lambda old, new: not {*old}.isdisjoint(new),
)


class FindingPrinter:
    """Of one world's findings."""

    def __init__(self) -> None:
        self._told: list[_Told] = []

    def _pair(self, findings: Sequence[Finding]) -> dict[int, _Told]:
        """By position. Each that was told stands for one finding at most."""
        exact = {(t.finding.kind, t.finding.variant, places_of(t.finding)): t for t in self._told}
        pairs = {}
        for position, found in enumerate(findings):
            if told := exact.pop((found.kind, found.variant, places_of(found)), None):
                pairs[position] = told
        spare = [told for told in exact.values() if _may_change(told.finding)]
        for is_alike in _LIKENESSES:
            for position, found in enumerate(findings if spare else ()):
                kin = (t for t in spare if t.finding.kind == found.kind and _may_change(found))
                told = next((t for t in kin if is_alike(t.places, places_of(found))), None)
                if told and position not in pairs:
                    pairs[position] = told
                    spare.remove(told)
        return pairs

    def tell(self, findings: Sequence[Finding], is_early: bool = False) -> list[Finding]:
        """Returns those that were new. The lines that an early one gains later are told too."""
        pairs, fresh, additions = self._pair(findings), [], list[str]()
        for position, found in enumerate(findings):
            told, copy = pairs.get(position), replace(found, locations=[*found.locations])
            if told and (found.severity == told.finding.severity or found.severity != "error"):
                additions += self._additions(told, found) if told.is_early else ()
                told.finding = replace(copy, severity=told.finding.severity)
                told.places += tuple(p for p in places_of(found) if p not in told.places)
                continue
            if told:
                self._told.remove(told)
            self._told.append(
                _Told(copy, places_of(found), {*map(_line, found.locations)}, is_early)
            )
            fresh.append(found)
        warn([*additions, *findings_lines(fresh)])
        return fresh

    def _additions(self, told: _Told, found: Finding) -> list[str]:
        gained = [where for where in found.locations if _line(where) not in told.printed]
        told.printed.update(map(_line, gained))
        if not gained:
            return []
        _, *lines = finding_lines(replace(found, locations=gained, advice=""))
        first = short_site(told.finding.locations[0].site)
        return [f"mpidbg: more on the {told.finding.severity} at {first}:", *lines]

    def forget(self, kind: str) -> None:
        self._told = [told for told in self._told if told.finding.kind != kind]

    def restore(self, job: Job) -> None:
        """An error stays in the report, even if the records that proved it are gone by now."""
        present = {*self._pair(job.findings).values()}
        early = (told.finding for told in self._told if told.is_early and told not in present)
        job.findings[:0] = [found for found in early if found.severity == "error"]


def blind_spots_of(job: Job) -> dict[str, str]:
    """The reasons, each by what stays the same in it while its counts grow."""
    reasons = (entry.reason for entry in job.coverage if entry.state in ("partial", "blind"))
    return {re.sub(r"\d[\d,]*", "", reason): reason for reason in reasons}


class Notes:
    """Of a whole command."""

    def __init__(self) -> None:
        self._lines: set[str] = set()
        self.blind_spots: set[str] = set()

    def tell(self, notes: Iterable[str]) -> None:
        fresh = [note for note in notes if note not in self._lines]
        self._lines.update(fresh)
        warn(note_lines(fresh))

    def tell_blind_spots(self, job: Job) -> None:
        for cause, reason in blind_spots_of(job).items():
            lines = [note for note in job.notes if note.endswith(reason)]
            if cause in self.blind_spots:
                self._lines.update(lines)
            self.blind_spots.add(cause)
            self.tell(lines)
