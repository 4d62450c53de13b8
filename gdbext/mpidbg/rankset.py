"""Sets of ranks, written 0-3,7 in input and output."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import TypeVar

from .errors import UsageError

Key = TypeVar("Key", bound=Hashable)

_RANGE = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", re.ASCII)


def select_ranks(text: str, available: Iterable[int]) -> list[int]:
    """The ranks that `text` names, all of which must be available."""
    known = sorted(available)
    if text.strip().lower() == "all":
        return known
    chosen: set[int] = set()
    for part in text.strip().strip(",").split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise UsageError(f"'{text}' is not a set of ranks; write it like 0-3,7")
        wanted = range(int(match[1]), int(match[2] or match[1]) + 1)
        found = [rank for rank in known if rank in wanted]
        if len(found) < len(wanted):
            raise UsageError(f"'{part.strip()}' is not among the {name_ranks(known)} here")
        chosen.update(found)
    return sorted(chosen)


def format_ranks(ranks: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for rank in sorted(set(ranks)):
        if spans and spans[-1][1] == rank - 1:
            spans[-1][1] = rank
        else:
            spans.append([rank, rank])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def name_ranks(ranks: Iterable[int], most: int = 60) -> str:
    """'rank 3' or 'ranks 0-2', cut short with a count where it would take more than `most`."""
    distinct = set(ranks)
    text = format_ranks(distinct)
    if len(text) > most:
        text = f"{text[:most].rpartition(',')[0]},... ({len(distinct)} in all)"
    return f"rank {text}" if len(distinct) == 1 else f"ranks {text}"


def name_threads(numbers: Iterable[int]) -> str:
    return name_ranks(numbers).replace("rank", "thread", 1)


def fold(answers: Iterable[tuple[int, Key]]) -> dict[Key, list[int]]:
    """Groups the ranks that gave equal answers, in order of first appearance."""
    groups: dict[Key, list[int]] = {}
    for rank, answer in answers:
        groups.setdefault(answer, []).append(rank)
    return groups
