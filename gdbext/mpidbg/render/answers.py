"""Says what many ranks answered to a gdb command, with equal ranks merged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation

from ..model.answers import Answer, Difference
from ..rankset import fold, name_ranks


def _number(text: str) -> Decimal | None:
    """Exact, since neither a long integer nor a long double fits into a float."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_nan() else number


def answer_lines(answers: Mapping[int, Answer]) -> Iterator[str]:
    """Once one rank's variable had to be searched for, every rank says where its own is."""
    has_places = any(answer.is_far for answer in answers.values())
    values = fold((rank, answer.without_place()) for rank, answer in sorted(answers.items()))
    sizes = sorted(map(len, values.values()))
    # A few ranks stand out only against a clear majority.
    has_majority = len(values) > 1 and sizes[-1] >= 2 * sum(sizes[:-1])
    for answer, equal in values.items():
        mark = "    <-- differs" if has_majority and len(equal) < sizes[-1] else ""
        lines = answer.text.expandtabs().split("\n")
        places = fold((rank, answers[rank].place if has_places else "") for rank in equal)
        for place, ranks in places.items():
            notes = f"    [{place}]{mark}" if place else mark
            if len(lines) == 1:
                yield f"{name_ranks(ranks)}: {lines[0] or 'done'}{notes}"
            else:
                yield from (f"{name_ranks(ranks)}:{notes}", *(f"  {line}" for line in lines))
        if answer.is_partial and len(equal) > 1:
            yield f"{name_ranks(equal)} were compared only as far as shown; `print` compares all"
    numbers = sorted((n, one) for one in values if (n := _number(one.text)) is not None)
    if len(numbers) > 2:
        least, most = (
            f"{one.text} ({name_ranks(values[one], 20)})" for _, one in (numbers[0], numbers[-1])
        )
        yield f"from {least} to {most}"


def difference_line(found: Difference) -> str:
    return (
        f"first difference{f' at {found.place}' if found.place else ''}:"
        f" {found.text} on {name_ranks(found.ranks, 20)},"
        f" {found.usual_text} on {name_ranks(found.usual_ranks, 20)}"
    )
