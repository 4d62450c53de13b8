"""Evaluates the expressions of scripts."""

from __future__ import annotations

from typing import Any

import gdb

from ...errors import MpidbgError
from ...read.cpython.values import plain
from ...snapshot.gdb_interface import Target
from ..console import settings
from ..ranks.inferiors import keeping_selection, select_target
from ..values.conversion import as_python
from ..values.python_values import python_lookup
from .names import READ_ONLY, lookup


@settings(READ_ONLY)
def value_of(expression: str) -> Any:
    """Its names are sought from the selected frame outward."""
    if found := python_lookup(expression):
        return plain(found.value)
    try:
        return as_python(lookup(expression))
    except (gdb.error, ValueError, RuntimeError) as error:
        raise MpidbgError(f"{expression}: {error}") from None


def evaluate(target: Target, expression: str) -> Any:
    if target.core and not target.program:
        raise MpidbgError(f"the program of {target.core} is gone or was rebuilt")
    with keeping_selection():
        select_target(target)
        return value_of(expression)
