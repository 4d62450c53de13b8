"""From records to findings. Nothing here reads a file or a process."""

from __future__ import annotations

from ..model import Job
from .buffers import buffer_findings
from .limits import absence_notes, coverage_notes, gap_notes

_SEVERITIES = "error", "warning", "note"


def analyse(job: Job) -> None:
    """Fills in the job's findings, the root cause first, and adds to its notes."""
    job.findings = sorted(buffer_findings(job.ranks), key=lambda f: _SEVERITIES.index(f.severity))
    job.notes += gap_notes(job.ranks) + absence_notes(job.ranks) + coverage_notes(job.ranks)
