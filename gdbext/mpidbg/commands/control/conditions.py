"""Evaluates the conditions of breakpoints and watches, and the expressions of displays."""

from __future__ import annotations

import contextlib

import gdb

from ...errors import MpidbgError
from ...model.expressions import names_in
from ..console import settings
from ..lookup import names, subscripts  # noqa: F401 (it registers itself)
from ..lookup.scopes import scope_of


def language_here() -> str:
    scope = scope_of(gdb.selected_frame())
    return scope.language if scope else "c"


def holds(condition: str) -> bool:
    """In the selected frame. Its names must have been resolved."""
    with settings(names.READ_ONLY):
        return bool(gdb.parse_and_eval(condition))


def value_in_scope(expression: str) -> gdb.Value:
    """Where the user's `step` is out of scope, gdb would compute with libc's function."""
    value = names.lookup(expression)
    for name in names_in(expression, language_here()):
        with contextlib.suppress(gdb.error):
            is_function = gdb.parse_and_eval(name.text).type.code == gdb.TYPE_CODE_FUNC
            if is_function and not name.before_parenthesis and not names.resolve(name.text).place:
                raise MpidbgError(f"no variable {name.text} is in scope, only a function")
    return value
