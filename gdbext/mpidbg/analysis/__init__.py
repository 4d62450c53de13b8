"""From the records of a job to its findings.

This is a pure function of the job: nothing here reads a file, starts a process or changes a record.
A check is a function with `@detector` in any module of a subject's folder. Its findings pass
through these steps: merge_duplicates, relate, suppress, fold and word.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from ..garbage import without_collection
from ..model import BlindSpot, Coverage, Finding, Job, Severity, WaitGroup
from .causes import Batch, fold, relate, suppress
from .coverage.limits import fence_notes, watch_notes
from .coverage.summary import all_blind_spots, blind_spot_notes, coverage_of
from .detectors import detectors
from .facts import Facts
from .hangs.deadlocks import name_held_up_ranks
from .identity import merge_duplicates
from .memory.findings import explain_memory
from .ompi.queues import queue_notes
from .pickling import explain_pickling


def _register_detectors() -> None:
    """By importing their modules, so that a new check has no list to join."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        if module.name.rpartition(".")[0] != __name__:
            importlib.import_module(module.name)


_register_detectors()


class Analysis(NamedTuple):
    findings: list[Finding]  # the root cause first
    notes: list[str]
    coverage: list[Coverage]
    deadlocked: bool
    picture: Callable[[], list[WaitGroup]]  # of who waits for whom, which few callers need


def _detect(facts: Facts) -> tuple[list[Batch], list[BlindSpot]]:
    batches: list[Batch] = []
    spots: list[BlindSpot] = []
    for detector in detectors():
        results = list(detector.detect(facts))
        found = merge_duplicates(one for one in results if isinstance(one, Finding))
        batches.append(Batch(found, detector.explained_by))
        spots += (one for one in results if isinstance(one, BlindSpot))
    return batches, spots


def _word(findings: Sequence[Finding], facts: Facts) -> list[Finding]:
    """Adds what no single detector could say, and puts the gravest first."""
    explained = [explain_memory(finding, facts) for finding in findings]
    if known := facts.job.suppressions:  # a hang is told with a finding that will be shown
        explained.sort(key=known.cover)
    worded = map(explain_pickling, name_held_up_ranks(explained, facts))
    return sorted(worded, key=lambda finding: get_args(Severity).index(finding.severity))


@without_collection()
def analyse(job: Job) -> Analysis:
    facts = Facts(job)
    batches, own_spots = _detect(facts)
    findings = _word(fold(suppress(relate(batches, job.suppressions))), facts)
    spots = all_blind_spots(facts, own_spots)
    notes = [
        *blind_spot_notes(job.ranks, spots),
        *watch_notes(job.ranks),
        *fence_notes(job.ranks),
        *queue_notes(job.ranks, findings),
    ]
    coverage = coverage_of(job.ranks, spots)
    return Analysis(findings, notes, coverage, facts.deadlocked, facts.hang.picture)
