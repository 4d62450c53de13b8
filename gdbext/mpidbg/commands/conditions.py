"""The conditions of breakpoints and watches."""

from __future__ import annotations

import re

import gdb

from ..errors import MpidbgError
from .console import settings
from .names import READ_ONLY

_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_ASSIGNMENT = re.compile(r"(?<![=!<>/])=(?!=)|\+\+|--")  # Fortran's /= compares


def refuse_assignment(text: str) -> None:
    if _ASSIGNMENT.search(_QUOTED.sub("", text)):
        raise MpidbgError(f"{text} would change the program; compare with ==")


def holds(condition: str) -> bool:
    """In the selected frame. Its names must have been resolved."""
    with settings(READ_ONLY):
        return bool(gdb.parse_and_eval(condition))
