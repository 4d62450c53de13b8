"""`mpi display`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence

import gdb

from ...errors import MpidbgError
from ...model.answers import Answer
from ...render.answers import answer_lines
from ...snapshot.gdb_interface import Target
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import settings, show
from ..control import stop_points
from ..control.conditions import value_in_scope
from ..lookup import each_rank
from ..lookup.names import READ_ONLY
from ..ranks.inferiors import inferior_for, keeping_selection, select_target
from ..values.python_values import python_lookup

# What may be different at the next stop, and is worth showing.
_PASSING = re.compile("optimi[sz]ed out|Cannot access memory|no such vector element")


def refusals(targets: Sequence[Target], text: str) -> dict[int, str]:
    """Why it means nothing where each rank stands. Empty where it does."""
    found = {}
    with keeping_selection():
        for target in filter(inferior_for, targets):
            try:
                select_target(target)
                expression = re.sub(r"^/\w+\s*", "", text)
                if not python_lookup(expression):
                    value_in_scope(expression)
                found[target.rank] = ""
            except MpidbgError as error:
                found[target.rank] = "" if _PASSING.search(str(error)) else str(error)
    return found


def answers(targets: Sequence[Target], text: str) -> dict[int, Answer]:
    """As in gdb, it is left out where its variables are out of scope."""
    found = refusals(targets, text)
    with settings(READ_ONLY):
        return each_rank.execute([t for t in targets if found.get(t.rank) == ""], f"output {text}")


class Shown(stop_points.StopPoint):
    noun = "display"

    def __init__(self, ranks: Sequence[int], text: str) -> None:
        super().__init__(ranks)
        self._text = text

    def install(self, job: session.Session) -> Mapping[int, str]:
        found = job.ask_by_rank(refusals, self.asked, self._text)
        return found if all(found.values()) else dict.fromkeys(found, "")

    def reinstall(self, job: session.Session) -> Mapping[int, str]:
        return dict.fromkeys(self.asked, "")

    def after_stop(self, job: session.Session) -> None:
        if found := job.ask_by_rank(answers, sorted(self.ranks), self._text):
            show([f"{self.number}: {self._text}", *(f"  {line}" for line in answer_lines(found))])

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
