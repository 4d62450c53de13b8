"""The numbers that are in scope at an instruction, and their values in a copy of its frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...model.numbers import FrameCopy, real_of, show_real
from .debug_info import DebugInfo
from .libdw import At, Die, Op, Operation, Tag

_FLOAT, _SIGNED, _UNSIGNED = 4, 5, 7  # values of DW_AT_encoding
_REGISTERS = 32  # that have codes of their own
_WORD_BYTES = 8


class Scalar(NamedTuple):
    name: str
    encoding: int
    size: int
    location: list[Operation]
    frame_base: list[Operation]


def _scalars(scopes: list[Die], address: int) -> Iterator[Scalar]:
    for die in (die for scope in scopes for die in scope.children()):
        if die.tag in (Tag.VARIABLE, Tag.FORMAL_PARAMETER) and (type_ := die.plain_type()):
            encoding, size = type_.number(At.ENCODING) or 0, type_.size() or 0
            location = die.location(At.LOCATION, address)
            base = scopes[-1].location(At.FRAME_BASE, address)
            yield Scalar(die.text(At.NAME), encoding, size, location, base)


def scalars_at(info: DebugInfo, addresses: Iterable[int]) -> dict[int, list[Scalar]]:
    """For a worker. The innermost come first, and may hide others of their name."""
    found = {}
    for address in addresses:
        with info.noting_damage():
            found[address] = list(_scalars(info.scopes(address), address))
    return found


def _evaluate(steps: list[Operation], base: int, frame: FrameCopy) -> tuple[int, bool]:
    """An address, or with True the value itself. LookupError for what the copy cannot answer."""
    stack: list[int] = []
    for position, (code, operand) in enumerate(steps, 1):
        is_last = position == len(steps)
        if Op.REG0 <= code < Op.REG0 + _REGISTERS and is_last:
            return frame.registers[code - Op.REG0], True
        if code == Op.STACK_VALUE and is_last:
            return stack[-1], True
        if Op.BREG0 <= code < Op.BREG0 + _REGISTERS:
            stack.append(frame.registers[code - Op.BREG0] + operand)
        elif Op.LIT0 <= code < Op.REG0:
            stack.append(code - Op.LIT0)
        elif code in (Op.FBREG, Op.CALL_FRAME_CFA):
            stack.append(base + operand if code == Op.FBREG else frame.end)
        elif code == Op.PLUS_UCONST:
            stack[-1] += operand
        elif code == Op.DEREF and (word := frame.read(stack[-1], _WORD_BYTES)):
            stack[-1] = int.from_bytes(word, "little")
        else:
            raise LookupError
    return stack[-1], False


def value_in(scalar: Scalar, frame: FrameCopy) -> str | None:
    """None unless it is a plain number, and lies in the copy."""
    if scalar.encoding not in (_FLOAT, _SIGNED, _UNSIGNED) or scalar.size not in (4, 8):
        return None
    try:
        bits, is_value = _evaluate(
            scalar.location, _evaluate(scalar.frame_base, 0, frame)[0], frame
        )
    except LookupError:
        return None
    data = (bits % (1 << 64)).to_bytes(8, "little") if is_value else frame.read(bits, scalar.size)
    if not data:
        return None
    number = int.from_bytes(data[: scalar.size], "little", signed=scalar.encoding == _SIGNED)
    is_real = scalar.encoding == _FLOAT
    return show_real(real_of(number, scalar.size), scalar.size) if is_real else str(number)
