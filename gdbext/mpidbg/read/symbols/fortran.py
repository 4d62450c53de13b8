"""Finds the lines of calls that gfortran has left without one.

Through `use mpi` or `use mpi_f08`, gfortran 12 gives a call whose arguments are all variables the
line of the construct around it: the first of a procedure or an `if`, and the last statement of a
`do`, a `select`, or what holds an `associate`. Only the source can say which statement there it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...rankset import fold
from .source import all_lines
from .statements import has_fixed_form_suffix

_TEXT_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|!.*""")
_LABELS = re.compile(r"(\d+ +)?(?:\w+ *:(?!:) *)?(.*)")
PROCEDURE = re.compile(
    r"(program|module procedure) \w|([\w*=(), ]+[ )])?(subroutine|function) +\w+ *(\(|$|bind)"
)
_OPENER = re.compile(
    r"if *\(.*\) *then$|do( +\w.*)?$|select *(case|type|rank) *\(|block$|associate *\("
)
_CLOSER = re.compile(
    r"end *((if|do|select|block|associate|subroutine|function|program|procedure|module)( +\w+)?)?$"
)
_CASE = re.compile(r"(case|type is|class is|rank) *\(.*\)( +\w+)?$|(case|class|rank) +default")
_CALL = re.compile(r"(?:^|\) *)call +(\w+)")


class _Statement(NamedTuple):
    lines: range
    text: str


@dataclass
class _Body:
    """The statements of a construct, or of one of its branches."""

    opener: _Statement
    outer: _Body | None = None
    last: int = 0  # where its last statement ends, or the one that opens its last construct
    end: int = 0
    has_associate: bool = False

    def lines(self, given: set[int]) -> set[int]:
        """Those that its calls were given. Any body that has temporaries counts as a `do`."""
        return self._usual_lines(given) & given or {self.last}

    def _usual_lines(self, given: set[int]) -> set[int]:
        lines, text = self.opener
        if not self.outer or PROCEDURE.match(text):
            return {*lines, self.end}
        if self.has_associate or re.match("select|do +(?!while)", text):
            return {self.last}
        if re.match("if|else|do", text):
            return set(lines[:1] if text.startswith("if") else lines)
        return self.outer.lines(given)


class _Call(NamedTuple):
    name: str
    lines: range
    around: _Body


def statements_in(source: Sequence[str], is_fixed: bool) -> Iterator[_Statement]:
    text, first, last = "", 0, 0
    for number, line in enumerate(source, 1):
        code = _TEXT_AND_COMMENTS.sub("", line).lower()
        if not code.strip() or code[0] in ("#c*" if is_fixed else "#"):
            continue
        goes_on = bool(re.match(" {5}[^ 0]", code)) if is_fixed else text.endswith("&")
        if not goes_on:
            yield from (_Statement(range(first, last + 1), part) for part in text.split(";"))
            text, first = "", number
        elif is_fixed:
            code = code[6:]  # after the mark of a continuation
        text = text.rstrip("&") + " ".join(code.split()).lstrip("&")
        last = number
    yield from (_Statement(range(first, last + 1), part) for part in text.split(";"))


def _calls(source: Sequence[str], is_fixed: bool) -> Iterator[_Call]:
    body = _Body(_Statement(range(0), ""))
    for lines, whole in statements_in(source, is_fixed):
        label, text = _LABELS.findall(whole.strip())[0]
        if not body.outer and text and not PROCEDURE.match(text):  # it may be a main program
            body = _Body(_Statement(lines, "program main"), body)
        is_case, is_end = _CASE.match(text), _CLOSER.match(text)
        if body.outer and _CASE.match(body.opener.text) and (is_case or is_end):
            body.outer.last, body = body.last, body.outer
        if is_end and body.outer:
            body.end, body = lines[-1], body.outer
        elif re.match(r"else *(if *\(.*then)?( +\w+)?$", text):
            body = _Body(_Statement(lines, text) if "(" in text else body.opener, body.outer)
        elif text and text != "contains":
            body.last = body.last if PROCEDURE.match(text) else lines[-1]
            body.has_associate |= bool(re.match(r"associate *\(", text))
            if call := _CALL.search(text):
                yield _Call(call[1], lines, body)
            while label and body.outer and re.match(rf"do +{label.strip()}\b", body.opener.text):
                body = body.outer
            if is_case or _OPENER.match(text) or PROCEDURE.match(text):
                body = _Body(_Statement(lines, text), body)


@lru_cache(maxsize=64)
def _calls_in(file: str) -> dict[str, list[_Call]]:
    calls: dict[str, list[_Call]] = {}
    for call in _calls(all_lines(file), has_fixed_form_suffix(file)):
        calls.setdefault(call.name, []).append(call)
    return calls


def true_lines(file: str, name: str, given: Sequence[int], is_unoptimised: bool) -> list[int]:
    """For all calls of `name` in one function, in the order of their addresses.

    Where the statements and the instructions do not pair up, the line stays as it was given.
    Only in unoptimised code do the branches of a construct lie in the source's order."""
    calls, lines, found = _calls_in(file).get(name, []), set(given), list(given)
    lost = {call.lines: call.around.lines(lines) for call in calls if lines.isdisjoint(call.lines)}
    for line, positions in fold(enumerate(given)).items():
        meant = [call for call in calls if line in call.lines or line in lost.get(call.lines, ())]
        choices = [line if line in call.lines else call.lines[0] for call in meant]
        is_in_order = is_unoptimised or all(call.around is meant[0].around for call in meant)
        if is_in_order and len(choices) in (1, len(positions)):
            for position, choice in zip(positions, choices * len(positions)):
                found[position] = choice
    return found
