"""Merge valgrind's logs into one finding for each bug, and filter out MPI's own noise."""

from __future__ import annotations

import argparse

from ..output import Reports
from ..valgrind.summary import summarise_logs
from ._options import Parser, add_json


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] LOGS..."
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOGS",
        help="These are memcheck's logs, as text or XML. `-` is standard input.",
    )
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    return summarise_logs(arguments.logs, Reports(arguments.json))
