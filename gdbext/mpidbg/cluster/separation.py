"""Adds to findings the variables that separate the ranks that went different ways.

That takes a gdb, so it is done once there is a finding, and for a few ranks only.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

from ..analysis.sides import has_moved, sides_of
from ..analysis.variables import separating
from ..model import Finding, Job, kinds
from ..model.findings import Side
from ..model.values import Candidate, Name, Values
from ..snapshot.candidates import suspects_of

_log = logging.getLogger(__name__)

_MOST_FINDINGS = 3
_MOST_SIDES = 4
_MOST_RANKS = 8

# Takes the ranks, the expressions, and whether all other variables are wanted too.
ReadVariables = Callable[[Sequence[int], Sequence[Name], bool], Iterable[dict[int, Values]]]


class _Question(NamedTuple):
    position: int  # of the finding
    sides: list[Side]
    candidates: list[Candidate]
    may_guess: bool


def _question(job: Job, position: int, finding: Finding) -> _Question | None:
    living = {rank.rank for rank in job.ranks if rank.alive}
    named = set(finding.ranks)
    sides = [
        side._replace(ranks=sorted(own, key=lambda rank: rank not in named))
        for side in sides_of(finding, job.ranks)[:_MOST_SIDES]
        if (own := sorted(living.intersection(side.ranks)))
    ]
    has_symbols = any(f.owner == "user" and f.line for s in sides for f in s.site)
    if len(sides) < 2 or not has_symbols:
        return None
    moved = has_moved(sides, job.ranks)
    candidates, tests_rank = suspects_of(finding, sides, moved)
    is_of_calls = (
        len({side.site.place for side in sides}) > 1 and finding.kind != kinds.TYPE_MISMATCH
    )
    is_telling = any(len(side.ranks) > 1 for side in sides) and (job.deadlocked or not moved)
    may_guess = is_of_calls and is_telling and not tests_rank
    return _Question(position, sides, candidates, may_guess) if candidates or may_guess else None


def add_variables(job: Job, read: ReadVariables) -> None:
    """Leaves a finding as it is if its ranks cannot be read."""
    errors = [(at, f) for at, f in enumerate(job.findings) if f.severity != "note"]
    asked = (_question(job, *pair) for pair in errors[:_MOST_FINDINGS] if not pair[1].variables)
    questions = [question for question in asked if question]
    if not questions:
        return
    in_turn = chain(*zip_longest(*(side.ranks for one in questions for side in one.sides)))
    ranks = [rank for rank in dict.fromkeys(in_turn) if rank is not None][:_MOST_RANKS]
    wanted = list(dict.fromkeys(c.name for one in questions for c in one.candidates))
    _log.debug("reading of ranks %s: %s", ranks, ", ".join(name.expression for name in wanted))
    has_left = any(job.findings[one.position].kind == kinds.EARLY_EXIT for one in questions)
    answers = read(ranks, wanted, has_left or any(one.may_guess for one in questions))
    values = {rank: own for answer in answers for rank, own in answer.items()}
    for position, sides, candidates, may_guess in questions:
        found = separating(values, sides, candidates, may_guess)
        job.findings[position] = replace(job.findings[position], variables=found)
