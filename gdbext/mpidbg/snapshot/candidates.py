"""Finds in the source the variables that may have sent ranks different ways."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import Finding, Frame, kinds, variants
from ..model.calls import calls_by_name
from ..model.findings import Side
from ..model.source_text import bracketed
from ..model.values import Candidate, Name
from ..read.symbols.branches import Branch, Source, source_of

_MOST_CANDIDATES = 40
_MOST_FRAMES = 8
_DECIDES, _MAY_DECIDE, _IS_PASSED = range(3)
_COUNTS, _TAGS, _PEERS = ("count", "n", "m"), ("tag", "rtag"), ("peer", "to", "from")
_COUNTER = re.compile(r"(\w+)\s*(?:[-+]?=(?!=)|\+\+|--|\bin\b)")
_MPI4PY_NAMES = {"dest": "peer", "source": "peer", "sendtag": "tag", "recvtag": "tag"}
# The parameters that a finding is about, by their names in the table of calls.
_PARAMETERS: dict[str, tuple[str, ...]] = {
    variants.AMOUNTS: _COUNTS,
    variants.ROOTS: ("root",),
    kinds.TRUNCATION: _COUNTS,
    kinds.DEADLOCK: _TAGS,
    kinds.EARLY_EXIT: _TAGS,
}


class Suspects(NamedTuple):
    candidates: list[Candidate]  # the likeliest first
    tests_rank: bool  # the sides part at a branch on the rank's number


class _Use(NamedTuple):
    tier: int
    code: str
    line: int
    is_behind: bool = False  # of a branch that the side has passed, rather than one that it is in


def _has_source(frame: Frame) -> bool:
    is_own = frame.owner == "user" and frame.line
    return bool(is_own and frame.text and not frame.text.startswith("(file changed"))


def _arguments(statement: str, parameters: Sequence[str]) -> Iterator[str]:
    for found in re.finditer(r"(?i)\bmpi_(\w+)\s*\(", statement):
        if known := calls_by_name().get(f"MPI_{found[1].capitalize()}"):
            given = zip(known[0].parameters.split(), bracketed(statement[found.start() :])[0])
            yield from (argument for name, argument in given if name in parameters)
    for name, argument in re.findall(r"[(,]\s*(\w+)=(?!=)([^,()]+)", statement):
        if _MPI4PY_NAMES.get(name, name) in parameters:
            yield argument


def _branch_uses(source: Source, line: int, others: Sequence[int | None]) -> Iterator[_Use]:
    """`others` has the line of each other side in this function, or None if it is not in it."""
    branches = source.branches_near(line)

    def tier(around: Branch) -> int:
        return _MAY_DECIDE if all(at and around.holds(at) for at in others) else _DECIDES

    loops = [branch for branch in branches if branch.is_loop and branch.holds(line)]
    for branch in branches:
        in_loops = [tier(loop) for loop in loops if loop.holds(branch.line)]
        is_passed = branch.last < line and any(not at or at < branch.first for at in others)
        if branch.holds(line):
            yield _Use(tier(branch), branch.condition, branch.line)
        elif source.jumps(branch) and (in_loops or branch.last < line):
            own = _DECIDES if is_passed else min(in_loops, default=_MAY_DECIDE)
            yield _Use(own, branch.condition, branch.line, True)
        elif (in_loops or branch.last < line) and (is_passed or source.communicates(branch)):
            own = _DECIDES if is_passed and source.communicates(branch) else _MAY_DECIDE
            yield _Use(own, branch.condition, branch.line, True)


def _uses(
    frame: Frame, rivals: Sequence[Side], parameters: Sequence[str], callee_decides: bool
) -> Iterator[_Use]:
    line, statement = frame.line or 0, re.split(r"//|/\*|[!#]\s", frame.text or "")[0]
    others = [
        next(
            (f.line for f in side.site if (f.file, f.function) == (frame.file, frame.function)),
            None,
        )
        for side in rivals
    ]
    yield from (_Use(_DECIDES, code, line) for code in _arguments(statement, parameters))
    yield from _branch_uses(source_of(frame.file or ""), line, others)
    if callee_decides:  # by its arguments, which the other sides have only out here
        yield from (_Use(_IS_PASSED, code, line) for code in bracketed(statement)[0])


def _is_number_of_rank(source: Source, expression: str) -> bool:
    return source.holds_rank_or_size(expression) or Name(expression).suggests_rank


def _inputs(source: Source, expression: str, line: int) -> list[tuple[int, str]]:
    return [
        (number, one)
        for number, code in source.assignments(expression, line)
        for one in source.expressions(code)
        if one != expression
    ]


def _peers(frame: Frame) -> set[str]:
    peers = {peer.strip() for peer in _arguments(frame.text or "", _PEERS)}
    return {*peers, *(peer.lower() for peer in peers)}


def _counters(source: Source, line: int) -> set[str]:
    loops = (branch for branch in source.branches_near(line) if branch.is_loop)
    return {word for loop in loops for word in _COUNTER.findall(loop.condition)}


def suspects_of(finding: Finding, sides: Sequence[Side], has_moved: bool) -> Suspects:
    """`has_moved` says that some rank is no longer in its side's call."""
    parameters = _PARAMETERS.get(finding.variant) or _PARAMETERS.get(finding.kind, ())
    around: list[Candidate] = []
    behind: list[Candidate] = []
    noise: set[str] = set()
    tests_rank = False
    for side in sides:
        rivals = [other for other in sides if other is not side]
        callee_decides = False
        for frame in list(filter(_has_source, side.site))[:_MOST_FRAMES]:
            source, file = source_of(frame.file or ""), os.path.basename(frame.file or "")
            function = frame.function or ""
            counters = _counters(source, frame.line or 0)
            # A rank's neighbours are its own. So are loop counters, once the ranks have moved on.
            noise |= _peers(frame) | (counters if has_moved else set())
            uses = list(_uses(frame, rivals, parameters, callee_decides))
            callee_decides = any(use.tier == _DECIDES for use in uses)
            uses += [
                use._replace(code=code, line=line)
                for use in uses
                for line, code in source.predicates(use.code)
            ]
            for tier, code, line, is_behind in uses:
                found = behind if is_behind else around
                for one in source.expressions(code):
                    inputs = _inputs(source, one, line)
                    is_rank = [_is_number_of_rank(source, other) for _, other in inputs]
                    # Such as `is_master = rank == 0`.
                    is_role = all(is_rank) and re.search("(?i)root|master|boss|main", one)
                    if _is_number_of_rank(source, one) or is_role:
                        tests_rank |= tier == _DECIDES
                        continue
                    # A counter differs because the ranks have parted, and not the reverse.
                    own = _IS_PASSED + 1 if one in counters else tier
                    found.append(Candidate(Name(one, function), own, f"{file}:{line}"))
                    found += (
                        Candidate(Name(other, function), _IS_PASSED + 1, f"{file}:{number}", one)
                        for (number, other), skipped in zip(inputs, is_rank)
                        if not skipped and own < _IS_PASSED
                    )
    best: dict[str, Candidate] = {}
    for candidate in sorted(around + behind, key=lambda one: one.tier):
        if candidate.name.expression not in noise:
            best.setdefault(candidate.name.expression, candidate)
    return Suspects([*best.values()][:_MOST_CANDIDATES], tests_rank)
