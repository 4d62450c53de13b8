"""Which variables differ between the ranks? MPIDBG_EXPRESSIONS lists them, with semicolons."""

from __future__ import annotations

import os

from mpidbg import Job, MpidbgError, Rank
from mpidbg.rankset import fold, name_ranks

job: Job


def value_on(rank: Rank, expression: str) -> str:
    try:
        return repr(rank.eval(expression))[:200]
    except MpidbgError as error:
        return f"({error})"


named = [part.strip() for part in os.environ.get("MPIDBG_EXPRESSIONS", "").split(";")]
crashed = [name for rank in job.ranks if rank.crash for name in rank.crash.locals]
expressions = dict.fromkeys([*filter(None, named)] or crashed)
for expression in expressions:
    print(expression)
    values = fold((rank.rank, value_on(rank, expression)) for rank in job.ranks)
    for value, ranks in sorted(values.items(), key=lambda pair: len(pair[1])):
        print(f"  {name_ranks(ranks)}: {value}")
if not expressions:
    print("Name some variables, like MPIDBG_EXPRESSIONS='step; dt'.")
