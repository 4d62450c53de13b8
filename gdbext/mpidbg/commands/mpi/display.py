"""`mpi display`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence

import gdb

from ...errors import MpidbgError
from ...rankset import format_ranks
from ...snapshot.gdb_interface import Target
from .. import names, session, stop_points
from ..arguments import Parser
from ..base import Command
from ..conditions import refuse_assignment
from ..console import quietly, show
from ..inferiors import inferior_for, keeping_selection, select_target


def troubles(targets: Sequence[Target], expression: str) -> dict[int, str]:
    """Why each rank cannot evaluate it where it stands. Empty for one that can."""
    found = {}
    with keeping_selection():
        for target in filter(inferior_for, targets):
            try:
                select_target(target)
                names.lookup(expression)
                found[target.rank] = ""
            except MpidbgError as error:
                found[target.rank] = str(error)
    return found


class Shown(stop_points.StopPoint):
    noun = "display"

    def __init__(self, ranks: Sequence[int], text: str) -> None:
        super().__init__(ranks)
        self._text, self._expression = text, re.sub(r"^/\w+\s*", "", text)

    def install(self, job: session.Session) -> Mapping[int, str]:
        refuse_assignment(self._expression)
        found = job.ask_by_rank(troubles, self.asked, self._expression)
        return found if all(found.values()) else dict.fromkeys(found, "")

    def reinstall(self, job: session.Session) -> Mapping[int, str]:
        return dict.fromkeys(self.asked, "")

    def after_stop(self, job: session.Session) -> None:
        """As in gdb, it is left out where its variables are out of scope."""
        found = job.ask_by_rank(troubles, sorted(self.ranks), self._expression)
        if ranks := format_ranks(rank for rank, trouble in found.items() if not trouble):
            lines = quietly(f"mpi all -r {ranks} print {self._text}").splitlines()
            show([f"{self.number}: {self._text}", *(f"  {line}" for line in lines)])

    def details(self) -> str:
        return f"of {self._text}"


class Display(Command):
    """Print an expression at every stop, with equal ranks merged."""

    name = "display"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_ranks()
        parser.add_argument(
            "expression",
            nargs="?",
            metavar="EXPRESSION",
            help="Without an expression, it shows all displays now.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        points = [point for point in stop_points.listed() if isinstance(point, Shown)]
        if arguments.expression:
            points = [Shown(job.rank_numbers(arguments.ranks), arguments.expression)]
            stop_points.add(job, points[0])
        elif not points:
            show(["None yet. Set one like: mpi display dt"])
        for point in points:
            point.after_stop(job)
