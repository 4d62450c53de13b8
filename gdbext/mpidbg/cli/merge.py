"""Show each finding of many saved reports once, as after a test suite."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import exit_status
from ..errors import UsageError
from ..model import Job
from ..model.coverage import SELDOM_WHOLE
from ..model.findings import distinct
from ..output import show
from ..phrases import counted
from ..progress import Progress
from ..render.findings import verdict_lines
from ..report.load import load_report
from ..report.suppression_file import apply_suppressions
from ._options import Parser, add_ci_options, add_source_path, reports_of, suppressions_of


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] REPORTS..."
    parser.add_argument(
        "reports",
        nargs="+",
        metavar="REPORTS",
        help="These are JSON reports, or folders in which `mpidbg run` has saved some.",
    )
    add_ci_options(parser)
    add_source_path(parser)


def _reports_in(names: Sequence[str]) -> Iterator[Path]:
    for path in map(Path, names):
        if not path.exists():
            raise UsageError(f"there is no report or folder {path}")
        yield from sorted(path.glob("mpidbg-*.json")) if path.is_dir() else [path]


def main(arguments: argparse.Namespace) -> int:
    paths = list(dict.fromkeys(_reports_in(arguments.reports)))
    reports, suppressions = reports_of(arguments, paths), suppressions_of(arguments)
    reports.check()
    whole = Job([])
    progress = Progress(len(paths), "reports read", delay=1)
    for done, path in enumerate(paths):
        progress.show(done)
        for job in load_report(str(path)):
            whole.findings += job.findings
            whole.suppressed += job.suppressed
            whole.coverage += job.coverage
    progress.clear()
    unseen = (one for one in whole.coverage if one.state == "blind")
    whole.notes = [f"not checked: {one.reason}" for one in unseen if one.check not in SELDOM_WHOLE]
    whole.findings = distinct(whole.findings)
    apply_suppressions(suppressions, [whole])
    reports.write([whole])
    findings = counted(len(whole.findings), "finding") if whole.findings else "no finding"
    total = f"mpidbg: {findings} in {counted(len(paths), 'report')}"
    show([*verdict_lines(whole), total], sys.stdout)
    return exit_status.of_jobs([whole], reports.fail_on)
