"""Prints each finding once, though a job is looked at many times and findings grow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..analysis.identity import Places, match_earlier
from ..model import Finding, Job, Location, kinds
from ..model.findings import distinct
from ..model.kinds import Kind
from ..output import warn
from ..phrases import short_site
from ..render.findings import finding_lines, findings_lines
from ..render.variables import separating_lines


def _line(where: Location) -> object:
    return where.role, where.site.place


def _more_on(finding: Finding) -> str:
    return f"mpidbg: more on the {finding.severity} at {short_site(finding.locations[0].site)}:"


@dataclass(eq=False)
class _Told:
    finding: Finding
    places: Places  # all that it has had
    printed: set[object]
    is_early: bool

    def outranks(self, later: Finding) -> bool:
        """The records that proved an error may since have been folded into a weaker claim."""
        return self.is_early and self.finding.severity == "error" and later.severity != "error"


class FindingPrinter:
    """Of one world's findings."""

    def __init__(self) -> None:
        self._told: list[_Told] = []
        self._with_variables: list[Finding] = []
        self._suppressed: list[Finding] = []

    def _pair(self, findings: Sequence[Finding]) -> dict[int, _Told]:
        """What was told of each before, by its position."""
        matches = match_earlier(findings, [(told.finding, told.places) for told in self._told])
        pairs = {position: self._told[index] for position, index in matches.items()}
        return {
            at: told
            for at, told in pairs.items()
            if not told.outranks(findings[at]) or {*findings[at].places} <= {*told.places}
        }

    def tell(self, findings: Sequence[Finding], is_early: bool = False) -> list[Finding]:
        """Returns those that were new. The lines that an early one gains later are told too."""
        pairs, fresh, additions = self._pair(findings), [], list[str]()
        for position, found in enumerate(findings):
            told = pairs.get(position)
            if told and told.outranks(found):
                continue
            if told and (found.severity != "error" or told.finding.severity == "error"):
                if told.is_early:
                    additions += self._additions(told, found)
                told.finding = replace(found, severity=told.finding.severity)
                told.places += tuple(place for place in found.places if place not in told.places)
                continue
            if told:  # it has become an error since
                self._told.remove(told)
            self._told.append(_Told(found, found.places, {*map(_line, found.locations)}, is_early))
            fresh.append(found)
        warn([*additions, *findings_lines(fresh)])
        return fresh

    def _additions(self, told: _Told, found: Finding) -> list[str]:
        gained = [where for where in found.locations if _line(where) not in told.printed]
        told.printed.update(map(_line, gained))
        if not gained:
            return []
        _, *lines = finding_lines(replace(found, locations=gained, advice="", variables=[]))
        return [_more_on(told.finding), *lines]

    def tell_variables(self, findings: Sequence[Finding]) -> None:
        """Those that were read after their findings had been told."""
        for position, told in self._pair(findings).items():
            if findings[position].variables and not told.finding.variables:
                told.finding = replace(told.finding, variables=findings[position].variables)
                is_adjacent = told is self._told[-1] and not told.is_early
                heading = [] if is_adjacent else [_more_on(told.finding)]
                warn([*heading, *separating_lines(told.finding.variables)])

    def keep_variables(self, findings: Sequence[Finding]) -> None:
        self._with_variables += [
            f for f in findings if f.variables and f not in self._with_variables
        ]

    def restore_variables(self, job: Job) -> None:
        """A later reading has the same findings, but its ranks have moved on or are gone."""
        earlier = [(found, found.places) for found in self._with_variables]
        for position, index in match_earlier(job.findings, earlier).items():
            (old, _), new = earlier[index], job.findings[position]
            compared = {rank for one in old.variables for rank in one.ranks}
            # Ranks that have all exited by now did not go different ways.
            if new.kind != kinds.EARLY_EXIT or not compared.issubset(new.ranks):
                job.findings[position] = replace(new, variables=old.variables)

    def forget(self, kind: Kind) -> None:
        self._told = [told for told in self._told if told.finding.kind != kind]

    def keep_suppressed(self, job: Job) -> None:
        """They stay in the report as errors do, so that their entries do not seem unused."""
        self._suppressed = job.suppressed = distinct([*job.suppressed, *self._suppressed])

    def restore(self, job: Job) -> None:
        """An error stays in the report, even if the records that proved it are gone by now."""
        self.keep_suppressed(job)
        pairs = self._pair(job.findings)
        weaker = {at for at, told in pairs.items() if told.outranks(job.findings[at])}
        present = {told for at, told in pairs.items() if at not in weaker}
        job.findings[:] = [found for at, found in enumerate(job.findings) if at not in weaker]
        for position, told in self._pair(job.suppressed).items():
            if set(told.places) < set(job.suppressed[position].places):  # it grew into a known one
                present.add(told)
        early = (told.finding for told in self._told if told.is_early and told not in present)
        job.findings[:0] = [found for found in early if found.severity == "error"]
