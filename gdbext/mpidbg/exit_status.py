"""mpidbg's exit statuses."""

from __future__ import annotations

from collections.abc import Iterable

from .model import Job, Severity

USAGE = 2
FINDINGS = 66
CUT_SHORT = 124  # by --timeout, as timeout(1) has it
FAILED = 125
# As a shell has them, for the user's command.
NOT_EXECUTABLE = 126
NOT_FOUND = 127


def of_jobs(jobs: Iterable[Job], fail_on: Severity = "error") -> int:
    found = any(finding.is_at_least(fail_on) for job in jobs for finding in job.findings)
    return FINDINGS if found else 0
