"""Folds the stops and the values of many ranks."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping

from ..model.motion import Halt
from ..rankset import fold, name_ranks

_STATES = "stopped", "running", "ended"


def _words(halt: Halt) -> str:
    place = (
        f"at {os.path.basename(halt.file)}:{halt.line}"
        if halt.line
        else f"in {halt.function or '??'}()"
    )
    if halt.state == "running":
        return f"still running in {halt.call}" if halt.call else f"still running {place}"
    return "ended" if halt.state == "ended" else f"{halt.why} {place}".strip()


def halts_line(halts: Mapping[int, Halt]) -> str:
    ordered = sorted(halts.items(), key=lambda pair: (_STATES.index(pair[1].state), pair[0]))
    groups = fold((rank, _words(halt)) for rank, halt in ordered)
    return "; ".join(f"{name_ranks(ranks)} {words}" for words, ranks in groups.items())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def answer_lines(answers: Mapping[int, str]) -> Iterator[str]:
    groups = fold(sorted(answers.items()))
    sizes = sorted(map(len, groups.values()))
    # A few ranks stand out only against a clear majority.
    has_norm = len(groups) > 1 and sizes[-1] >= 2 * sum(sizes[:-1])
    for answer, ranks in groups.items():
        mark = "    <-- differs" * (has_norm and len(ranks) < sizes[-1])
        lines = answer.expandtabs().split("\n")
        if len(lines) == 1:
            yield f"{name_ranks(ranks)}: {lines[0] or 'done'}{mark}"
        else:
            yield from (f"{name_ranks(ranks)}:{mark}", *(f"  {line}" for line in lines))
    numbers = sorted((text for text in groups if not math.isnan(_number(text))), key=_number)
    if len(numbers) > 2:
        least, most = (
            f"{text} ({name_ranks(groups[text], 20)})" for text in (numbers[0], numbers[-1])
        )
        yield f"from {least} to {most}"
