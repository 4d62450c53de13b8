"""Where the local variables lie in a function's frame. For a worker only, as libdw.py is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache

from ...model import Variable
from .debug_info import FUNCTIONS, INNER_SCOPES, DebugInfo, optimisation_level
from .elf import Elf
from .libdw import At, CallFrames, Die, Op, Operation, Tag

_REGISTER_BYTES = 8


def _offset_from(base: Op, expression: list[Operation]) -> int | None:
    """None unless it does nothing but add constants to that base."""
    codes = [code for code, _ in expression]
    if codes[:1] != [base] or any(code != Op.PLUS_UCONST for code in codes[1:]):
        return None
    return sum(operand for _, operand in expression)


def _declared_in(info: DebugInfo, scope: Die) -> Iterator[Variable]:
    """Those that keep one place in the frame. Arguments on the stack lie beyond its end."""
    for die in scope.children():
        if die.tag in (Tag.VARIABLE, Tag.FORMAL_PARAMETER):
            start = _offset_from(Op.FBREG, die.expression(At.LOCATION))
            if start is not None and start < 0 and (name := die.text(At.NAME)).isidentifier():
                yield Variable(name, start, info.size_of(die) or 0)


@cache
def _slots(info: DebugInfo, scope: Die) -> frozenset[Variable]:
    """Of its variables and those of all scopes within it, without their names."""
    inner = (_slots(info, die) for die in scope.children() if die.tag in INNER_SCOPES)
    return frozenset(one._replace(name="") for one in _declared_in(info, scope)).union(*inner)


def _saved_registers(frames: CallFrames, address: int) -> list[Variable]:
    starts = {_offset_from(Op.CALL_FRAME_CFA, rule) for rule in frames.register_rules(address)}
    return [Variable("", start, _REGISTER_BYTES) for start in sorted(filter(None, starts))]


def _qualified(variable: Variable, is_inner: bool, producer: str, elf: Elf) -> Variable:
    """By the rules of GCC's defer_stack_allocation(), which picks those that may share a place."""
    level = optimisation_level(producer)
    is_alone = (
        not re.search(" -f(stack-protector|sanitize=|hardened)", producer)
        and (level in ("0", "g", "1", "") and not is_inner)
    ) or " -fstack-reuse=none" in producer
    may_be_another = level not in ("0", "g") and (is_inner or elf.may_be_folded)
    return variable._replace(
        may_be_another=may_be_another,
        may_be_lent=may_be_another or not is_alone,
        lends_rarely=bool(re.match(r"GNU C\d", producer)),
    )


def _frame_at(info: DebugInfo, frames: CallFrames, address: int) -> Iterator[Variable]:
    scopes = info.scopes(address)
    # The shim counts from the end of the frame, as GCC does. clang counts from a register.
    if not scopes or _offset_from(Op.CALL_FRAME_CFA, scopes[-1].expression(At.FRAME_BASE)) != 0:
        return
    producer = info.producer(address)
    for scope in scopes:
        for variable in _declared_in(info, scope):
            yield _qualified(variable, scope != scopes[-1], producer, info.elf)
        if scope.tag in FUNCTIONS:
            break
    yield from sorted(_slots(info, scopes[-1]))
    yield from _saved_registers(frames, address)


def local_variables(info: DebugInfo, addresses: Iterable[int]) -> dict[int, tuple[Variable, ...]]:
    """Only those that are in scope have names."""
    frames, found = CallFrames(info.elf.path), {}
    for address in addresses:
        with info.noting_damage():
            found[address] = tuple(_frame_at(info, frames, address))
    return found
