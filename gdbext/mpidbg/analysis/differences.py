"""Finds where the values of ranks differ, without moving the values."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..model.answers import Answer, Difference, Part
from ..rankset import fold

_MOST_GROUPS = 4
_SEEN_AT_A_GLANCE = 60  # characters
# Gives, for each of some ranks, the parts of the part of its value that these positions lead to.
AskParts = Callable[[Sequence[int], Sequence[int]], Mapping[int, Sequence[Part]]]


def _place(labels: Sequence[str]) -> str:
    """Fortran's subscripts come slowest first, and are written the other way round."""
    return re.sub(
        r"(\(-?\d+\)){2,}",
        lambda run: f"({','.join(reversed(run[0][1:-1].split(')(')))})",
        "".join(labels),
    )


def _descend(odd: list[int], usual: list[int], ask: AskParts) -> Difference | None:
    path: list[int] = []
    labels = []
    while True:
        parts = ask([odd[0], usual[0]], path)
        pairs = enumerate(zip(parts.get(odd[0], ()), parts.get(usual[0], ())))
        found = next(((at, a, b) for at, (a, b) in pairs if a.digest != b.digest), None)
        if not found:
            return None
        position, ours, theirs = found
        path.append(position)
        labels.append(ours.label)
        if ours.text is not None or theirs.text is not None:
            return Difference(_place(labels), odd, ours.text or "...", usual, theirs.text or "...")


def differences(answers: Mapping[int, Answer], ask: AskParts) -> Iterator[Difference]:
    """Compares each group of ranks with the largest, unless their texts differ plainly."""
    groups = fold((r, one.without_place()) for r, one in sorted(answers.items()) if one.digest)
    ordered = sorted(groups, key=lambda answer: -len(groups[answer]))
    for odd in ordered[1 : _MOST_GROUPS + 1]:
        is_plain = len(odd.text) <= _SEEN_AT_A_GLANCE and "..." not in odd.text
        if not is_plain and (found := _descend(groups[odd], groups[ordered[0]], ask)):
            yield found


def first_difference(one: Any, other: Any) -> tuple[str, Any, Any] | None:
    """In two values of `rank.eval`: its place, and what each has there."""
    if repr(one) == repr(other):  # which also holds for two NaNs
        return None
    if isinstance(one, str) and isinstance(other, str) and one[:] != other[:]:
        at = len(os.path.commonprefix([one, other]))
        return f"[{at}:]", one[at:], other[at:]
    pairs: Iterable[tuple[str, Any, Any]] = ()
    if isinstance(one, dict) and isinstance(other, dict):
        pairs = ((f".{name}", one[name], other.get(name)) for name in one)
    elif isinstance(one, list) and isinstance(other, list):
        if len(one) != len(other):
            return ".size", len(one), len(other)
        pairs = ((f"[{at}]", ours, theirs) for at, (ours, theirs) in enumerate(zip(one, other)))
    for label, ours, theirs in pairs:
        if found := first_difference(ours, theirs):
            return label + found[0], found[1], found[2]
    return "", one, other
