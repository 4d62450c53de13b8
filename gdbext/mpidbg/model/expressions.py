"""Picks out the names in an expression, and the expression in a gdb command."""

from __future__ import annotations

import re
from collections.abc import Mapping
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
_ASSIGNMENT = re.compile(r"(?<![=!<>/])=(?!=)|<<=|>>=|\+\+|--")
_COMMAND = re.compile(
    r"\s*(?:with\s.*?\s--\s+)?"
    r"(?:(?P<verb>p|print|inspect|call|out(?:p|pu|put)?|x|pt(?:y|yp|ype)?|whatis|printf)"
    r"(?![\w-])\s*(?:-[a-z].*?\s--(?:\s+|$)|--\s+)?(?:/\w*\s*)?|set\s+var(?:iable)?\s+)"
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
