"""Commands for breakpoints on a set of ranks, on all nodes."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence

import gdb

from ...errors import UsageError
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import show
from ..control import breakpoints, python_breakpoints, stop_points, traps


class Breakpoint(stop_points.StopPoint):
    def __init__(self, ranks: Sequence[int], text: str, is_temporary: bool) -> None:
        super().__init__(ranks)
        self.noun = "temporary breakpoint" if is_temporary else "breakpoint"
        location, condition = stop_points.split_condition(text)
        location = breakpoints.in_current_file(location)
        self.wish = breakpoints.Wish(self.number, location, condition, is_temporary)
        self._place, self._is_python = "", python_breakpoints.is_python_location(location)

    def install(self, job: session.Session) -> Mapping[int, str]:
        add = python_breakpoints.add if self._is_python else breakpoints.add
        answers = job.ask_by_rank(add, self.asked, self.wish)
        self._place = max((placed.place for placed in answers.values()), default="")
        return {rank: placed.refusal for rank, placed in answers.items()}

    def remove(self, job: session.Session, ranks: Sequence[int]) -> None:
        job.ask(python_breakpoints.delete if self._is_python else traps.delete, ranks, self.number)

    def details(self) -> str:
        where = (
            f"at {self._place}" if self._place else f"waits for {self.wish.location} to be loaded"
        )
        return f"{where} if {self.wish.condition}" if self.wish.condition else where


class Break(Command):
    """Set a breakpoint on all ranks, or on some."""

    name = "break"
    completer = gdb.COMPLETE_LOCATION

    def add_arguments(self, parser: Parser) -> None:
        parser.options_first = True
        parser.add_ranks()
        parser.add_argument(
            "breakpoint",
            nargs="?",
            metavar="LOCATION [if CONDITION]",
            help="Without a location, it lists the breakpoints, watches and displays.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        if not arguments.breakpoint:
            lines = [str(point) for point in stop_points.listed()]
            return show(lines or ["None yet. Set one like: mpi break solve.c:88"])
        ranks = job.rank_numbers(arguments.ranks)
        stop_points.add(job, Breakpoint(ranks, arguments.breakpoint, self.name == "tbreak"))


class TemporaryBreak(Break):
    """Set a breakpoint that stops each rank only once."""

    name = "tbreak"


def _numbered(points: Sequence[stop_points.StopPoint], word: str) -> list[stop_points.StopPoint]:
    """By a number, or a range that may have gaps."""
    if match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word):
        first, last = int(match[1]), int(match[2] or match[1])
        if found := [point for point in points if first <= point.number <= last]:
            return found
    raise UsageError(f"there is no MPI breakpoint, watch or display {word}; `mpi break` lists them")


class Delete(Command):
    """Delete breakpoints, watches and displays."""

    name = "delete"

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            "numbers",
            nargs="?",
            type=lambda text: text.replace(",", " ").split(),
            default=[],
            metavar="NUMBER...",
            help="A range such as 2-4 works too. Without a number, it deletes them all.",
        )

    def run(self, arguments: Namespace) -> None:
        points = stop_points.listed()
        named = [point for word in arguments.numbers for point in _numbered(points, word)]
        job = session.required()
        for point in dict.fromkeys(named or points):
            stop_points.remove(job, point)
