"""Two reductions that ranks meet in opposite orders, which MPI matches crosswise without a word.

Each line has the sum of the hashes of the ordinals at which it was called. If two lines' sums
differ between two sets of ranks by opposite amounts, then one line ran just where the other should
have, however many calls came before.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...model import CallCounter, Finding, Location, Site, kinds, roles
from ...model.source_text import bracketed
from ...rankset import fold, name_ranks
from ..counts.sketch import PRIME, Amount
from ..detectors import Stage, detector
from ..facts import Facts
from .compare import Group
from .steps import Step, step_of

SWAPPED_REDUCTIONS = kinds.declare(
    "swapped-reductions",
    "collectives",
    "Ranks meet two reductions of the same shape in opposite orders, so that each is combined with"
    " the other.",
    severity="note",
)

_DEEPEST_WRAPPER = 4
_COMMENT = re.compile(r"//.*|/\*.*|\s[!#](?![=\w(]).*")
_CONDITION = re.compile(r"(?i)[\s}]*(else\s*)?(if\s*\()?")
_TARGET = re.compile(r"[^(=]*(\([^()]*\))?[^(=]*=(?!=)")
_NO_QUANTITY = re.compile(
    r"(?i)zero|dummy|null|nothing|unused|ignore|none|blank|neutral|junk|discard|\(-?[\d.]+\)"
)
_CALL = re.compile(r"(?i)mpi_\w+\(.*")
_STATUS = re.compile(r"(?i)(?<![a-z])(ok|rc|i?err(or)?|i?stat(us)?|flag|fail\w*|success)(?![a-z])")
_AGREEMENT = re.compile(r"MPI_(MIN|MAX|[LB](AND|OR))")
# An argument that chooses a task, or says whether one has failed.
_CHOICE = re.compile(
    r"""[-\d.'"].*|[A-Z\d_]+|(?i:true|false|left|right|up|down|prev|next|rc|i?(err|stat)\w*)"""
)


class _Line(NamedTuple):
    """Ranks may make one call from two copies of its statement."""

    statements: tuple[str, ...]  # from the call outward
    step: Step


@lru_cache(maxsize=1 << 14)
def _bare(statement: str) -> str:
    """Without its comment, its spaces, and an `if` before it."""
    text = _COMMENT.sub("", statement)
    if start := _CONDITION.match(text):
        text = bracketed(text)[1] if start[2] else text[start.end() :]
    return "".join(text.split()).strip("{};")


def _line_of(counter: CallCounter, depth: int) -> _Line:
    own = [frame.text for frame in counter.site.stack if frame.text][:depth]
    return _Line(tuple(map(_bare, own)), step_of(counter))


def _sums(counters: Sequence[CallCounter], depth: int) -> dict[_Line, Amount]:
    sums: dict[_Line, Amount] = {}
    for counter in counters:
        line = _line_of(counter, depth)
        weight, times = sums.get(line, Amount(0, 0))
        sums[line] = Amount((weight + counter.ordinal_sum) % PRIME, times + counter.times)
    return sums


def _reduce_two_buffers(one: str, other: str) -> bool:
    (sent, result, *_), (other_sent, other_result, *_) = (
        [*bracketed(call)[0], "", ""] for call in (one, other)
    )
    return result != other_result and (sent != other_sent or "in_place" in sent.lower())


def _wrap_two_quantities(one: str, other: str) -> bool:
    """Ranks may do two tasks in either order, with a reduction in each that keeps them in step."""
    target, other_target = _TARGET.match(one), _TARGET.match(other)
    if target or other_target:
        return bool(target and other_target and target[0] != other_target[0])
    pairs = zip(*(bracketed(s.lower() if s.isupper() else s)[0] for s in (one, other)))
    return one.partition("(")[0] == other.partition("(")[0] and any(
        pair[0] != pair[1] and not any(map(_CHOICE.fullmatch, pair)) for pair in pairs
    )


def _is_status(line: _Line) -> bool:
    """Ranks agree on whether anything has failed, whichever task each has just done."""
    call = _CALL.search(line.statements[0])
    buffers = " ".join(bracketed(call[0])[0][:2]) if call else ""
    return bool(_AGREEMENT.fullmatch(line.step.op or "") and _STATUS.search(buffers))


def _are_two_quantities(one: _Line, other: _Line) -> bool:
    """Ranks that take turns to contribute to one result also meet two lines in opposite orders."""
    differing = [pair for pair in zip(one.statements, other.statements) if pair[0] != pair[1]]
    if not differing or any(map(_NO_QUANTITY.search, differing[0])):
        return False
    calls = [_CALL.search(statement) for statement in differing[0]]
    if calls[0] and calls[1]:
        return _reduce_two_buffers(calls[0][0], calls[1][0])
    return not _is_status(one) and _wrap_two_quantities(*differing[0])


def _location(group: Group, ranks: list[int], line: _Line, depth: int, detail: str) -> Location:
    """Leads with the statement that tells it from the other line."""
    own = (one for one in group.counters[ranks[0]] if _line_of(one, depth) == line)
    stack = next(own).site.stack
    position = [at for at, frame in enumerate(stack) if frame.text][len(line.statements) - 1]
    return Location(roles.CALLED, Site(stack[position:] if depth > 1 else stack), detail)


def _note(group: Group, sides: Sequence[list[int]], lines: Sequence[_Line], depth: int) -> Finding:
    few, many = sorted(sides, key=len)
    ours, theirs = name_ranks(few), name_ranks(many)
    comm = group.comm.name if group.comm else "a communicator"
    return Finding.of(
        SWAPPED_REDUCTIONS,
        f"{ours} and {theirs} meet the same two reductions on {comm} in opposite orders",
        [*few, *many],
        [
            _location(group, few, lines[0], depth, f"{ours} called this"),
            _location(group, many, lines[1], depth, f"{theirs} called this at that point"),
        ],
        "MPI matches collectives by their order alone, so each result mixes the two quantities.",
    )


def _swaps(group: Group, alike: Sequence[list[int]], depth: int) -> Iterator[Finding]:
    """The ranks of each list in `alike` have the same reductions."""
    sums = [_sums([one for one in group.counters[some[0]] if one.op], depth) for some in alike]
    shifted: dict[object, _Line] = {}
    for line in sums[0]:
        orders = fold((at, own.get(line)) for at, own in enumerate(sums))
        amounts = [amount for amount in orders if amount]
        if not len(amounts) == len(orders) == 2 or amounts[0].times != amounts[1].times:
            continue
        shift, parting = amounts[0].weight - amounts[1].weight, tuple(orders[amounts[0]])
        other = shifted.get((-shift % PRIME, parting, line.step))
        shifted[shift % PRIME, parting, line.step] = line
        if other and _are_two_quantities(other, line):
            sides = [sorted(r for at in some for r in alike[at]) for some in orders.values()]
            yield _note(group, sides, (other, line), depth)


@detector(Stage.MISMATCH)
def swapped_reductions(facts: Facts) -> Iterator[Finding]:
    for group in facts.collectives.groups.values() if facts.checking else ():
        if group.uncertain or group.mismatch:
            continue
        reductions = (
            (rank, frozenset((one.site, one.ordinal_sum) for one in counters if one.op))
            for rank, counters in group.counters.items()
        )
        alike = list(fold(reductions).values())
        depths = range(1, _DEEPEST_WRAPPER + 1) if len(alike) > 1 else ()
        yield from next(filter(None, ([*_swaps(group, alike, depth)] for depth in depths)), ())
