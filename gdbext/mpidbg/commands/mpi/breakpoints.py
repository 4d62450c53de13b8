"""Commands for breakpoints on a set of ranks, on all nodes."""

from __future__ import annotations

import itertools
import re
from argparse import Namespace

import gdb

from ...errors import UsageError
from ...rankset import name_ranks
from .. import session, stepping
from ..arguments import Parser
from ..base import Command
from ..console import show

_numbers = itertools.count(1)
_descriptions: dict[int, str] = {}  # of the breakpoints that are set, by number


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
            help="Without a location, it lists the breakpoints.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        if not arguments.breakpoint:
            return show(_descriptions.values() or ["None yet. Set one like: mpi break solve.c:88"])
        location, *rest = re.split(r"\s+if\s+", arguments.breakpoint, maxsplit=1)
        condition = rest[0] if rest else ""
        ranks, number = job.rank_numbers(arguments.ranks), next(_numbers)
        places = list(
            filter(None, job.ask(stepping.add_breakpoint, ranks, number, location, condition))
        )
        where = f"at {max(places)}" if places else f"waits for {location} to be loaded"
        if condition:
            where += f" if {condition}"
        _descriptions[number] = f"MPI breakpoint {number} {where}, on {name_ranks(ranks)}"
        show([_descriptions[number]])


class Delete(Command):
    """Delete breakpoints that `mpi break` has set."""

    name = "delete"

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            "numbers",
            nargs="?",
            type=str.split,
            default=[],
            metavar="NUMBER...",
            help="Without a number, it deletes them all.",
        )

    def run(self, arguments: Namespace) -> None:
        if unknown := set(arguments.numbers) - set(map(str, _descriptions)):
            raise UsageError(f"there is no MPI breakpoint {min(unknown)}")
        job = session.required()
        numbers = [int(word) for word in arguments.numbers] or sorted(_descriptions)
        job.ask(stepping.delete_breakpoints, job.rank_numbers(), numbers)
        for number in numbers:
            _descriptions.pop(number, None)
