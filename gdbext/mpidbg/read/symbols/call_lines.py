"""The lines of the call by which a stack leaves the user's code, where the line table misleads.

It has nothing of the functions that left by a tail call, and gfortran gives some calls the line of
the construct around them. For a worker only, as libdw.py is.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ...model.bindings import fortran_call
from ...model.ownership import is_fortran
from .debug_info import DebugInfo, SourceLine, optimisation_level
from .elf import Symbol
from .fortran import true_lines
from .machine_code import Branch, branches, call_before, imported_at, with_tail_calls
from .names import function_name


class OutgoingCall(NamedTuple):
    lines: list[SourceLine]  # innermost first; a tail caller counts as inlined into its caller
    callee: str | None = None  # if it is in another file


@cache
def _fortran_lines(
    info: DebugInfo, function: Symbol, target: int, file: str, name: str
) -> dict[int, int]:
    """By address, of all calls of one procedure in a function."""
    calls = (b for b in branches(info.elf, function.address, function.size) if b.target == target)
    given = {
        call.address: lines[0].line or 0
        for call in calls
        if (lines := info.lines(call.address)) and lines[0].file == file
    }
    is_unoptimised = optimisation_level(info.producer(function.address)) == "0"
    return dict(zip(given, true_lines(file, name, list(given.values()), is_unoptimised)))


def _lines_of(info: DebugInfo, branch: Branch) -> list[SourceLine]:
    lines = info.lines(branch.end - 1)
    file = lines[0].file if lines else None
    if not file or not is_fortran(file):
        return lines
    name = fortran_call(imported_at(info.elf, branch.target) or "")
    if name and (function := info.elf.function_at(branch.address)):
        true = _fortran_lines(info, function, branch.target, file, name.lower())
        lines[0] = lines[0]._replace(line=true.get(branch.address, lines[0].line))
    return lines


def outgoing_call(info: DebugInfo, return_address: int) -> OutgoingCall | None:
    """None unless it is a direct call with a line."""
    call = call_before(info.elf, return_address)
    if not call or not (own := _lines_of(info, call)):
        return None
    chain = with_tail_calls(info.elf, call)
    callee = imported_at(info.elf, chain[0].target)
    return OutgoingCall(
        [*(line for jump in chain[:-1] for line in _lines_of(info, jump)), *own],
        function_name(callee) if callee else None,
    )
