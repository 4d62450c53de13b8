"""Compares the ranks' variables, and picks those that are worth showing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..model.findings import Side
from ..model.values import UNSHOWN, Candidate, Difference, Held, Name, Values

_FEW_GROUPS = 4
_MOST_SEPARATING = 3
_LAST_RESORT = 3  # a grade
_FLAGS = {"0", "1", "true", "false", "True", "False", ".true.", ".false."}
# The upper half of an address, which is what an int is often left with if it was never set.
_UPPER_HALVES = range(0x5500, 0x5700), range(0x7E00, 0x8000), range(0xAAAA, 0xAAAC)


class Comparison(NamedTuple):
    grouped: list[Difference]  # some ranks agree; the fewest groups first
    individual: list[Difference]  # no two ranks agree, or hardly any
    rank_numbers: list[Difference]
    alike: list[Difference]


def _is_left_over(name: Name, groups: Mapping[str, object]) -> bool:
    halves = (
        text.isdecimal() and len(text) == 5 and any(int(text) in one for one in _UPPER_HALVES)
        for text in groups
    )
    return bool(name.function) and len(groups) > 1 and all(halves)


def _differences(values: Mapping[int, Values]) -> Iterator[Difference]:
    """Also for the variables that are the same. Each is compared among the ranks that have it."""
    by_name: dict[Name, dict[str, list[int]]] = {}
    for rank, own in sorted(values.items()):
        for name, text in own.texts.items():
            by_name.setdefault(name, {}).setdefault(text, []).append(rank)
    for name, groups in by_name.items():
        if not _is_left_over(name, groups):
            yield Difference(*name, [Held(*group) for group in groups.items()])


def _is_rank_number(one: Difference) -> bool:
    """With two ranks, any flag may look like it."""
    is_equal = all([held.value] == [*map(str, held.ranks)] for held in one.values)
    return is_equal and (len(one.values) > 2 or Name(one.expression).suggests_rank)


def _is_data(one: Difference) -> bool:
    """Arrays and computed reals differ in most programs. Settings and counts say more."""
    return any(re.match(r"\{|-?\d+\.\d{7}|\d+ bytes", held.value) for held in one.values)


def _is_grouped(one: Difference) -> bool:
    groups, ranks = len(one.values), len(one.ranks)
    return groups <= max(_FEW_GROUPS, ranks // 4) and (groups < ranks or ranks == 2)


def compare(values: Mapping[int, Values]) -> Comparison:
    found = Comparison([], [], [], [])
    for one in _differences(values):
        if len(one.values) == 1:
            found.alike.append(one)
        elif _is_rank_number(one):
            found.rank_numbers.append(one)
        elif _is_grouped(one) and (len(one.ranks) > 2 or len(values) == 2):
            found.grouped.append(one)
        else:
            found.individual.append(one)
    found.grouped.sort(
        key=lambda one: (
            len(one.values),
            -len(one.ranks),
            _is_data(one),
            min(len(held.ranks) for held in one.values),
            one.expression.count("->"),
        )
    )
    return found


def _sets_a_side_apart(one: Difference, sides: Sequence[Side]) -> bool:
    """One side has no value that another has."""
    seen = [{h.value for h in one.values if set(h.ranks) & set(side.ranks)} for side in sides]
    seen = list(filter(None, seen))
    return len(seen) > 1 and any(
        all(own.isdisjoint(other) for other in seen if other is not own) for own in seen
    )


def _is_one_value_a_side(one: Difference, sides: Sequence[Side]) -> bool:
    return {*map(frozenset, (h.ranks for h in one.values))} == {
        frozenset(side.ranks) for side in sides
    }


def _grade(one: Difference, candidate: Candidate, sides: Sequence[Side]) -> int | None:
    """The lowest is the likeliest cause. None if the candidate says nothing of this variable."""
    named = candidate.name.expression
    if named == one.expression and _sets_a_side_apart(one, sides):
        return candidate.tier + one.values[0].value.startswith("{")  # its size says more
    if named == one.expression:
        if len(one.values) < len(one.ranks):  # they may have parted, and have met again since
            return candidate.tier + 1
        # One side may have left its scope, or have it optimised out.
        is_lost = any(set(side.ranks).isdisjoint(one.ranks) for side in sides)
        return _LAST_RESORT if is_lost and not candidate.tier else None
    is_part = re.match(rf"(shape\(|len\()?{re.escape(named)}(?!\w)", one.expression)
    if is_part and re.search(r"^(shape|len)\(|\.size\(\)$", one.expression):
        return candidate.tier if _sets_a_side_apart(one, sides) else None
    # A side that has left the function may still have the object, under another name.
    is_alias = re.search(rf"[.>%]{candidate.name.last_word}$", one.expression)
    if (is_part or is_alias) and not _is_data(one) and _is_one_value_a_side(one, sides):
        return candidate.tier + (not is_part)
    return None


def _named_by_source(
    differing: Sequence[Difference], sides: Sequence[Side], candidates: Sequence[Candidate]
) -> list[Difference]:
    scored = []
    for one in differing:
        grades = ((_grade(one, candidate, sides), at) for at, candidate in enumerate(candidates))
        if known := [(grade, at) for grade, at in grades if grade is not None]:
            grade, at = min(known)
            order = not _sets_a_side_apart(one, sides), not _is_one_value_a_side(one, sides), at
            scored.append(
                (grade, order, candidates[at], one._replace(used_at=candidates[at].used_at))
            )
    scored.sort(key=lambda entry: entry[:2])
    direct = [(grade, one) for grade, _, candidate, one in scored if not candidate.feeds]
    best = [one for grade, one in direct if grade == direct[0][0]]
    # A flag says little without the numbers that it was made of.
    flags = {one.expression for one in best if all(h.value in _FLAGS for h in one.values)}
    return best + [one for _, _, candidate, one in scored if candidate.feeds in flags]


def separating(
    values: Mapping[int, Values],
    sides: Sequence[Side],
    candidates: Sequence[Candidate],
    may_guess: bool,
) -> list[Difference]:
    """The few variables that most likely sent the sides different ways.

    Those that the source names come first. `may_guess` allows others if none of those differs.
    """
    sides = [side._replace(ranks=[r for r in side.ranks if r in values]) for side in sides]
    sides = [side for side in sides if side.ranks]
    found = compare({rank: values[rank] for side in sides for rank in side.ranks})
    differing = [
        one for one in found.grouped + found.individual if not Name(one.expression).suggests_rank
    ]
    best = _named_by_source(differing, sides, candidates)
    if not best and may_guess and any(len(side.ranks) > 1 for side in sides):
        best = [one for one in differing if _is_one_value_a_side(one, sides) and not _is_data(one)]
        best = best if len(best) <= 2 * _MOST_SEPARATING else []  # or it would be a lottery
    distinct: dict[str, Difference] = {}  # one may have been read both by name and with all others
    for one in best:
        distinct.setdefault(one.expression.rpartition("::")[2], one)
    return [
        one._replace(values=[Held(text.partition(UNSHOWN)[0], some) for text, some in one.values])
        for one in [*distinct.values()][:_MOST_SEPARATING]
    ]
