"""Say what a kind of finding means, and what to do about it."""

from __future__ import annotations

import argparse
import sys

from .. import analysis  # noqa: F401 (a check may declare its kind in its own file)
from ..errors import UsageError
from ..model.kinds import REGISTRY, Kind
from ..output import show
from ..phrases import hint
from ..render.explanations import explanation_lines, kind_lines, kinds_about
from ..report.suppression_file import kind_named
from ._options import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        metavar="KIND",
        help="This is the word in brackets in a finding. Leave it out to list all kinds.",
    )


def main(arguments: argparse.Namespace) -> int:
    if arguments.kind is None:
        show(kind_lines(), sys.stdout)
        return 0
    kind = Kind(kind_named("-".join(arguments.kind.split())))
    if kind not in REGISTRY:
        related = ", ".join(kinds_about(kind))
        unknown = hint(kind, REGISTRY, "`mpidbg explain` lists the kinds")
        advice = f"it comes up under {related}" if related else unknown
        raise UsageError(f"{arguments.kind!r} is no kind of finding; {advice}")
    show(explanation_lines(kind), sys.stdout)
    return 0
