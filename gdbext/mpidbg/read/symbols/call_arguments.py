"""Whether a call in x86-64 code has an argument at some position. For a worker only.

Without an interface, a Fortran call that is one argument short still compiles, and the procedure
takes whatever lies in that register or on the stack. So this follows the code backwards from the
call. The argument is missing if no way to the call sets its place. In any doubt, it is there.
"""

from __future__ import annotations

import contextlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...errors import DamagedError
from .debug_info import DebugInfo, optimisation_level
from .elf import Symbol
from .libdw import At, Tag
from .machine_code import call_before, imported_at, with_tail_calls
from .x86 import Instruction, instructions, opcodes

# By DWARF's numbers.
_ARGUMENTS, _KEPT, _SP = (5, 4, 1, 2, 8, 9), (3, 6, 12, 13, 14, 15), 7
_RAX, _RDX = 0, 1
_WORD_BYTES = 8
_NEAR_BYTES, _LONGEST_INSTRUCTION, _LARGEST_FUNCTION = 160, 15, 1 << 20
_MOST_STEPS = 20_000
_HIDDEN_PARAMETERS = 2  # of a function, for its result

_WRITES_RM = opcodes(
    "0 1 8 9 10 11 18 19 20 21 28 29 30 31 58-5f 80-83 88 89 b0-bf c0 c1 c6 c7 d0-d3 fe 190-19f"
)
_WRITES_REG = opcodes(
    "2 3 a b 12 13 1a 1b 22 23 2a 2b 32 33 63 69 6b 8a 8b 8d 140-14f 1af 1b6 1b7 1be 1bf"
)
_WRITES_RAX = opcodes("4 5 c d 24 25 2c 2d 34 35 98")
_WRITES_NONE = opcodes(
    "38-3d 50-57 68 6a 70-7f 84 85 90 a8 a9 d8-de e9 eb 110-117 11e 11f 128-12b 12e 12f 151-170 177"
    " 17f 180-18f 1c2 1c6 1d6 1ef 218 219 296-2bf"
)
_PUSHES, _POPS = opcodes("50-57 68 6a"), opcodes("58-5f")
_MOVE, _CALL, _INDIRECT, _MULTIPLY, _WITH_CONSTANT = 0x89, 0xE8, 0xFF, 0xF7, (0x81, 0x83)
_ADD, _SUBTRACT, _COMPARE, _CALL_SELECTOR, _JUMP_SELECTOR, _PUSH_SELECTOR = 0, 5, 7, 2, 4, 6


class _Place(NamedTuple):
    """Where the argument has to be before an instruction."""

    register: int | None
    offset: int = 0  # from the stack pointer, if it is in none


def _may_write(one: Instruction, register: int) -> bool:
    if one.opcode in _WRITES_RM:
        return one.rm == register and not (
            one.opcode in _WITH_CONSTANT and one.selector == _COMPARE
        )
    if one.opcode in _WRITES_REG:
        return one.reg == register
    if one.opcode in (_MULTIPLY, _INDIRECT):
        return register == one.rm or (one.opcode == _MULTIPLY and register in (_RAX, _RDX))
    return register == _RAX if one.opcode in _WRITES_RAX else one.opcode not in _WRITES_NONE


def _is_call(one: Instruction) -> bool:
    return one.opcode == _CALL or (one.opcode, one.selector) == (_INDIRECT, _CALL_SELECTOR)


def _on_stack_before(one: Instruction, offset: int) -> _Place | bool:
    if one.opcode in _PUSHES or (one.opcode, one.selector) == (_INDIRECT, _PUSH_SELECTOR):
        if offset:
            return _Place(None, offset - _WORD_BYTES)
        # A prologue pushes what the function's caller had in that register.
        return _Place(one.rm) if one.opcode < min(_POPS) and one.rm in _KEPT else True
    if one.opcode in _POPS:
        return _Place(None, offset + _WORD_BYTES)
    if one.opcode in _WITH_CONSTANT and one.rm == _SP and one.selector in (_ADD, _SUBTRACT):
        offset += one.constant if one.selector == _ADD else -one.constant
        return offset >= 0 and _Place(None, offset)
    reach = _WORD_BYTES if one.opcode < 0x100 else 8 * _WORD_BYTES  # a vector's
    is_near = one.base == _SP and any(at <= offset < at + reach for at in one.distances)
    return (is_near and one.may_store) or _may_write(one, _SP) or _Place(None, offset)


class _Code:
    """Some instructions of one function."""

    def __init__(self, info: DebugInfo, function: Symbol, code: Sequence[Instruction]) -> None:
        self._info, self._function = info, function
        self._is_unoptimised = optimisation_level(info.producer(function.address)) == "0"
        self._code = [one for one in code if not one.is_padding]
        self._starts_function = code[0].address == function.address
        self._addresses = [one.address for one in self._code]
        self._jumps: dict[int, list[int]] = defaultdict(list)  # by indices
        self._switches: list[int] = []
        for index, one in enumerate(self._code):
            if one.target is not None and code[0].address <= one.target <= code[-1].address:
                self._jumps[bisect_left(self._addresses, one.target)].append(index)
            elif (one.opcode, one.selector) == (_INDIRECT, _JUMP_SELECTOR):
                self._switches.append(index)

    def _sources(self, index: int) -> list[int]:
        """What may run just before it. A case of a switch may follow a call that never returns."""
        sources = self._jumps.get(index, [])
        if not index:
            return sources
        previous = self._code[index - 1]
        goes_on = previous.goes_on and index - 1 not in self._switches
        switches = self._switches if not goes_on or _is_call(previous) else []
        return [*sources, *switches, *([index - 1] if goes_on else [])]

    def _clobbers(self, call: Instruction) -> bool:
        """An optimiser knows which registers the functions of its own file leave alone."""
        target = call.address + 5 + call.constant
        is_foreign = call.opcode != _CALL or bool(imported_at(self._info.elf, target))
        return is_foreign or self._is_unoptimised

    def _before(self, one: Instruction, place: _Place) -> _Place | bool:
        """Or else whether this instruction shows that it is set."""
        if _is_call(one):
            is_kept = place.register in _KEPT or (place.register and not self._clobbers(one))
            return place if is_kept else False
        if place.register is None:
            return _on_stack_before(one, place.offset)
        is_copied = one.opcode == _MOVE and one.reg == place.register and one.rm in _ARGUMENTS
        if is_copied and self._is_unoptimised and one.reg in _ARGUMENTS:
            return False  # it only carried another argument, since such code loads each anew
        return _may_write(one, place.register) or place

    def _is_parameter(self, place: _Place) -> bool:
        """At the function's start. It may be passing one of its own on."""
        scopes = self._info.scopes(self._function.address)
        if (
            place.register in _KEPT
            or not scopes
            or not self._info.is_fortran(self._function.address)
        ):
            return place.register not in _KEPT
        count = sum(child.tag == Tag.FORMAL_PARAMETER for child in scopes[-1].children())
        count += _HIDDEN_PARAMETERS if scopes[-1].has(At.TYPE) else 0
        if place.register is None:
            return count > len(_ARGUMENTS)
        return place.register in _ARGUMENTS[:count]

    def sets(self, call: int, place: _Place) -> bool | None:
        """None if some way to the call comes from other code."""
        pending, is_whole = [(self._addresses.index(call), place)], True
        seen: set[tuple[int, _Place | bool]] = set()
        while pending and len(seen) < _MOST_STEPS:
            index, place = pending.pop()
            sources = self._sources(index)
            is_start = not index and self._starts_function
            if is_start and self._is_parameter(place):
                return True
            is_whole &= bool(sources) or is_start
            for source in sources:
                before = self._before(self._code[source], place)
                if before is True:
                    return True
                if before and (source, before) not in seen:
                    seen.add((source, before))
                    pending.append((source, before))
        return False if is_whole and not pending else None


def _decoded(info: DebugInfo, function: Symbol, start: int, end: int) -> _Code:
    return _Code(info, function, list(instructions(info.elf.code(start, end - start), start)))


@cache
def _whole(info: DebugInfo, function: Symbol) -> _Code:
    return _decoded(info, function, function.address, function.address + function.size)


def passes_argument(info: DebugInfo, return_address: int, position: int) -> bool | None:
    """None if the code does not tell."""
    elf = info.elf
    call = call_before(elf, return_address) if elf.is_x86 else None
    branch = with_tail_calls(elf, call)[0] if call else None
    function = elf.function_at(branch.address) if branch else None
    if not branch or not function or not imported_at(elf, branch.target):
        return None
    words = position - len(_ARGUMENTS) + (not branch.is_call)  # a jump keeps the return address
    is_in_register = position < len(_ARGUMENTS)
    place = _Place(_ARGUMENTS[position]) if is_in_register else _Place(None, words * _WORD_BYTES)
    # Nearly always it is set just before. Decoding falls into step from wherever it starts.
    near = max(function.address, branch.address - _NEAR_BYTES)
    for start in range(near, min(near + _LONGEST_INSTRUCTION, branch.address)):
        with contextlib.suppress(DamagedError, ValueError, IndexError):
            if _decoded(info, function, start, branch.end).sets(branch.address, place):
                return True
            break
    with contextlib.suppress(DamagedError, ValueError, IndexError):
        if function.size <= _LARGEST_FUNCTION:
            return _whole(info, function).sets(branch.address, place)
    return None
