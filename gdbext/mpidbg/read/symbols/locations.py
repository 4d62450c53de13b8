"""Works out DWARF's locations from the little that the shim has noted of a moment.

That is each frame's callee-saved registers, and those words of memory that lead to the buffer. So
any other word is known to lead elsewhere, while any other register is lost. For a worker only.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from .debug_info import DebugInfo
from .libdw import At, Die, Op, Operation, Tag

_WORD_BYTES = 8
_REGISTERS = 32
_ARITHMETIC: dict[int, Callable[[int, int], int]] = {
    Op.AND: operator.and_,
    Op.MINUS: operator.sub,
    Op.MUL: operator.mul,
    Op.PLUS: operator.add,
    Op.SHL: lambda value, bits: value << min(bits, 64),
}


class _LostError(Exception):
    """The expression needs what nobody has kept."""


class _ElsewhereError(Exception):
    """The expression goes through a word that does not lead to the buffer."""


class Place(NamedTuple):
    """Where a variable is: in memory, or else with these of its words by their offsets."""

    address: int | None = None
    words: tuple[tuple[int, int], ...] = ()
    is_lost: bool = False


@dataclass
class Activation:
    """A function that is running, or that has left by a tail call."""

    info: DebugInfo
    addresses: tuple[int, ...]  # in its file, at each of which the registers hold
    bias: int
    registers: Mapping[int, int]  # by DWARF's numbers
    end: int | None  # of its frame
    memory: Mapping[int, int]
    caller: Activation | None = None  # if that called this very function

    def _register(self, number: int) -> int:
        if number not in self.registers:
            raise _LostError
        return self.registers[number]

    def _frame_base(self) -> int:
        function = self.info.scopes(self.addresses[0])[-1]
        steps = function.location(At.FRAME_BASE, self.addresses[0])
        if any(step.code == Op.FBREG for step in steps):
            raise _LostError
        return self._run(steps)[0]

    def _at_entry(self, register: int) -> int:
        """The caller says how to work out again what it passed."""
        caller = self.caller
        steps = _arguments(self.info, caller.addresses[0]).get(register) if caller else None
        if not caller or not steps:
            raise _LostError
        return caller._run(steps)[0]

    def _operand(self, code: int, number: int) -> int:
        """Of the operations that only push one."""
        if Op.LIT0 <= code < Op.LIT0 + _REGISTERS:
            return code - Op.LIT0
        if Op.CONST1U <= code <= Op.CONSTS:
            return number
        if Op.BREG0 <= code < Op.BREG0 + _REGISTERS:
            return self._register(code - Op.BREG0) + number
        if code == Op.ADDR:
            return self.bias + number
        if code == Op.FBREG:
            return self._frame_base() + number
        if code == Op.ENTRY_VALUE:
            return self._at_entry(number)
        if code == Op.CALL_FRAME_CFA and self.end:
            return self.end
        raise _LostError

    def _run(self, steps: list[Operation]) -> tuple[int, bool]:
        """The result, and whether it is a value rather than an address."""
        stack: list[int] = []
        for code, number in steps:
            if Op.REG0 <= code < Op.REG0 + _REGISTERS:
                return self._register(code - Op.REG0), True
            if code == Op.STACK_VALUE and stack:
                return stack[-1], True
            if code == Op.DEREF and stack:
                if stack[-1] not in self.memory:
                    raise _ElsewhereError
                value = self.memory[stack.pop()]
            elif code == Op.PLUS_UCONST and stack:
                value = stack.pop() + number
            elif code in _ARITHMETIC and len(stack) > 1:
                value = _ARITHMETIC[code](stack.pop(-2), stack.pop())
            else:
                value = self._operand(code, number)
            stack.append(value % 2**64)
        if not stack:
            raise _LostError
        return stack[-1], False

    def _whole(self, steps: list[Operation]) -> Place:
        try:
            result, is_value = self._run(steps)
        except _LostError:
            return Place(is_lost=True)
        except _ElsewhereError:
            return Place()
        return Place(words=((0, result),)) if is_value else Place(result)

    def _pieces(self, steps: list[Operation]) -> Place:
        """An optimiser takes small structs apart, such as a std::vector or a descriptor."""
        words: list[tuple[int, int]] = []
        offset = first = 0
        for position, (code, size) in enumerate(steps):
            if code == Op.PIECE:
                piece = self._whole(steps[first:position])
                if piece.address is not None:
                    words += words_in(self.memory, piece.address, size, offset)
                elif size == _WORD_BYTES:
                    words += ((offset, value) for _, value in piece.words)
                offset, first = offset + size, position + 1
        return Place(words=tuple(words), is_lost=not words)

    def place_of(self, variable: Die) -> Place:
        place = Place(is_lost=True)
        for address in self.addresses:
            steps = _location(variable, address)
            has_pieces = any(step.code == Op.PIECE for step in steps)
            place = self._pieces(steps) if has_pieces else self._whole(steps)
            if not place.is_lost:
                break
        return place

    def fixed_address_of(self, variable: Die) -> int | None:
        """Of one that has the same place all through its function, in scope or not."""
        return self._whole(_fixed_location(variable)).address


def words_in(
    memory: Mapping[int, int], address: int, size: int, offset: int = 0
) -> list[tuple[int, int]]:
    return [
        (offset + at - address, word) for at, word in memory.items() if 0 <= at - address < size
    ]


@cache
def _location(variable: Die, address: int) -> list[Operation]:
    return variable.location(At.LOCATION, address)


@cache
def _fixed_location(variable: Die) -> list[Operation]:
    return variable.expression(At.LOCATION)


@cache
def _calls_in(scope: Die) -> dict[int | None, Die]:
    """By their return addresses."""
    calls = (die for die in scope.children() if die.tag in (Tag.CALL_SITE, Tag.GNU_CALL_SITE))
    return {die.address(At.CALL_RETURN_PC) or die.address(At.LOW_PC): die for die in calls}


@cache
def _arguments(info: DebugInfo, address: int) -> dict[int, list[Operation]]:
    """By register, of the call whose last byte is at that address."""
    calls = (_calls_in(scope).get(address + 1) for scope in info.scopes(address))
    return {
        where[0].code - Op.REG0: die.expression(At.CALL_VALUE) or die.expression(At.GNU_CALL_VALUE)
        for call in filter(None, calls)
        for die in call.children()
        if (where := die.expression(At.LOCATION))
    }
