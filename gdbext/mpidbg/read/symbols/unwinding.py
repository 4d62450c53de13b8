"""Unwinds copies of the top of a stack, by the unwind tables of the files on it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...model.code import Address
from .libdw import CallFrames, FrameRule
from .worker import in_worker

IS_ARM = os.uname().machine == "aarch64"
FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER = (29, 30, 31) if IS_ARM else (6, 16, 7)

_DEEPEST = 32
_ADDRESS_MASK = (1 << 48) - 1  # aarch64 may sign a return address in the bits above
# For the vDSO, which has no file, and keeps frame pointers.
_BY_FRAME_POINTER = FrameRule(FRAME_POINTER, 16, {FRAME_POINTER: -16, RETURN_ADDRESS: -8})

Locator = Callable[[int, bool], Address]


class StackCopy(NamedTuple):
    pc: int
    registers: dict[int, int]  # those that are known, by DWARF's numbers
    data: bytes  # from the stack pointer up


@cache
def _tables(path: str) -> CallFrames:
    return CallFrames(path)


def _rule_at(address: Address) -> FrameRule | None:
    if not address.module:
        return _BY_FRAME_POINTER if address.exact else None
    if not os.path.isfile(address.module.path):
        return None
    return _tables(address.module.path).rule(address.instruction, (FRAME_POINTER, RETURN_ADDRESS))


def _walk(copy: StackCopy, locate: Locator) -> Iterator[Address]:
    pc, registers = copy.pc, dict(copy.registers)
    for depth in range(_DEEPEST):
        yield (address := locate(pc, not depth))
        rule = _rule_at(address)
        if not rule or rule.base not in registers:
            return
        registers[STACK_POINTER] = end = registers[rule.base] + rule.offset
        for register, offset in rule.saved.items():
            # In an epilogue, the table still has the slot of a register that is restored.
            if (at := end + offset - copy.registers[STACK_POINTER]) >= 0:
                registers[register] = int.from_bytes(copy.data[at : at + 8], "little")
        if not (pc := registers.pop(RETURN_ADDRESS, 0) & _ADDRESS_MASK):
            return


def unwind(copies: Sequence[StackCopy], locate: Locator) -> list[tuple[Address, ...]]:
    """Each for as far as the copy and its registers reach."""
    return in_worker(lambda: [tuple(_walk(copy, locate)) for copy in copies]) if copies else []
