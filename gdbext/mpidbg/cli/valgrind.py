"""Merge valgrind's logs into one finding for each bug, and filter out MPI's own noise."""

from __future__ import annotations

import argparse

from ..valgrind.summary import summarise_logs
from ._options import Parser, add_ci_options, add_json, reports_of, suppressions_of


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] LOGS..."
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOGS",
        help="These are memcheck's logs, as text or XML. `-` is standard input.",
    )
    add_json(parser)
    add_ci_options(parser)


def main(arguments: argparse.Namespace) -> int:
    return summarise_logs(arguments.logs, reports_of(arguments), suppressions_of(arguments))
