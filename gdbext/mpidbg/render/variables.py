"""Variables that differ between ranks, as text."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..model.values import Difference, Values
from ..phrases import counted
from ..rankset import name_ranks

_MOST_VALUES = 5  # of one variable
_MOST_GROUPED = 30
_MOST_NAMES = 40
_MOST_EXAMPLES = 3
_WIDTH = 100


def _values(one: Difference, most: int) -> str:
    shown = sorted(one.values, key=lambda held: -len(held.ranks))[:most]
    parts = [f"{held.value} on {name_ranks(held.ranks)}" for held in one.values if held in shown]
    if others := len(one.values) - len(shown):
        parts.append(counted(others, "other value"))
    return ", ".join([*parts[:-1], f"and {parts[-1]}"]) if len(parts) > 1 else parts[0]


def difference_line(one: Difference, most: int = _MOST_VALUES) -> str:
    place = f"read at {one.used_at}" if one.used_at else one.function and f"in {one.function}()"
    return f"{one.expression} is {_values(one, most)}" + (f"    ({place})" if place else "")


def separating_heading(variables: Sequence[Difference]) -> str:
    return f"What differs between {name_ranks(r for one in variables for r in one.ranks)}:"


def separating_lines(variables: Sequence[Difference]) -> Iterator[str]:
    if variables:
        yield f"  {separating_heading(variables)}"
        yield from (f"    {difference_line(one)}" for one in variables)


def _listed(names: Iterable[str], most: int) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def _by_struct(variables: Sequence[Difference]) -> Iterator[str]:
    """Many members of one struct share an entry."""
    wholes = [re.sub(r"(%|\.|->)\w+$", "", one.expression) for one in variables]
    members = Counter(wholes)
    for whole, one in zip(wholes, variables):
        is_many = members[whole] > _MOST_EXAMPLES and whole != one.expression
        yield f"{whole} ({members[whole]:,} members)" if is_many else one.expression


def _folded(heading: str, variables: Sequence[Difference]) -> list[str]:
    text = f"{heading}: {_listed(_by_struct(variables), _MOST_NAMES)}"
    lines = textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return lines if variables else []


def survey_lines(
    grouped: Sequence[Difference], individual: Sequence[Difference], numbers: Sequence[Difference]
) -> Iterator[str]:
    yield from map(difference_line, grouped[:_MOST_GROUPED])
    yield from _folded("These also split the ranks into groups", grouped[_MOST_GROUPED:])
    yield from _folded("Different on all or most ranks", individual)
    yield from _folded("The rank's number", numbers)


def left_out_lines(values: Mapping[int, Values]) -> Iterator[str]:
    reasons: dict[str, dict[str, None]] = {}
    for own in values.values():
        for reason, names in own.left_out.items():
            reasons.setdefault(reason, {}).update(dict.fromkeys(filter(None, names)))
    for reason, distinct in reasons.items():
        if distinct:
            yield f"Not compared: {reason}: {_listed(distinct, _MOST_EXAMPLES)}"
