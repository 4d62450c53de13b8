"""Says where many ranks have stopped and what they answered, with equal ranks merged."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation

from ..model.answers import Answer, Difference
from ..model.motion import Halt
from ..rankset import fold, name_ranks

_STATES = "stopped", "running", "ended"


def _describe_halt(halt: Halt) -> str:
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
    groups = fold((rank, _describe_halt(halt)) for rank, halt in ordered)
    return "; ".join(f"{name_ranks(ranks)} {words}" for words, ranks in groups.items())


def rank_texts(texts: Iterable[tuple[int, str]]) -> list[str]:
    """A line for each text, with the ranks that it is true of."""
    return [f"{name_ranks(ranks)}: {text}" for text, ranks in fold(texts).items()]


def _number(text: str) -> Decimal | None:
    """Exact, since neither a long integer nor a long double fits into a float."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_nan() else number


def answer_lines(answers: Mapping[int, Answer]) -> Iterator[str]:
    groups = fold(sorted(answers.items()))
    sizes = sorted(map(len, groups.values()))
    # A few ranks stand out only against a clear majority.
    has_majority = len(groups) > 1 and sizes[-1] >= 2 * sum(sizes[:-1])
    for answer, ranks in groups.items():
        mark = "    <-- differs" if has_majority and len(ranks) < sizes[-1] else ""
        lines = answer.text.expandtabs().split("\n")
        if len(lines) == 1:
            yield f"{name_ranks(ranks)}: {lines[0] or 'done'}{mark}"
        else:
            yield from (f"{name_ranks(ranks)}:{mark}", *(f"  {line}" for line in lines))
        if answer.is_partial and len(ranks) > 1:
            yield f"{name_ranks(ranks)} were compared only as far as shown; `print` compares all"
    numbers = sorted((n, one) for one in groups if (n := _number(one.text)) is not None)
    if len(numbers) > 2:
        least, most = (
            f"{one.text} ({name_ranks(groups[one], 20)})" for _, one in (numbers[0], numbers[-1])
        )
        yield f"from {least} to {most}"


def difference_line(found: Difference) -> str:
    return (
        f"first difference{f' at {found.place}' if found.place else ''}:"
        f" {found.text} on {name_ranks(found.ranks, 20)},"
        f" {found.usual_text} on {name_ranks(found.usual_ranks, 20)}"
    )
