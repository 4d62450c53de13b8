"""Name the first difference between the traces of two runs.

`mpidbg run --trace FOLDER` makes a trace. The exit status is 66 if the runs differ.
"""

from __future__ import annotations

import argparse
import os
import sys

from .. import exit_status
from ..model import Job
from ..output import Reports, show, write_private
from ..phrases import counted
from ..render.findings import verdict_lines
from ..snapshot.control_block import SitePattern
from ..trace.diff import diff
from ..trace.folder import Trace
from ..trace.page import diff_page
from ._options import Parser, add_json


def _tolerance(text: str) -> float:
    try:
        tolerance = float(text.lower().replace("d", "e"))  # as Fortran has it
    except ValueError:
        tolerance = -1
    if not 0 <= tolerance < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to below 1, like 1e-9")
    return tolerance


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] A B"
    parser.add_argument(
        "a", metavar="A", help="This is the trace of one run, such as the good one."
    )
    parser.add_argument("b", metavar="B", help="This is the trace of the other.")
    parser.add_argument(
        "--tolerance",
        type=_tolerance,
        metavar="REL",
        help="Let floating-point numbers differ by this share of their size. The default is 0 for"
        " runs with the same number of ranks, and else 1e-9 for doubles and 1e-4 for floats.",
    )
    parser.add_argument(
        "--ignore",
        type=SitePattern.parse,
        action="append",
        default=[],
        metavar="FILE:LINE",
        help="Do not compare the data of the calls at this line, or in a function that it calls."
        " May be repeated.",
    )
    add_json(parser)
    parser.add_argument(
        "--html", metavar="FILE", help="Also write a web page that plots the difference over time."
    )


def _described(letter: str, trace: Trace) -> str:
    return f"{letter} is {trace.name} ({counted(trace.size_of(min(trace.jobs)), 'rank')})"


def main(arguments: argparse.Namespace) -> int:
    Reports(arguments.json, arguments.html).check()
    a, b = (Trace(os.path.expanduser(name)) for name in (arguments.a, arguments.b))
    a.require_ranks()
    b.require_ranks()
    verdict = diff(a, b, arguments.tolerance, arguments.ignore, plots=bool(arguments.html))
    heading = f"{_described('A', a)}, and {_described('B', b)}."
    job = Job([], verdict.findings, verdict.notes)
    Reports(json=arguments.json).write([job])
    if arguments.html:
        write_private(arguments.html, diff_page(heading, verdict))
    if not verdict.findings:
        heading += f" No difference in {verdict.compared}."
    show([heading, *verdict_lines(job)], sys.stdout)
    return exit_status.of_jobs([job])
