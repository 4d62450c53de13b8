"""Compares two traces, job by job, and says where they first differ."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import MpidbgError
from ..model import Finding, kinds, variants
from ..model.calls import traits_of
from ..phrases import counted
from ..snapshot.control_block import SitePattern
from . import wording
from .events import Event
from .excuses import Excuses
from .folder import Trace
from .partings import Comparison, Parting, Ranks
from .places import Places
from .rank_file import RankTrace, Shape
from .results import Curve, course_of, curves_of, is_shared_result

_MOST_ORIGINS = 3


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    compared: str = ""  # what was, for when nothing differs


def _has_ended_early(one: Parting) -> bool:
    """As opposed to its trace, or to both runs."""
    short, long = (one.b, one.a) if one.a.shape else (one.a, one.b)
    return short.trace.ending == "killed" and long.trace.ending == "finalized"


def _earliest(*partings: Mapping[int, Parting]) -> dict[int, Parting]:
    every = (one for some in partings for one in some.values())
    return {one.rank: one for one in sorted(every, key=lambda one: -one.a.position)}


def _is_rooted_result(shape: Shape, size: int) -> bool:
    return is_shared_result(shape, size) and traits_of(shape.call).flow == "to_root"


class _Differ:
    def __init__(
        self,
        a: Trace,
        b: Trace,
        tolerance: float | None,
        ignored: Sequence[SitePattern],
        plots: bool,
    ) -> None:
        self._places = Places(a, b)
        self.excuses = Excuses(self._places, ignored)
        self._tolerance, self._plots = tolerance, plots
        self.verdict = Verdict()
        self.calls = self.results = 0

    def _rerun_note(self, job: int, run: int, event: Event) -> None:
        if job == 1:  # a debugger gets only the first job of a script
            stop = f"{event.trace.rank}:{event.call_number}"
            command = self._places.traces[run].replay_command("--stop-at", stop)
            self.verdict.notes.append(f"to stop {'AB'[run]} at that call: {command}")

    def _groups(self, partings: Iterable[Parting]) -> list[list[Parting]]:
        groups: dict[object, list[Parting]] = {}
        for one in sorted(partings, key=lambda one: (one.a.call_number, one.rank)):
            groups.setdefault(wording.cause_of(self._places, one), []).append(one)
        return [*groups.values()][:_MOST_ORIGINS]

    def _tell(self, comparison: Comparison, partings: Mapping[int, Parting]) -> Parting:
        """Returns the one that it leads with."""
        origins = comparison.origins(partings)
        heirs, groups = (
            sorted(partings.keys() - {one.rank for one in origins}),
            self._groups(origins),
        )
        for group in groups:
            finding = wording.parting_finding(self._places, group)
            more = wording.heirs_sentence(heirs if group is groups[0] else (), group[0].rank, group)
            advice = " ".join([finding.advice, *more]).strip()
            self.verdict.findings.append(replace(finding, advice=advice))
        return groups[0][0]

    def compare_alike(self, job: int, a: Ranks, b: Ranks) -> None:
        comparison = Comparison(a, b, self._places, self.excuses, self._tolerance or 0)
        found = comparison.deeds()
        deeds = {rank: one for rank, one in found.items() if one.difference != "end"}
        ends = {r: one for r, one in found.items() if r not in deeds and _has_ended_early(one)}
        partings = _earliest(deeds, comparison.choices()) or ends
        rank = min(a.keys() & b.keys(), default=None)
        if partings:
            first = self._tell(comparison, partings)
            rank = first.rank
            self._rerun_note(job, 1, first.b)
            if first.difference == "match":
                self._tell_consequence(comparison, deeds)
        else:
            self.calls += comparison.calls()
        if self._plots and rank is not None:
            self.verdict.curves += curves_of((a[rank], b[rank]), self._places, self.excuses)

    def _tell_consequence(self, comparison: Comparison, deeds: Mapping[int, Parting]) -> None:
        """An order that differs is often harmless, and must not hide the rest."""
        findings = self.verdict.findings
        if not deeds:
            advice = f"{findings[0].advice} All that the ranks sent was the same in both runs."
            findings[0] = replace(findings[0], advice=advice.strip())
            return
        later = wording.parting_finding(self._places, self._groups(comparison.origins(deeds))[0])
        if later not in findings:
            findings.append(
                replace(later, severity="note", message=f"apart from that, {later.message}")
            )

    def compare_unlike(self, job: int, a: Ranks, b: Ranks) -> None:
        """Roots are nearly always the first rank or the last."""
        lowest: tuple[RankTrace, RankTrace] = a[min(a)], b[min(b)]
        arguments = self._places, self.excuses, self._tolerance
        course = course_of(lowest, *arguments)
        last = course_of((a[max(a)], b[max(b)]), *arguments, _is_rooted_result)
        self.results += course.compared + last.compared
        self.verdict.curves += course.curves + last.curves
        if jumps := course.jumps or last.jumps:
            self.verdict.findings.append(wording.jump_finding(self._places, jumps))
            run = int(jumps[0].b.trace.size > jumps[0].a.trace.size)
            self._rerun_note(job, run, jumps[0].b if run else jumps[0].a)
        elif course.drift:
            self.verdict.findings.append(wording.drift_finding(self._places, course.drift))
        self.verdict.notes += course.remarks


def diff(
    a: Trace,
    b: Trace,
    tolerance: float | None = None,
    ignored: Sequence[SitePattern] = (),
    plots: bool = False,
) -> Verdict:
    differ = _Differ(a, b, tolerance, ignored, plots)
    verdict, jobs = differ.verdict, sorted(a.jobs.keys() & b.jobs.keys())
    for job in jobs:
        is_alike = a.size_of(job) == b.size_of(job)
        (differ.compare_alike if is_alike else differ.compare_unlike)(job, a.jobs[job], b.jobs[job])
        if verdict.findings and len(a.jobs) > 1:
            verdict.notes.insert(0, f"that is in job {job} of those that the command started")
        if any(finding.severity == "error" for finding in verdict.findings):
            break
    else:
        if len(a.jobs) != len(b.jobs):
            message = f"A has {counted(len(a.jobs), 'job')}, and B has {len(b.jobs)}"
            verdict.findings.append(
                Finding.of(kinds.DIVERGENCE, message, [], variant=variants.ABSENCE)
            )
    verdict.notes[:0] = [*a.problems(), *b.problems(), *differ.excuses.notes()]
    amounts = (differ.calls, "call"), (differ.results, "result")
    verdict.compared = " and ".join(counted(count, noun) for count, noun in amounts if count)
    if not (verdict.compared or verdict.findings):
        raise MpidbgError(
            verdict.notes[0]
            if a.problems() or b.problems()
            else "the runs have nothing to compare: with different numbers of ranks, that takes a"
            " reduction, broadcast or gather of numbers over all ranks, from the same statement"
        )
    return verdict
