"""Finds the statement that a source line is part of, and puts it on one line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from ...model.ownership import is_fortran

_FARTHEST = 60  # lines, before and after
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_C_TEXT = re.compile(
    r'(?P<comment>//[^\n]*|/\*.*?\*/)|R"(\w*)\(.*?\)\2"|\b\d+(?:\'\w+)+|' + _STRING, re.DOTALL
)
_PYTHON_TEXT = re.compile(
    r"""(?P<comment>#[^\n]*)|("{3}|'{3})(?:\\.|[^\\])*?\2|(?P<key>\[["']\w+["']\])|""" + _STRING,
    re.DOTALL,
)
# A string that is continued ends before its ampersand.
_FORTRAN_TEXT = re.compile(r"""(?P<comment>![^\n]*)|(['"])[^\n]*?(?:\2|(?=& *$))""", re.MULTILINE)
_FIXED_COMMENT = re.compile(r"^[cC*!].*", re.MULTILINE)
_FIXED_MARK = re.compile(r" {5}[^\s0]|\t[1-9]")
_FREE_START = re.compile(r"^ {0,4}[^\s\d#cC*!dD]", re.MULTILINE)
_C_TOKEN = re.compile(r"\w+|::|\S")
_CONTROL = "if", "for", "while", "switch", "catch", "constexpr"
_FILLER = "\1"  # stands for each character of a string


def has_fixed_form_suffix(path: str) -> bool:
    return path.lower().endswith((".f", ".for", ".ftn", ".f77"))


def _masked(text: str, pattern: re.Pattern[str]) -> str:
    """As long as before, with blanks for comments and filler for strings other than keys."""

    def mask(found: re.Match[str]) -> str:
        filler = " " if found["comment"] else _FILLER
        return found[0] if found.lastgroup == "key" else re.sub(".", filler, found[0])

    return pattern.sub(mask, text)


def _is_in_string(line: str, following: str) -> bool:
    return line.endswith(_FILLER) and following.startswith(_FILLER)


def _python_ends(code: Sequence[str]) -> Iterator[bool]:
    depth = 0
    for line, following in zip(code, [*code[1:], ""]):
        depth = max(depth + sum(map(line.count, "([{")) - sum(map(line.count, ")]}")), 0)
        yield not (depth or line.endswith("\\") or _is_in_string(line, following))


def _free_form_ends(code: Sequence[str]) -> Iterator[bool]:
    return (not line.rstrip().endswith("&") for line in code)


def _fixed_form_ends(code: Sequence[str]) -> Iterator[bool]:
    return (not _FIXED_MARK.match(following) for following in [*code[1:], ""])


def _holds_statements(tokens: Sequence[str], opening: int) -> bool:
    """Whether a brace begins a block, and not a list of values."""
    if opening and tokens[opening - 1] in ("=", ",", "(", "return"):
        return False
    rest = tokens[opening:]
    for token, depth in zip(rest, accumulate((t == "{") - (t == "}") for t in rest)):
        if token == ";" or not depth:
            return token == ";" or rest[1] == "}"
    return True


def _c_ends(code: Sequence[str]) -> Iterator[bool]:
    lines = [_C_TOKEN.findall(line) for line in code]
    tokens = [token for line in lines for token in line]
    opened: list[str] = []  # each "block", "header" (of an `if` or a loop) or "values"
    at, is_complete = 0, True
    for line, following in zip(lines, [*lines[1:], [";"]]):
        for token in line:
            is_complete = token in (";", "else", "do")
            if token in ("(", "["):
                opened.append("header" if at and tokens[at - 1] in _CONTROL else "values")
            elif token == "{":
                is_complete = _holds_statements(tokens, at)
                opened.append("block" if is_complete else "values")
            elif token in (")", "]", "}"):
                is_complete = opened.pop() != "values" if opened else token == "}"
            while token == ";" and opened and opened[-1] == "values":  # #if has opened two
                opened.pop()
            at += 1
        is_label = line[-1] == ":" and (len(line) == 2 or line[0] == "case")
        # A function's head, or a macro without a semicolon.
        stands_alone = line[-1] == ")" and (following[0] == "{" or following[0].isidentifier())
        is_outside = not opened or opened[-1] == "block"
        yield is_outside and (is_complete or is_label or stands_alone or line[-1] == "\\")


class Statements:
    """Those of one file, whose name tells its language."""

    def __init__(self, path: str, lines: Sequence[str]) -> None:
        self.lines = lines
        self._text = "\n".join(lines)
        self.is_fortran = is_fortran(path)
        self._is_fixed = has_fixed_form_suffix(path) and not _FREE_START.search(self._text)
        self.is_python = path.endswith(".py") or self._text.startswith("#!")

    @cached_property
    def code(self) -> list[str]:
        """Without comments, directives and the content of strings."""
        text = self._text
        if self.is_python:
            return _masked(text, _PYTHON_TEXT).split("\n")
        if self._is_fixed:
            text = re.sub(r"(?m)^ {5}\S", "     +", _FIXED_COMMENT.sub("", text))
        lines = _masked(text, _FORTRAN_TEXT if self.is_fortran else _C_TEXT).split("\n")
        return ["" if line.lstrip().startswith("#") else line for line in lines]

    def _ends(self) -> Callable[[Sequence[str]], Iterator[bool]]:
        """What tells of each line of code whether a statement ends with it."""
        if self.is_fortran:
            return _fixed_form_ends if self._is_fixed else _free_form_ends
        return _python_ends if self.is_python else _c_ends

    def joined(self) -> Iterator[tuple[int, int, str]]:
        """The first line, the last line and the code of each Fortran or Python statement."""
        coded = [i for i, line in enumerate(self.code) if line.strip()]
        pieces: list[int] = []
        for at, ends in zip(coded, self._ends()([self.code[i] for i in coded])):
            pieces.append(at)
            if ends:
                text = " ".join(self.code[i].removeprefix("     +") for i in pieces)
                yield pieces[0] + 1, at + 1, text.replace("&", " ")
                pieces = []

    def _around(self, index: int) -> list[int]:
        first = 0 if self.is_python else max(index - _FARTHEST, 0)
        near = range(first, min(index + _FARTHEST, len(self.lines)))
        coded = [i for i in near if self.code[i].strip()]
        statement: list[int] = []
        for at, ends in zip(coded, self._ends()([self.code[i] for i in coded])):
            statement.append(at)
            if ends and at >= index:
                break
            if ends:
                statement = []
        return statement if index in statement else [index]

    def _piece(self, index: int, is_first: bool, is_last: bool) -> str:
        """Only the last line keeps its comment, which would swallow the others."""
        text = self.lines[index]
        if not is_last:
            text = text[: len(self.code[index].rstrip())]
            text = text.removesuffix("&" if self.is_fortran else "\\")
        if self._is_fixed and not is_first and (mark := _FIXED_MARK.match(text)):
            return text[mark.end() :]
        return text.lstrip().removeprefix("&") if self.is_fortran else text

    def at(self, number: int) -> str:
        """The first line has the number 1."""
        indices = self._around(number - 1)
        pieces = (self._piece(i, i == indices[0], i == indices[-1]).strip() for i in indices)
        return " ".join(re.sub(r"(?<=[(\[])\n|\n(?=[)\]])", "", "\n".join(pieces)).split())
