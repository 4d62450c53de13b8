"""Show the stacks, requests and findings of a running job, a saved report or core files.

A running job is stopped briefly for its stacks, and then runs on.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator, Sequence

from .. import exit_status
from ..cluster.targets import find_cluster, report_among
from ..model import Job
from ..output import Reports, show
from ..render.overview import overview_lines
from ..report.load import load_report
from ..report.suppression_file import apply_suppressions
from ..scripting import run_scripts
from ._options import (
    Parser,
    add_ci_options,
    add_reports,
    add_scripts,
    add_source_path,
    add_target,
    reports_of,
    suppressions_of,
)


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [PID | REPORT | CORES...]"
    add_target(parser, "PID | REPORT | CORES")
    parser.add_argument(
        "--no-stacks",
        dest="stacks",
        action="store_false",
        help="Leave out the stacks, so that the ranks are never stopped.",
    )
    add_reports(parser)
    add_ci_options(parser)
    add_source_path(parser)
    add_scripts(parser, "after the report")


def _lines(jobs: Sequence[Job]) -> Iterator[str]:
    for job in jobs:
        if job is not jobs[0]:
            yield ""
        yield from overview_lines(job)


def _present(jobs: Sequence[Job], reports: Reports, scripts: Sequence[str]) -> int:
    reports.write(jobs)
    show(_lines(jobs), sys.stdout)
    for job in jobs:
        run_scripts(scripts, job)
    return exit_status.of_jobs(jobs, reports.fail_on)


def main(arguments: argparse.Namespace) -> int:
    reports, scripts, stacks = reports_of(arguments), arguments.scripts, arguments.stacks
    reports.check()
    suppressions = suppressions_of(arguments)
    if path := report_among(arguments.target):
        jobs = load_report(path)
        apply_suppressions(suppressions, jobs)
        return _present(jobs, reports, scripts)
    cluster, world = find_cluster(arguments.target, arguments.slurm)
    cluster.suppressions = suppressions
    with contextlib.closing(cluster):
        inside = stacks or bool(scripts or reports.json)
        job = cluster.inspect(world, "all" if stacks else "none", bool(scripts), inside)
        return _present([job], reports, scripts)
