"""Which variables differ between the ranks? Name them as arguments or in MPIDBG_EXPRESSIONS."""

from __future__ import annotations

import os
import sys

from mpidbg import Job, MpidbgError, Rank
from mpidbg.analysis.differences import first_difference
from mpidbg.rankset import fold, name_ranks
from mpidbg.render.terminal import shorten

job: Job


def value_on(rank: Rank, expression: str) -> object:
    try:
        return rank.eval(expression)
    except MpidbgError as error:
        return error


def shown(value: object) -> str:
    return f"({value})" if isinstance(value, MpidbgError) else shorten(repr(value), 200)


given = ";".join(sys.argv[1:]) or os.environ.get("MPIDBG_EXPRESSIONS", "")
named = [part.strip() for part in given.split(";")]
crashed = [name for rank in job.ranks if rank.crash for name in rank.crash.locals]
expressions = dict.fromkeys([*filter(None, named)] or crashed)
for expression in expressions:
    print(expression)
    values = {rank.rank: value_on(rank, expression) for rank in job.ranks}
    groups = sorted(fold((rank, repr(value)) for rank, value in values.items()).values(), key=len)
    for ranks in groups:
        print(f"  {name_ranks(ranks)}: {shown(values[ranks[0]])}")
        found = first_difference(values[ranks[0]], values[groups[-1][0]])
        if found and found[0]:
            place, ours, usual = found
            print(f"    {place} is {shown(ours)}, and {shown(usual)} on {name_ranks(groups[-1])}")
if not expressions:
    print("Name some variables, as in `odd_one_out step dt`.")
