"""Folds memcheck's reports, as they are read, into one group for each bug."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ...model import Frame, Site
from ..model import INVALID_ACCESS, UNINITIALISED, Process, Report
from .noise import Fault, Noise, is_in_mpi, judge

MOST_SYMPTOMS = 50_000

_SEVERITIES = ("error", "warning", "note")
_PAGE = 4096
_COMPARED_FRAMES = 12


class Count:
    """valgrind lists an error once. With -s and in XML, it says later how often it happened."""

    def __init__(self) -> None:
        self._listed: Counter[Process] = Counter()
        self._recounted: Counter[Process] = Counter()

    def add(self, report: Report) -> None:
        if report.recount:
            self._recounted[report.process] += report.recount
        else:
            self._listed[report.process] += 1

    @property
    def processes(self) -> set[Process]:
        return {*self._listed, *self._recounted}

    @property
    def reports(self) -> int:
        return sum(self._listed[process] or 1 for process in self.processes)

    @property
    def times(self) -> int:
        return sum((self._listed | self._recounted).values())


@dataclass(eq=False)
class Symptom:
    """Reports that are alike in all that is shown of them."""

    example: Report
    fault: Fault
    count: Count = field(default_factory=Count)
    lost_bytes: int = 0
    signals: set[str] = field(default_factory=set)  # that it led to

    @property
    def order(self) -> tuple[object, ...]:
        """The gravest first, then one that shows the user's code, then the earliest."""
        report = self.example
        severity = _SEVERITIES.index(self.fault.severity)
        is_vague = report.cut or not has_own_frame(report.site)
        return severity, is_vague, report.position, report.process.order


def _place(frame: Frame) -> Hashable:
    """The same in text and XML, and wherever a rank happened to load the module."""
    if frame.file and frame.line:
        return os.path.basename(frame.file), frame.line
    return os.path.basename(frame.module or ""), frame.function, frame.offset % _PAGE


def places(site: Site, most: int = 1) -> tuple[Hashable, ...]:
    """Of the frame that is shown, and of its nearest callers."""
    return tuple(map(_place, [site.where, *site.callers][:most])) if site.where else ()


def has_own_frame(site: Site) -> bool:
    return site.where is not None and site.where.owner == "user"


def _family(report: Report) -> str:
    if report.kind in INVALID_ACCESS:
        return "access"
    if report.kind in UNINITIALISED:
        return "unset"
    return report.headline if report.kind == "free" else f"{report.kind} {report.subject}"


def _memory(report: Report) -> tuple[Hashable, ...]:
    """With callers, since the block may come from a helper that allocates everything."""
    sites = (site for site in (report.origin, report.allocated, report.freed) if site.stack)
    return places(next(sites, report.local_to), 3)


def _links(report: Report) -> Iterator[Hashable]:
    """Symptoms that share one of these have one cause.

    One line that is reached from two callers with two blocks is a helper, and those are two bugs.
    """
    family, memory = _family(report), _memory(report)
    if has_own_frame(report.site):
        yield family, "path", places(report.site, 2)
    yield family, "block", places(report.site), memory
    # An origin on the stack names only the function, which may have many variables.
    source = report.origin if report.origin.stack else report.allocated
    if family == "unset" and has_own_frame(source) and not report.origin_kind.startswith("stack"):
        yield family, "origin", memory


def _likenesses(report: Report) -> list[Hashable]:
    """What a vague report may share with a clear one: each start of its stack, and its block."""
    offsets = tuple(frame.offset % _PAGE for frame in report.site.stack[:_COMPARED_FRAMES])
    starts = [(_family(report), offsets[:length]) for length in range(len(offsets) + 1)]
    return [*starts, (_family(report), "block", _memory(report))]


def _vague_links(report: Report) -> Iterator[Hashable]:
    """For a report that was cut off, or whose stack ends before the user's code."""
    *_, whole_stack, block = _likenesses(report)
    if _memory(report) and not has_own_frame(report.site):
        yield block
    if report.cut:
        yield whole_stack


class Folder:
    def __init__(self) -> None:
        self.noise: dict[Noise, Count] = defaultdict(Count)
        self.dropped = 0  # reports past MOST_SYMPTOMS
        self._symptoms: dict[Hashable, Symptom] = {}
        self._latest: dict[Process, tuple[Symptom, Report]] = {}

    def add(self, report: Report) -> None:
        verdict = judge(report)
        if isinstance(verdict, Noise):
            self.noise[verdict].add(report)
        elif cause := self._cause_of(report):
            cause.signals.add(report.subject)
        elif symptom := self._symptom(report, verdict):
            symptom.count.add(report)
            symptom.lost_bytes += report.lost_bytes
            if report.kind in INVALID_ACCESS:
                self._latest[report.process] = symptom, report
        else:
            self.dropped += 1

    def _cause_of(self, report: Report) -> Symptom | None:
        """The invalid access that a fatal signal came of. A handler may have raised it anew."""
        if report.subject not in ("SIGSEGV", "SIGBUS") or report.process not in self._latest:
            return None
        symptom, access = self._latest[report.process]
        is_near = access.position == report.position - 1 or not has_own_frame(report.site)
        is_fatal = access.memory.region == "wild" and is_near
        return symptom if is_fatal or places(access.site) == places(report.site) else None

    def _symptom(self, report: Report, fault: Fault) -> Symptom | None:
        key = (
            (_family(report), report.kind, report.cut, fault, is_in_mpi(report.site)),
            (places(report.site, 2), _memory(report), report.memory.region),
        )
        symptom = self._symptoms.get(key)
        if symptom is None:
            if len(self._symptoms) < MOST_SYMPTOMS:
                symptom = self._symptoms[key] = Symptom(report, fault)
        elif not report.recount:
            symptom.example = min(
                symptom.example, report, key=lambda r: (r.process.order, r.position)
            )
        return symptom

    def groups(self) -> list[list[Symptom]]:
        """Each with its clearest symptom first."""
        ordered = sorted(self._symptoms.values(), key=lambda symptom: symptom.order)
        leaders = {symptom: symptom for symptom in ordered}

        def leader(symptom: Symptom) -> Symptom:
            while leaders[symptom] is not symptom:
                leaders[symptom] = leaders[leaders[symptom]]
                symptom = leaders[symptom]
            return symptom

        by_link: dict[Hashable, Symptom] = {}
        by_likeness: dict[Hashable, Symptom] = {}
        for symptom in ordered:
            report = symptom.example
            related = [by_link.setdefault(link, symptom) for link in _links(report)]
            related += [by_likeness[key] for key in _vague_links(report) if key in by_likeness][:1]
            for other in related:
                leaders[leader(symptom)] = leader(other)
            for likeness in _likenesses(report):
                by_likeness.setdefault(likeness, symptom)
        groups: dict[Symptom, list[Symptom]] = defaultdict(list)
        for symptom in ordered:
            groups[leader(symptom)].append(symptom)
        return list(groups.values())
