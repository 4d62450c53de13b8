"""Show each finding of many saved reports once, as after a test suite."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import exit_status
from ..errors import DamagedError, UsageError
from ..model import Job
from ..model.coverage import SELDOM_WHOLE
from ..model.findings import distinct
from ..output import show
from ..phrases import counted
from ..progress import Progress
from ..render.findings import verdict_lines
from ..report.load import load_report
from ..report.suppression_file import apply_suppressions
from ._options import (
    Parser,
    add_ci_options,
    add_source_path,
    reports_of,
    shared_suppressions,
    suppressions_of,
)

_SAVED_NAME = re.compile(r"mpidbg-\d.*")
_START_OF_REPORT = re.compile(rb'\s*{\s*"format":\s*\d+,\s*"version":\s*"[^"]*",\s*"findings"')


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] REPORTS..."
    parser.add_argument(
        "reports",
        nargs="+",
        metavar="REPORTS",
        help="These are JSON reports, or folders that have some at any depth.",
    )
    add_ci_options(parser)
    add_source_path(parser)


def _is_report(path: Path) -> bool:
    """Saved ones go by their name, so that a damaged one is noticed. `--json` takes any name."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        if _START_OF_REPORT.match(file.read(200)):
            return True
    return bool(_SAVED_NAME.fullmatch(path.name))


def _reports_in(names: Sequence[str]) -> Iterator[Path]:
    for path in map(Path, names):
        if not path.exists():
            raise UsageError(f"there is no report or folder {path}")
        if path.is_dir():
            os.scandir(path).close()  # the search would pass over one that it may not read
            yield from filter(_is_report, sorted(path.rglob("*.json")))
        else:
            yield path


def main(arguments: argparse.Namespace) -> int:
    paths = list({path.resolve(): path for path in _reports_in(arguments.reports)}.values())
    reports, suppressions = reports_of(arguments, paths), suppressions_of(arguments)
    reports.check()
    whole, unread = Job([]), []
    progress = Progress(len(paths), "reports read", delay=1)
    for done, path in enumerate(paths):
        progress.show(done)
        try:
            jobs = load_report(str(path))
        except (DamagedError, OSError) as error:
            unread.append(f"left out: {error}")
            continue
        for job in jobs:
            whole.findings += job.findings
            whole.suppressed += job.suppressed
            whole.coverage += job.coverage
    progress.clear()
    unseen = (one for one in whole.coverage if one.state == "blind")
    whole.notes = [f"not checked: {one.reason}" for one in unseen if one.check not in SELDOM_WHOLE]
    whole.notes += unread
    whole.findings = distinct(whole.findings)
    # A test whose findings were all set aside has saved no report, so its entries seem unused.
    apply_suppressions(suppressions, [whole], shared_suppressions())
    reports.write([whole])
    findings = counted(len(whole.findings), "finding") if whole.findings else "no finding"
    total = f"mpidbg: {findings} in {counted(len(paths) - len(unread), 'report')}"
    show([*verdict_lines(whole), total], sys.stdout)
    return exit_status.of_jobs([whole], reports.fail_on) or (exit_status.FAILED if unread else 0)
