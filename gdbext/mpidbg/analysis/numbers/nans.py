"""NaNs and infinities that have reached MPI or the end of the run."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model import Finding, Location, Rank, Severity, kinds, roles, variants
from ...model.numbers import NumberCarried, NumberEscaped, NumberMade, OddNumber, Trapping
from ...rankset import name_ranks
from ..detectors import Stage, detector
from ..facts import Facts
from .wording import carried, formula, library_function, with_variables

_MOST_NOTES = 3
_COMMENT = re.compile(r"/\*.*?\*/|(?://|#|! ).*")
_NUMBER = r"\(?\s*[-+]?\s*(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?(?:[fl]|_\w+)?\s*\)?"
_ZERO = r"(?:0+\.?0*|\.0+)(?:[ed]0+)?(?:[fl]|_\w+)?(?![\w.])"
# As in `missing = 0.0 / 0.0`, `sqrt(-1.0)` or `big = 2 * DBL_MAX`, which are left to the run.
_CONSTANT = re.compile(
    rf"(?:[=(,?:{{]|return)\s*{_NUMBER}\s*/\s*{_ZERO}"
    rf"|\b(?:sqrt|log)f?\(\s*(?=-|{_ZERO}){_NUMBER}\)"
    r"|[\w\]) ]=(?:[-+*/() \d.]|DBL_MAX|FLT_MAX|INFINITY|HUGE_VALF?|huge\([\w.]+\))+;?\s*$",
    re.IGNORECASE,
)


class _Sighting(NamedTuple):
    rank: int
    seen: OddNumber  # where it was made
    way_out: OddNumber | None  # the call or the output that it reached
    severity: Severity

    @property
    def is_infinity(self) -> bool:
        return self.seen.oddity == "infinity"

    @property
    def is_from_infinity(self) -> bool:
        arithmetic = self.seen.arithmetic
        return bool(arithmetic and any(map(math.isinf, arithmetic.operands)))


def _is_constant(seen: OddNumber) -> bool:
    """The source can only excuse a line, and never accuses one."""
    if not seen.arithmetic or not seen.site.where:
        return False
    if os.path.basename(seen.site[0].module or "").startswith(("libc.so", "libc-")):
        return True  # strtod() overflows to read 1e999
    text = _COMMENT.sub("", seen.site.where.text or "")
    return bool(_CONSTANT.search(text) or ("literal" in seen.clues and "/" not in text))


def _severity(seen: OddNumber) -> Severity | None:
    """A mark is proof. A number without one may be a constant, or another rank's."""
    op, is_infinity = seen.posted.arguments.op or "", seen.oddity == "infinity"
    may_be_identity = is_infinity and bool(op) and not op.startswith("MPI_")
    if _is_constant(seen) or may_be_identity:
        return "note"
    if seen.oddity == "marked" or "stored" in seen.clues:
        return "error"
    # A constant infinity may be a bound or a flag, but no one adds it up.
    is_summed = op in ("MPI_SUM", "MPI_PROD") and "reduced" in seen.clues
    if "caught" in seen.clues:
        return "note" if is_summed and seen.arithmetic else None
    is_proven = is_summed if is_infinity else seen.clues & {"reduced", "kept", "distinct"}
    return "error" if is_proven else "note"


def _sightings(ranks: Sequence[Rank]) -> Iterator[_Sighting]:
    escaped = [(rank.rank, seen) for rank in ranks for seen in rank.all_observed(NumberEscaped)]
    for number, seen in escaped:
        if severity := _severity(seen):
            yield _Sighting(number, seen, seen, severity)
    # A NaN can leave its rank unseen, through a window or shared memory.
    passed_on = {
        seen.mark: seen
        for rank in ranks
        for seen in rank.all_observed(NumberCarried)
        if seen.oddity == "marked"
    }
    told = {seen.mark for _, seen in escaped if seen.mark}
    for rank in ranks:
        for made in rank.all_observed(NumberMade):
            if made.mark in told or _is_constant(made):
                continue
            if made.mark in passed_on:
                yield _Sighting(rank.rank, made, passed_on[made.mark], "error")
            elif "kept" in made.clues and rank.phase == "finalized":
                yield _Sighting(rank.rank, made, None, "note")


def _cause(seen: OddNumber) -> str:
    arithmetic = seen.arithmetic
    assert arithmetic
    function = library_function(seen)
    is_division = arithmetic.operator == "divide" and arithmetic.operands[1:] == (0,)
    text = "invalid operation"
    if seen.oddity == "infinity":
        text = "division by zero" if is_division else "overflow"
    if function:
        text += f" in {function}"
    # libm raises its exceptions on numbers of its own.
    if not arithmetic.frame.depth and (operands := formula(arithmetic)):
        text += f": {operands}"
    text = with_variables(text, seen)
    return f"{text} (the first time that it ran)" if "repeated" in seen.clues else text


def _catchers(ranks: Sequence[Rank], group: Sequence[_Sighting]) -> set[int]:
    keys = {(one.seen.oddity, one.seen.mark) for one in group}
    return {
        rank.rank
        for rank in ranks
        if any((seen.oddity, seen.mark) in keys for seen in rank.all_observed(NumberCarried))
    } - {one.rank for one in group}


def _infinity_behind(first: _Sighting, ranks: Sequence[Rank]) -> Iterator[Location]:
    """The one that began last on its rank, since a harmless one has mostly been there all along."""
    own = (rank.all_observed(NumberMade) for rank in ranks if rank.rank == first.rank)
    made = [seen for some in own for seen in some if seen.oddity == "infinity" and seen.arithmetic]
    if first.is_from_infinity and made:
        seen = max(reversed(made), key=lambda seen: ("kept" in seen.clues, not _is_constant(seen)))
        yield Location(
            roles.ORIGIN, seen.site, f"an infinity was made here before, by {_cause(seen)}"
        )


def _advice(first: _Sighting, trapping: Trapping) -> str:
    if not first.seen.arithmetic and trapping.pauses:
        return "It was made while the traps paused. Run again with --all-traps to get its line."
    if not first.seen.arithmetic:
        why = (
            "its traps were off at that time" if trapping.can_trap else "its processor cannot trap"
        )
        return f"The line that made it is not known, since {why}."
    if _is_constant(first.seen):
        return "That line seems to spell a constant, so this is probably meant."
    if not first.way_out:
        return "It reached neither MPI nor the output, so it may be harmless."
    if first.severity == "note":
        return "It cannot be told from a constant, so this may be harmless."
    return "Guard that operation, or find out why its operands are out of range."


def _finding(group: Sequence[_Sighting], ranks: Sequence[Rank]) -> Finding:
    first, catchers = group[0], _catchers(ranks, group)
    seen, makers = first.seen, {one.rank for one in group}
    what = "an infinity" if first.is_infinity else "a NaN"
    locations = []
    if seen.arithmetic:
        message = f"{what} was made here"
        locations = [Location(roles.MADE, seen.site, _cause(seen)), *_infinity_behind(first, ranks)]
    else:
        message = f"{what} appeared between these calls"
        if seen.current:
            locations = [Location(roles.AFTER, seen.current.site, "no message had held one so far")]
    if first.way_out:
        more = f"{name_ranks(catchers)} got it from others" if catchers else ""
        locations.append(carried(first.way_out, more))
    if catchers:
        message += f", and spread to {name_ranks(makers | catchers)}"
    elif not first.way_out:
        message += ", and is still in an array at the end"
    else:
        message += ", and was printed" if "printed" in first.way_out.clues else ", and reached MPI"
    trapping = next(rank.trapping for rank in ranks if rank.rank == first.rank)
    return Finding.of(
        kinds.NAN,
        message,
        makers,
        locations,
        _advice(first, trapping),
        severity=first.severity,
        variant=variants.INFINITY if first.is_infinity else variants.PLAIN,
    )


@detector(Stage.DAMAGE)
def nans(facts: Facts) -> Iterator[Finding]:
    ranks = [rank for rank in facts.ranks if "nans" in rank.trapping.seeks]
    groups: dict[object, list[_Sighting]] = {}
    for one in sorted(_sightings(ranks), key=lambda one: (one.severity, one.seen.nanoseconds)):
        place = one.seen.site.place if one.seen.arithmetic else None
        group = groups.setdefault((place, one.is_infinity), [])
        if not group or group[0].severity == one.severity:
            group.append(one)
    errors = [group for group in groups.values() if group[0].severity == "error"]
    # An infinity soon turns into NaNs on many lines, and those into floods that stop the traps.
    has_infinity = False
    for group in errors or list(groups.values())[:_MOST_NOTES]:
        first = group[0]
        is_of_infinity = first.is_infinity or first.is_from_infinity
        is_effect = (is_of_infinity and has_infinity) or not first.seen.arithmetic
        if not (errors and is_effect and group is not errors[0]):
            yield _finding(group, ranks)
        has_infinity |= is_of_infinity
