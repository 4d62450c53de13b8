"""`mpi compare`, which lists the variables that differ between ranks."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

import gdb

from ...analysis.variables import compare
from ...errors import UsageError
from ...model.source_text import bracketed
from ...model.values import Name, Values
from ...phrases import counted
from ...rankset import fold, name_ranks
from ...render.variables import difference_line, left_out_lines, survey_lines
from .. import session
from ..arguments import Parser
from ..base import Command
from ..console import show
from ..values.variables import read_variables

_MOST_VALUES = 64  # of an expression that the user has named


def _expressions(text: str) -> list[str]:
    """Commas part them, and so does a space between two operands."""
    found: list[str] = []
    items, rest = bracketed(f"({text})")
    if rest or not items:
        raise UsageError(f"the brackets in {text} do not match")
    for item in items:
        words = item.split()
        for before, word in zip(["", *words], words):
            is_open = found and sum(map(found[-1].count, "([")) > sum(map(found[-1].count, ")]"))
            is_next = re.search(r"[\w\])]$", before) and re.match(r"\*?[A-Za-z_]", word)
            if not before or (is_next and not is_open):
                found.append(word)
            else:
                found[-1] += f" {word}"
    return found


def _survey(values: Mapping[int, Values]) -> Iterator[str]:
    grouped, individual, numbers, alike = compare(values)
    yield from survey_lines(grouped, individual, numbers)
    differing = len(grouped) + len(individual) + len(numbers)
    if total := differing + sum(len(one.ranks) > 1 for one in alike):
        verb = "differs" if differing == 1 else "differ"
        yield f"{differing:,} of {counted(total, 'value')} {verb} between {name_ranks(values)}."
    else:
        yield "These ranks have no variable in common. Was the program compiled with -g?"


def _named(values: Mapping[int, Values], expressions: Sequence[str]) -> Iterator[str]:
    grouped, individual, numbers, alike = compare(values)
    yield from (difference_line(one, _MOST_VALUES) for one in [*grouped, *individual, *numbers])
    yield from (difference_line(one) for one in alike if one.expression in expressions)
    if parts := sum(one.expression not in expressions for one in alike):
        yield f"The same on all ranks: {counted(parts, 'member')}."
    problems = (
        (rank, reason)
        for rank, own in values.items()
        for reason, names in own.left_out.items()
        if "" in names
    )
    yield from (f"{name_ranks(some)}: {reason}" for reason, some in fold(problems).items())


class Compare(Command):
    """List the variables that differ between ranks.

    It compares the locals of your own frames, your globals, and their members. Those that split
    the ranks into a few groups come first."""

    name = "compare"
    completer = gdb.COMPLETE_EXPRESSION

    def add_arguments(self, parser: Parser) -> None:
        parser.add_ranks()
        parser.add_argument(
            "expressions",
            metavar="EXPRESSION...",
            nargs="?",
            default="",
            help="With EXPRESSIONs, it compares only those, member by member.",
        )

    def run(self, arguments: Namespace) -> None:
        job = session.required()
        ranks, expressions = job.rank_numbers(arguments.ranks), _expressions(arguments.expressions)
        if len(ranks) < 2:
            raise UsageError("this needs at least two ranks; `mpi all info locals` shows one")
        values = job.ask_by_rank(read_variables, ranks, [*map(Name, expressions)], not expressions)
        if len(values) > 1:
            show(_named(values, expressions) if expressions else _survey(values))
            show(left_out_lines(values))
        if missing := set(ranks) - values.keys():
            show([f"Not compared: {name_ranks(missing)}, which gdb is not attached to."])
