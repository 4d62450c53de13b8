"""mpidbg's exit statuses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .model import Job

if TYPE_CHECKING:
    from .run.child import Child

USAGE = 2
FINDINGS = 66
CUT_SHORT = 124  # by --timeout, as timeout(1) has it
FAILED = 125
# As a shell has them, for the user's command.
NOT_EXECUTABLE = 126
NOT_FOUND = 127


def of_jobs(jobs: Iterable[Job]) -> int:
    found = any(finding.severity == "error" for job in jobs for finding in job.findings)
    return FINDINGS if found else 0


def of_run(jobs: Iterable[Job], child: Child) -> int:
    """Negative for a signal."""
    if child.has_timed_out:
        return CUT_SHORT
    return of_jobs(jobs) or child.status or 0
