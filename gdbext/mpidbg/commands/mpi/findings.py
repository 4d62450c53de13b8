"""Commands that say what is wrong with the job."""

from __future__ import annotations

from argparse import Namespace

from ...model import Job
from ...render.findings import verdict_lines
from .. import session
from ..base import Command
from ..console import show


def _show_findings(job: Job, if_none: str) -> None:
    if not job.findings:
        show([if_none])
    show(verdict_lines(job))


class Report(Command):
    """Show the findings so far."""

    name = "report"
    covers_job = True

    def run(self, arguments: Namespace) -> None:
        _show_findings(session.required().examine(with_stacks=False), "No findings.")


class Hang(Command):
    """Say who waits for whom, and whether that is a deadlock.

    It names the ranks at the root of the hang, and a message that nearly matches."""

    name = "hang"
    covers_job = True

    def run(self, arguments: Namespace) -> None:
        _show_findings(session.required().examine(stalled_for=0), "No rank is waiting.")
