"""Commands that say what is wrong with the job."""

from __future__ import annotations

from argparse import Namespace

from ...garbage import without_collection
from ...render.findings import verdict_lines
from .. import session
from ..base import Command
from ..console import show


@without_collection()
def _show_findings(if_none: str, with_stacks: bool, stalled_for: float | None = None) -> None:
    job = session.required().examine(with_stacks, stalled_for)
    if not job.findings:
        show([if_none])
    show(verdict_lines(job))


class Report(Command):
    """Show the findings so far."""

    name = "report"
    covers_job = True

    def run(self, arguments: Namespace) -> None:
        _show_findings("No findings.", with_stacks=False)


class Hang(Command):
    """Say who waits for whom, and whether that is a deadlock.

    It names the ranks at the root of the hang, and a message that nearly matches."""

    name = "hang"
    covers_job = True

    def run(self, arguments: Namespace) -> None:
        _show_findings("No rank is waiting.", with_stacks=True, stalled_for=0)
