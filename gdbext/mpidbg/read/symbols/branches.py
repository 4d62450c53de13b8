"""The branches and loops of a C, C++, Fortran or Python file, and the variables that they read.

This is no parser: macros can mislead it. It only ranks variables, so a mistake costs little.
"""

from __future__ import annotations

import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from ...model.source_text import bracketed
from .source import all_lines
from .statements import Statements

_MOST_LINES = 50_000
_LONGEST_PREDICATE = 15  # lines
_C_TOKEN = re.compile(r"\w+|[(){};]")
_CLOSING = {")": "(", "}": "{"}
_HEADED = "if", "for", "while", "switch"
_JUMP = re.compile(r"\b(break|continue(?=\s*;)|return|go ?to|exit|throw|stop|cycle)\b", re.I)
_PYTHON_JUMP = re.compile(r"\b(break|continue|return|exit|raise)\b")
_PYTHON_HEAD = re.compile(r"(\s*)(?:(if|elif|else|while|for|def)\b((?:\[[^]]*\]|[^:[])*))?")
_PYTHON_KEYWORD = re.compile(r"\b(and|or|not|in|is|if|else|for|None|True|False|MPI\.\w+)\b")
_MPI_CALL = re.compile(
    r"mpi_|\.i?(s?send|recv|bcast|barrier|wait|(all)?(reduce|gather|scatter)|alltoall)\w*\(", re.I
)
_PROCEDURE = re.compile(r"(?!end)[\w\s(),*=]*?\b(subroutine|function|program)\s+\w+")
_FORTRAN_HEAD = re.compile(r"\s*(\d*)\s*(?:\w+\s*:(?!:))?\s*(.*?)\s*$")
_SUBSCRIPT = r"""\[[\w+\- "']+\]"""
_C_CHAIN = re.compile(rf"(?<![\w.])[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*|{_SUBSCRIPT})*(\s*\()?")
_FORTRAN_CHAIN = re.compile(r"(?<![\w%])[a-z]\w*(?:\s*%\s*[a-z]\w*|\([\w,+\- ]+\))*")
_FORTRAN_OPERATOR = re.compile(r"\.[a-z]+\.")
_NO_VARIABLE = re.compile(
    r"int|long|short|char|double|float|bool|void|auto|const|unsigned|\w+_t|true|false|nullptr|this"
    r"|while|arg[cv]|std::.*|(?i:mpi_.*)|[A-Z][A-Z\d_]{2,}"
)
_INTRINSIC = re.compile(
    r"(abs|mod|modulo|min|max|minval|maxval|sum|any|all|count|size|len|len_trim|trim|adjustl|index"
    r"|allocated|associated|present|int|nint|real|dble|sqrt|iand|btest)\b(?=\s*\()"
)


class Branch(NamedTuple):
    """A loop, or one arm of an `if`."""

    first: int
    last: int
    condition: str
    line: int  # of the condition
    is_loop: bool = False

    def holds(self, line: int) -> bool:
        return self.first <= line <= self.last


class _CParser:
    def __init__(self, code: Sequence[str]) -> None:
        self._text = "\n".join(code)
        self._starts = [0, *accumulate(len(line) + 1 for line in code)]
        self._matches = list(_C_TOKEN.finditer(self._text))
        self._tokens = [*(match[0] for match in self._matches), ";", ";", ";"]
        self._partner: dict[int, int] = {}
        opened: dict[str, list[int]] = {"(": [], "{": []}
        for at, token in enumerate(self._tokens):
            if token in opened:
                opened[token].append(at)
            elif token in _CLOSING and opened[_CLOSING[token]]:
                self._partner[opened[_CLOSING[token]].pop()] = at

    def _line(self, at: int) -> int:
        return bisect_right(self._starts, self._matches[min(at, len(self._matches) - 1)].start())

    def _end(self, at: int) -> int:
        """The last token of the statement that begins there."""
        token = self._tokens[at]
        if token in _HEADED and at + 1 in self._partner:
            end = self._end(self._partner[at + 1] + 1)
            return self._end(end + 2) if (token, self._tokens[end + 1]) == ("if", "else") else end
        while token != "{" and self._tokens[at] not in (";", "}"):
            at = self._partner.get(at, at) + 1
        return self._partner.get(at, at)

    def _headed(self, at: int, first: int) -> Iterator[Branch]:
        """`first` is the token that the construct begins with: the keyword, or a `do`."""
        token, closing, line = self._tokens[at], self._partner[at + 1], self._line(at)
        condition = self._text[self._matches[at + 1].end() : self._matches[closing].start()]
        end = self._end(closing + 1)
        is_loop = token in ("for", "while")
        yield Branch(self._line(first), self._line(end), condition, line, is_loop)
        if token == "if" and self._tokens[end + 1] == "else":
            yield Branch(self._line(end + 1), self._line(self._end(end + 2)), condition, line)

    def branches(self) -> Iterator[Branch]:
        starts: dict[int, int] = {}  # of `do` loops, by their `while`
        for at, token in enumerate(self._tokens):
            with contextlib.suppress(RecursionError, IndexError):
                if token == "do":
                    starts[self._end(at + 1) + 1] = at
                elif token in _HEADED and at + 1 in self._partner:
                    yield from self._headed(at, starts.get(at, at))

    def function_starts(self) -> Iterator[int]:
        end = 0
        for at, closing in sorted(self._partner.items()):
            is_body = self._tokens[at - 1] in (")", "const", "noexcept", "override", "final")
            if at > end and self._tokens[at] == "{" and is_body:
                end = closing
                yield self._line(at)


def _fortran_branches(statements: Sequence[tuple[int, int, str]]) -> Iterator[Branch]:
    opened: list[tuple[Branch, str]] = []  # each with the label that ends it

    for first, last, whole in statements:
        label, text = _FORTRAN_HEAD.findall(whole)[0]
        items, rest = bracketed(text)
        if _PROCEDURE.match(text):
            opened.clear()
        elif re.match(r"if\s*\(", text) and rest != "then":
            yield Branch(first, last, ",".join(items), first)
        elif re.match(r"(if|select\s*(case|type|rank))\s*\(", text):
            opened.append((Branch(first, 0, ",".join(items), first), ""))
        elif loop := re.match(r"do\b(?!\s*=)\s*(\d*),?(.*)", text):
            opened.append((Branch(first, 0, loop[2], first, True), loop[1]))
        elif opened and re.match(r"else\s*(if\s*\(|(?!where)\w*$)|case\s*(\(|default)", text):
            arm, _ = opened.pop()
            yield arm._replace(last=first - 1)
            if text.startswith("else") and items:
                arm = arm._replace(condition=f"{','.join(items)}, {arm.condition}", line=first)
            opened.append((arm._replace(first=first), ""))
        elif opened and re.match(r"end\s*(if|do|select)\b", text):
            yield opened.pop()[0]._replace(last=last)
        while label and opened and opened[-1][1] == label:
            yield opened.pop()[0]._replace(last=last)


def _python_branches(statements: Sequence[tuple[int, int, str]]) -> Iterator[tuple[str, Branch]]:
    """Also the functions. Each comes with its keyword."""
    opened: list[tuple[int, str, Branch]] = []  # each with its indentation
    previous = 0
    for first, last, text in [*statements, (0, 0, "")]:
        indent, keyword, condition = _PYTHON_HEAD.findall(text)[0]
        arm = Branch(first, 0, condition, first, keyword in ("while", "for"))
        while opened and opened[-1][0] >= len(indent):
            depth, word, closed = opened.pop()
            yield word, closed._replace(last=previous)
            if depth == len(indent) and keyword in ("elif", "else"):
                line = first if condition else closed.line
                arm = arm._replace(condition=f"{condition}, {closed.condition}", line=line)
        if keyword:
            opened.append((len(indent), keyword, arm))
        previous = last


class Source:
    def __init__(self, path: str) -> None:
        self._statements = Statements(path, all_lines(path)[:_MOST_LINES])
        self.is_fortran = self._statements.is_fortran
        self._is_python = self._statements.is_python
        self._code = [line.lower() if self.is_fortran else line for line in self._statements.code]

    @cached_property
    def _outline(self) -> tuple[list[Branch], list[int]]:
        if self._is_python:
            blocks = list(_python_branches(list(self._statements.joined())))
            ends = (at for word, b in blocks if word == "def" for at in (b.first, b.last + 1))
            return [block for word, block in blocks if word != "def"], sorted({0, *ends})
        if not self.is_fortran:
            parser = _CParser(self._code)
            return list(parser.branches()), [0, *parser.function_starts()]
        statements = [
            (first, last, text.lower())
            for first, last, line in self._statements.joined()
            for text in line.split(";")
        ]
        starts = (first for first, _, text in statements if _PROCEDURE.match(text.strip()))
        return list(_fortran_branches(statements)), [0, *starts]

    def function_around(self, line: int) -> range:
        """Its lines, up to the start of the next."""
        starts = [*self._outline[1], len(self._code) + 1]
        position = min(bisect_right(starts, line), len(starts) - 1)
        return range(starts[position - 1], starts[position])

    def branches_near(self, line: int) -> list[Branch]:
        """Those of its function, the nearest first."""
        function = self.function_around(line)
        own = (branch for branch in self._outline[0] if branch.first in function)
        return sorted(own, key=lambda branch: abs(line - branch.line))

    def text(self, first: int, last: int) -> str:
        return "\n".join(self._code[max(first - 1, 0) : last])

    def jumps(self, branch: Branch) -> bool:
        jump = _PYTHON_JUMP if self._is_python else _JUMP
        return not branch.is_loop and bool(jump.search(self.text(branch.first, branch.last)))

    def communicates(self, branch: Branch) -> bool:
        return bool(_MPI_CALL.search(self.text(branch.first, branch.last)))

    def expressions(self, code: str) -> list[str]:
        """The variables that it reads, with their members and simple subscripts."""
        if self.is_fortran:
            code = _INTRINSIC.sub("", _FORTRAN_OPERATOR.sub(" ", code.lower()))
            chains = [chain.replace(" ", "") for chain in _FORTRAN_CHAIN.findall(code)]
            # What looks like an element may be a call.
            chains += re.findall(r"(?<=[(,])[a-z]\w*", " ".join(chains))
        else:
            code = _PYTHON_KEYWORD.sub(",", code) if self._is_python else code
            code = re.sub(r"(?i)(rank)\s*\(\s*\)", r"\1", code)
            # Of any other method, the object is kept.
            chains = [
                re.sub(r"(\.|->)?[\w:]+\s*\($", "", chain[0]) for chain in _C_CHAIN.finditer(code)
            ]
        return [one for one in dict.fromkeys(chains) if one and not _NO_VARIABLE.fullmatch(one)]

    def assignments(self, expression: str, line: int) -> Iterator[tuple[int, str]]:
        """The lines of that function which set it, with what decides its value there."""
        pattern = re.compile(rf"(?<![\w.%>]){re.escape(expression)}\s*[|&]?=(?!=)([^;]*)")
        for number in self.function_around(line):
            if found := pattern.search(self.text(number, number)):
                around = [b for b in self.branches_near(number) if b.holds(number)]
                conditions = [branch.condition for branch in around[:1] if not branch.is_loop]
                yield number, ", ".join([bracketed(f"({found[1]})")[0][0], *conditions])

    def predicates(self, code: str) -> Iterator[tuple[int, str]]:
        """What decides the results of the short functions of this file that it calls."""
        for name in dict.fromkeys(re.findall(r"(\w+)\s*\(", code)):
            head = re.compile(rf"\b{name}\s*\(([^()]*)\)(?!\s*;)")
            for start in () if name in _HEADED else self._outline[1][1:]:
                is_brace = self.text(start, start).strip() == "{"
                found = head.search(self.text(start - is_brace, start).partition("{")[0])
                lines = self.function_around(start)
                if found and len(lines) <= _LONGEST_PREDICATE:
                    yield from self._results(name, lines, re.findall(r"\b(?!self\b)\w+", found[1]))

    def _results(self, name: str, lines: range, parameters: list[str]) -> Iterator[tuple[int, str]]:
        for number in lines:
            if result := re.search(rf"(?:\breturn\b|\b{name}\s*=)(.*)", self.text(number, number)):
                read = self.expressions(result[1])
                yield from (
                    (number, one) for one in read if re.split(r"\W", one)[0] not in parameters
                )

    @cached_property
    def _counts_of_ranks(self) -> set[str]:
        pattern = r"(?i)mpi_comm_(?:rank|size)\s*\([^,;]*,\s*&?\s*([^,)\s]+)"
        code = "\n".join(self._code)
        in_python = r"(?m)^\s*([\w.]+) *= *[\w.]+\.Get_(?:rank|size)\(\)\s*$"
        return set(re.findall(in_python if self._is_python else pattern, code))

    def holds_rank_or_size(self, expression: str) -> bool:
        return expression in self._counts_of_ranks

    def _ends_loop(self, branch: Branch, near: Sequence[Branch]) -> bool:
        """Whether its last statement leaves the one loop that it is in."""
        last = branch.first + self.text(branch.first, branch.last - 1).rstrip().count("\n")
        around = [other for other in near if other.holds(last)]
        is_own = all(other.holds(branch.first) for other in around)
        is_jump = re.fullmatch(r"\s*(exit|break;|return\b.*)\s*", self.text(last, last))
        return bool(is_jump) and is_own and sum(other.is_loop for other in around) == 1

    @lru_cache(maxsize=1 << 14)  # noqa: B019 (source_of() keeps it anyway)
    def is_unset(self, name: str, declared: int, line: int, has_constructor: bool) -> bool:
        """Whether nothing can have set a local variable by the time that this line runs."""
        word = re.compile(rf"\b{re.escape(name)}\b")
        if not word.search(self.text(declared, declared)):
            return False
        if declared > line or has_constructor:
            return declared > line and not self.is_fortran
        near = self.branches_near(line)
        loops = [branch.last for branch in near if branch.is_loop and branch.holds(line)]
        # The call on the line itself may be about to fill it.
        is_assigned = re.search(rf"{word.pattern}\s*=", self.text(line, line))
        numbers = {*range(declared, max([declared, line if is_assigned else line - 1, *loops]) + 1)}
        for branch in near if len(loops) == 1 else ():
            if branch.first > line and self._ends_loop(branch, near):  # so it has not run
                numbers -= {*range(branch.first + 1, branch.last + 1)}
        code = "\n".join(self.text(number, number) for number in sorted(numbers))
        function = self.function_around(line)
        if re.search(
            r"\b(go ?to|contains|namelist|equivalence)\b", self.text(declared, function.stop)
        ):
            return False
        is_initialised = re.search(rf"{word.pattern}\s*(\[.*?\]\s*)*[=({{:]", code)
        return len(word.findall(code)) == 1 and (self.is_fortran or not is_initialised)


@lru_cache(maxsize=64)
def source_of(path: str) -> Source:
    return Source(path)
