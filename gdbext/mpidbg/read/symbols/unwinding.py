"""Unwinds copies of the top of a stack, by the unwind tables of the files on it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ...errors import DamagedError
from ...model.code import Address, Module
from .elf import shared_elf
from .libdw import CallFrames, FrameRule
from .worker import in_worker

IS_ARM = os.uname().machine == "aarch64"
FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER = (29, 30, 31) if IS_ARM else (6, 16, 7)

_DEEPEST, _DEEPEST_SAMPLE = 256, 32
_ADDRESS_MASK = (1 << 48) - 1  # aarch64 may sign a return address in the bits above
# For the vDSO, which has no file, and keeps frame pointers.
_BY_FRAME_POINTER = FrameRule(FRAME_POINTER, 16, {FRAME_POINTER: -16, RETURN_ADDRESS: -8}, set())

Locator = Callable[[int, bool], Address]


class StackCopy(NamedTuple):
    pc: int
    registers: dict[int, int]  # those that are known, by DWARF's numbers
    data: bytes  # from the stack pointer up


class _Walk(NamedTuple):
    frames: list[tuple[int, Address]]  # with their program counters
    is_whole: bool  # it has reached the frame that started the thread


@cache
def _tables(path: str) -> CallFrames:
    return CallFrames(path)


@cache
def _rule_in(module: Module, instruction: int) -> FrameRule | None:
    with contextlib.suppress(OSError, ValueError, DamagedError):
        if module.build_id in ("", shared_elf(module.path).build_id):  # or else it was rebuilt
            return _tables(shared_elf(module.path).path).rule(
                instruction, (FRAME_POINTER, RETURN_ADDRESS)
            )
    return None


def _rule_at(address: Address) -> FrameRule | None:
    if not address.module:
        return _BY_FRAME_POINTER if address.exact else None
    return _rule_in(address.module, address.instruction)


def _walk(copy: StackCopy, locate: Locator, deepest: int) -> _Walk:
    pc, registers = copy.pc, dict(copy.registers)
    frames: list[tuple[int, Address]] = []
    while pc and len(frames) < deepest:
        frames.append((pc, address := locate(pc, not frames)))
        rule = _rule_at(address)
        if rule and RETURN_ADDRESS in rule.undefined:
            return _Walk(frames, is_whole=True)
        if not rule or rule.base not in registers:
            break
        registers[STACK_POINTER] = end = registers[rule.base] + rule.offset
        for register, offset in rule.saved.items():
            # In an epilogue, the table still has the slot of a register that is restored.
            if (at := end + offset - copy.registers[STACK_POINTER]) >= 0:
                registers[register] = int.from_bytes(copy.data[at : at + 8], "little")
        pc = registers.pop(RETURN_ADDRESS, 0) & _ADDRESS_MASK
    return _Walk(frames, is_whole=False)


def unwind(copies: Sequence[StackCopy], locate: Locator) -> list[tuple[Address, ...]]:
    """Each for as far as the copy and its registers reach."""

    def addresses(copy: StackCopy) -> tuple[Address, ...]:
        return tuple(address for _, address in _walk(copy, locate, _DEEPEST_SAMPLE).frames)

    return in_worker(lambda: [*map(addresses, copies)]) if copies else []


def whole_stacks(processes: Sequence[tuple[Sequence[StackCopy], Locator]]) -> list[list[list[int]]]:
    """For each process, the program counters of all its stacks, or none if one is cut short."""

    def stacks(copies: Sequence[StackCopy], locate: Locator) -> list[list[int]]:
        walks = [_walk(copy, locate, _DEEPEST) for copy in copies]
        is_whole = all(walk.is_whole for walk in walks)
        return [[pc for pc, _ in walk.frames] for walk in walks] if is_whole else []

    return in_worker(lambda: [stacks(*process) for process in processes]) if processes else []
