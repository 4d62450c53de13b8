"""Whether a call can have been given something other than the variable at its buffer's address.

An optimiser puts temporaries, which no debug information lists, in the place of a variable that is
not in use yet. It also makes one call out of several, whose variables share a place. But a
statement has to fill its temporary, and a merged call is jumped to. So this looks for either in
x86-64 code. For a worker only, as libdw.py is.
"""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ...errors import DamagedError
from ...model.bindings import entered_call
from .debug_info import DebugInfo
from .elf import Symbol
from .libdw import At, CallFrames, Die, Tag
from .locations import Activation
from .machine_code import Branch, branches, imported_at
from .variables import functions_at
from .x86 import Instruction, instructions

_RBP, _RSP = 6, 7
_LARGEST_FUNCTION = 1 << 20
_PUSHED_BYTES = 128  # of arguments, by which the stack pointer may differ within a statement
_STATEMENT_BYTES, _STATEMENT_LINES = 256, 12
_HELPER_LINES = 2  # after a call's first, on which its buffer may be written
_STANDARD = re.compile("_ZN?K?St")  # C++'s namespace std


@cache
def _instructions(info: DebugInfo, function: Symbol | None) -> list[Instruction]:
    """Empty if they cannot be read."""
    with contextlib.suppress(DamagedError):
        if info.elf.is_x86 and function and function.size <= _LARGEST_FUNCTION:
            code = info.elf.code(function.address, function.size)
            return [one for one in instructions(code, function.address) if not one.is_padding]
    return []


@cache
def _lines_at(info: DebugInfo, address: int) -> dict[Die, int]:
    return dict(info.function_lines(address))


def _is_in_statement(info: DebugInfo, address: int, call: int) -> bool:
    """By their lines in the innermost function, inlined or not, that has both."""
    lines = _lines_at(info, address)
    for depth, (function, line) in enumerate(_lines_at(info, call).items()):
        if function in lines and not (depth and address > call):  # too late to make an argument
            is_near = 0 < call - address < _STATEMENT_BYTES and not info.is_fortran(call)
            return 0 <= lines[function] - line <= (_STATEMENT_LINES if is_near else 0)
    return False


@cache
def _calls(info: DebugInfo, function: Symbol) -> list[Branch]:
    """Those that neither enter MPI nor prepare for a Fortran main program."""
    return [
        branch
        for branch in branches(info.elf, function.address, function.size)
        if branch.is_call
        if (name := imported_at(info.elf, branch.target)) or info.elf.function_at(branch.target)
        if not entered_call(name) and not (name or "").startswith("_gfortran_set_")
    ]


@cache
def other_calls(info: DebugInfo, call: int) -> list[Branch]:
    """Of its statement."""
    function = info.elf.function_at(call)
    others = (one for one in (_calls(info, function) if function else ()) if one.end != call + 1)
    return [one for one in others if _is_in_statement(info, one.address, call)]


def may_get_pointer(info: DebugInfo, call: int) -> bool:
    """Whether its statement calls a function that is not known to return a number."""
    callees = (info.scopes(one.target)[-1:] for one in other_calls(info, call))
    results = (functions[0].plain_type() if functions else None for functions in callees)
    return any(not result or result.tag != Tag.BASE_TYPE for result in results)


@cache
def helpers_of(info: DebugInfo, call: int) -> list[Die]:
    """The program's own functions, inlined or not, that its statement may get a buffer from."""
    scope, (_, line) = info.scopes(call)[0], info.function_lines(call)[0]
    called = [die for one in other_calls(info, call) for die in info.scopes(one.target)[-1:]]
    inlined = [die for at, die in _inlined_in(scope) if 0 <= at - line <= _HELPER_LINES]
    return [die for die in (*called, *inlined) if not _STANDARD.match(die.text(At.LINKAGE_NAME))]


@cache
def _inlined_in(scope: Die) -> list[tuple[int, Die]]:
    """With the line that calls each."""
    inlined = (die for die in scope.children() if die.tag == Tag.INLINED_SUBROUTINE)
    return [(die.number(At.CALL_LINE) or 0, die) for die in inlined]


def _has_loop(info: DebugInfo, code: list[Instruction], call: int) -> bool:
    backwards = (one.target for one in code if one.target and one.target < one.address < call)
    return any(_is_in_statement(info, to, call) for to in backwards)


def _joins(code: list[Instruction], call: int) -> Iterator[tuple[int, list[int]]]:
    """Where paths meet shortly before it, with the instructions that they come from.

    The head of a loop around the call is no such place.
    """
    heads = [one.target for one in code if one.is_conditional and one.address > call and one.target]
    loop = max((head for head in heads if head <= call), default=0)
    sources: dict[int, list[int]] = defaultdict(list)
    for one in code:
        if one.target and 0 <= call - one.target < _STATEMENT_BYTES:
            is_of_loop = one.address < loop <= one.target or (
                one.address > call and one.is_conditional
            )
            sources[one.target] += [] if is_of_loop else [one.address]
    for before, one in zip(code, code[1:]):
        if jumps := sources.get(one.address):
            yield one.address, [*jumps, before.address] if before.goes_on else jumps


def is_merged(info: DebugInfo, call: int, variable: Die | None = None) -> bool:
    """Whether only some of the paths to it come through its statement, or the variable's scope."""

    def is_in_scope(address: int) -> bool:
        return any(v.die == variable for f in functions_at(info, address) for v in f.variables)

    for join, sources in _joins(_instructions(info, info.elf.function_at(call)), call):
        lines = {tuple(_lines_at(info, at).items()) for at in sources}
        if len(lines) > 1 and any(_is_in_statement(info, at, call) for at in sources):
            return True
        if variable and is_in_scope(join) and len(set(map(is_in_scope, sources))) > 1:
            return True
    return False


def _may_touch(frame: Activation, tables: CallFrames, one: Instruction, place: range) -> bool:
    """Whether it reads or writes those addresses, or writes to unknown ones."""
    if one.base in (_RBP, _RSP):
        rule = tables.rule(one.address, ())
        if not rule or not frame.end:
            return True
        if rule.base == one.base:
            return any(frame.end - rule.offset + distance in place for distance in one.distances)
    if one.base == _RSP:  # which may have pushed arguments since
        around = range(place.start - _PUSHED_BYTES, place.stop + _PUSHED_BYTES)
        return any(frame.registers[_RSP] + distance in around for distance in one.distances)
    return one.may_store


def may_be_given_another(
    frame: Activation, tables: CallFrames, variable: Die, place: range
) -> bool:
    """Than the variable, which has that place. True wherever the code cannot be read."""
    info, call = frame.info, frame.addresses[0]
    code = _instructions(info, info.elf.function_at(call))
    if not code or other_calls(info, call) or _has_loop(info, code, call):
        return True
    if is_merged(info, call, variable):
        return True
    accesses = (one for one in code if one.base in (_RBP, _RSP) or one.may_store)
    return any(
        _is_in_statement(info, one.address, call) and _may_touch(frame, tables, one, place)
        for one in accesses
    )
