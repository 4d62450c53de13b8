"""Picks out the names in an expression, and the expression in a gdb command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_COMMON = r"""\$\w*|\d\w*(?:\.\d\w*)?|(?P<name>[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*)"""
_C_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?:\.|->|::|\b(?:struct|class|union|enum)\s)\s*\w+"""
    rf"|\w+(?=\s*\*[\s*]*[)>])|{_COMMON}"  # the type of a cast comes before a star
)
_FORTRAN_TOKEN = re.compile(
    rf"""'[^']*'|"(?:\\.|[^"\\])*"|%\s*\w+|\.[A-Za-z]+\.|\.\d*[dDeE][-+]?\d+|{_COMMON}"""
)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LITERAL = re.compile(rf"{_QUOTED.pattern}|(?<![\w$])(\d+\.?\d*(?:[eE][-+]?\d+)?)_\w+")
_LOGIC = re.compile(rf"{_QUOTED.pattern}|[(),]|\.(?:and|or|not|n?eqv|xor)\.", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?<![=!<>/])=(?!=)|<<=|>>=|\+\+|--")
_COMMAND = re.compile(
    r"\s*(?:with\s.*?\s--\s+)?"
    r"(?:(?P<verb>p|print|inspect|call|out(?:p|pu|put)?|x|pt(?:y|yp|ype)?|whatis|printf)"
    r'(?![\w-])(?:(?<=printf)\s*"(?:\\.|[^"\\])*")?'  # a format is no literal of the language
    r"\s*(?:-[a-z].*?\s--(?:\s+|$)|--\s+)?(?:/\w*\s*)?|set\s+var(?:iable)?\s+)"
)


class Name(NamedTuple):
    """One that may be a variable's."""

    start: int
    text: str
    before_parenthesis: bool  # so it is called, or is a Fortran array

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def names_in(expression: str, language: str) -> list[Name]:
    tokens = (_FORTRAN_TOKEN if language == "fortran" else _C_TOKEN).finditer(expression)
    return [
        Name(token.start(), token[0], expression[token.end() :].lstrip().startswith("("))
        for token in tokens
        if token["name"]
    ]


def with_names_replaced(expression: str, texts: Mapping[Name, str]) -> str:
    for name in sorted(texts, reverse=True):
        rest = expression[name.end :]
        # In Fortran, gdb would take the `i:j` of `a(i:j)` for one name.
        space = " " if rest.startswith(":") else ""
        expression = f"{expression[: name.start]}{texts[name]}{space}{rest}"
    return expression


def fortran_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def with_plain_literals(expression: str) -> str:
    """gdb can read neither Fortran's 1.0_dp nor its "text"."""

    def plain(found: re.Match[str]) -> str:
        is_text = found[0].startswith('"')
        return fortran_string(found[0][1:-1]) if is_text else found[1] or found[0]

    return _LITERAL.sub(plain, expression)


def right_operands(expression: str) -> Iterator[tuple[int, int]]:
    """Where those of Fortran's logical operators start and end. None lies within another."""
    start, depth = None, 0
    for mark in _LOGIC.finditer(expression):
        is_operator = mark[0].startswith(".")
        if start is not None and not depth and (is_operator or mark[0] in ",)"):
            if expression[start : mark.start()].strip():  # as it is not before a `.not.`
                yield start, mark.start()
            start = None
        if start is not None:
            depth += (mark[0] == "(") - (mark[0] == ")")
        elif is_operator:
            start = mark.end()
    if start is not None:
        yield start, len(expression)


def changes_program(expression: str, language: str = "fortran") -> bool:
    """`/=` compares in Fortran, and assigns in C."""
    code = _QUOTED.sub("", expression)
    return bool(_ASSIGNMENT.search(code)) or (language != "fortran" and "/=" in code)


class ExpressionCommand(NamedTuple):
    verb: str  # as it was typed; empty for `set var`
    head: str  # with the options and the format
    expression: str


def expression_command(command: str) -> ExpressionCommand | None:
    """None for a command that takes no expression."""
    found = _COMMAND.match(command)
    return found and ExpressionCommand(found["verb"] or "", found[0], command[found.end() :])
