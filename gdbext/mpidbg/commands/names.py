"""Finds what the names in a user's expression mean, as the programmer would read them."""

from __future__ import annotations

import re
from itertools import dropwhile
from typing import NamedTuple

import gdb

from ..errors import MpidbgError
from .console import settings
from .inferiors import frames, is_users
from .values import LARGE_VALUES, retry_in_c

READ_ONLY = {"may-write-memory": "off", "may-call-functions": "off", **LARGE_VALUES}
_NAME = re.compile(r"(?<![\w$.%>:'\"])[A-Za-z_]\w*")


class Resolved(NamedTuple):
    expression: str  # for gdb to evaluate in the frame that is now selected
    where: str  # such as "in solve()"; empty for the frame where the search began


def _is_local(name: str, frame: gdb.Frame) -> bool:
    try:
        symbol, is_member = gdb.lookup_symbol(name, frame.block())
    except RuntimeError:
        return False
    return is_member or bool(symbol and (symbol.is_variable or symbol.is_argument))


def resolve(expression: str) -> Resolved:
    """Searches outward from the selected frame, and selects the one that has the names."""
    start, names = gdb.selected_frame(), _NAME.findall(expression)
    outer = filter(is_users, dropwhile(lambda frame: frame != start, frames()))
    best = max([start, *outer], key=lambda frame: sum(_is_local(name, frame) for name in names))
    best.select()
    return Resolved(expression, "" if best == start else f"in {best.name()}()")


def resolve_at(pc: int, expression: str) -> str:
    """Text that means `expression` whenever the selected inferior is stopped at `pc`."""
    return expression


def lookup(expression: str) -> gdb.Value:
    """Resolves and evaluates, with no write to the rank and no call into it."""
    try:
        with settings(READ_ONLY):
            return retry_in_c(gdb.parse_and_eval, resolve(expression).expression)
    except gdb.error as error:
        raise MpidbgError(f"{expression}: {error}") from None
