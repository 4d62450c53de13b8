"""Splits x86-64 code into instructions, of which it knows only their jumps and operands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...errors import DamagedError


def opcodes(ranges: str) -> frozenset[int]:
    """In hex. Those after the escapes 0f, 0f 38 and 0f 3a have 1, 2 and 3 in front."""
    ends = (part.split("-") for part in ranges.split())
    return frozenset(code for e in ends for code in range(int(e[0], 16), int(e[-1], 16) + 1))


_PREFIXES = opcodes("26 2e 36 3e 40-4f 64-67 f0 f2 f3")
_ARITHMETIC = range(0, 0x40, 8)
_WITH_OPERAND = (
    opcodes("63 69 6b 80-8f c0 c1 c6 c7 d0-d3 d8-df f6 f7 fe ff 100-7ff")
    - opcodes("105-109 10b 130-137 177 180-18f 1a0-1a2 1a8-1aa 1c8-1cf")
) | {first + form for first in _ARITHMETIC for form in range(4)}
_WITH_BYTE = opcodes(
    "6a 6b 70-7f 80 83 a8 b0-b7 c0 c1 c6 cd e0-e7 eb 170-173 1a4 1ac 1ba 1c2 1c4-1c6 300-3ff"
) | {first + 4 for first in _ARITHMETIC}
_WITH_WORD = opcodes("68 69 81 a9 b8-bf c7 e8 e9 180-18f") | {first + 5 for first in _ARITHMETIC}
_OTHER_CONSTANTS = {0xC2: 2, 0xC8: 3, 0xA0: 8, 0xA1: 8, 0xA2: 8, 0xA3: 8}
_CONDITIONAL_JUMPS, _JUMPS = opcodes("70-7f 180-18f"), opcodes("70-7f 180-18f e9 eb")
_STORES = opcodes("88 89 c6 c7 d9 db dd 111 113 117 129 12b 17e 17f 190-19f 1d6 314-319 339")
_ENDS = opcodes("c3 e9 eb")
_STRING_STORES = opcodes("a4 a5 aa ab")
_NO_ACCESS = 0x8D, 0x11F  # lea and nop
_VECTOR_PREFIX_BYTES = {0xC5: 2, 0xC4: 3, 0x62: 4}
_EVEX, _ESCAPE, _WIDE, _HIGH_REG, _HIGH_BASE = 0x62, 0x0F, 8, 4, 1
_LONGEST = 15
# DWARF's numbers, by those in an instruction.
_REGISTERS = 0, 2, 1, 3, 7, 6, 4, 5, *range(8, 16)


class Instruction(NamedTuple):
    address: int
    opcode: int
    target: int | None = None  # of a jump
    base: int | None = None  # the register from which it reaches memory, by DWARF's number
    distances: tuple[int, ...] = ()  # from that; several if its scale depends on the operation
    # What the fields of its ModRM byte name, if they name registers, and its immediate operand.
    reg: int = 0
    rm: int | None = None
    selector: int = 0  # the first again, for the opcodes that it is a part of
    constant: int = 0

    @property
    def is_conditional(self) -> bool:
        return self.opcode in _CONDITIONAL_JUMPS

    @property
    def is_padding(self) -> bool:
        return self.opcode in (0x90, 0x11F)

    @property
    def goes_on(self) -> bool:
        """Whether the next instruction can run after it."""
        return self.opcode not in _ENDS

    @property
    def may_store(self) -> bool:
        return self.opcode in _STRING_STORES or (self.base is not None and self.opcode in _STORES)


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


def _opcode(code: bytes, at: int, rex: int) -> tuple[int, int, int]:
    """With its end, and the bits that its vector prefix has in place of REX."""
    if length := _VECTOR_PREFIX_BYTES.get(code[at]):
        table, rex = (1, 0) if length == 2 else (code[at + 1] & 7, ~code[at + 1] >> 5 & 1)
        return table << 8 | code[at + length], at + length + 1, rex
    if code[at] != _ESCAPE:
        return code[at], at + 1, rex
    table = {0x38: 2, 0x3A: 3}.get(code[at + 1], 1)
    end = at + (2 if table == 1 else 3)
    return table << 8 | code[end - 1], end, rex


def _operand(code: bytes, at: int, rex: int) -> tuple[int | None, bytes, int]:
    """Its base register, its displacement and its end."""
    mode, base = code[at] >> 6, code[at] & 7
    if mode == 3:
        return None, b"", at + 1
    if base == 4:
        at += 1
        base = code[at] & 7
    if (mode, base) == (0, 5):
        return None, b"", at + 5
    end = at + 1 + (0, 1, 4)[mode]
    return _REGISTERS[base + 8 * (rex & _HIGH_BASE)], code[at + 1 : end], end


def _constant_bytes(opcode: int, selector: int, rex: int, is_narrow: bool) -> int:
    is_test = opcode in (0xF6, 0xF7) and selector < 2
    if opcode in _WITH_BYTE or (is_test and opcode == 0xF6):
        return 1
    if opcode not in _WITH_WORD and not is_test:
        return _OTHER_CONSTANTS.get(opcode, 0)
    if rex & _WIDE:
        return 8 if 0xB8 <= opcode <= 0xBF else 4
    return 2 if is_narrow else 4


def _decode(code: bytes, address: int) -> tuple[Instruction, int]:
    """The first instruction, and its length."""
    first = 0
    while code[first] in _PREFIXES:
        first += 1
    rex = code[first - 1] if first and code[first - 1] >> 4 == 4 else 0
    opcode, at, rex = _opcode(code, first, rex)
    base, displacement, selector = None, b"", 0
    rm: int | None = _REGISTERS[(opcode & 7) + 8 * (rex & _HIGH_BASE)]  # as push and pop have it
    if opcode in _WITH_OPERAND:
        selector, is_direct = code[at] >> 3 & 7, code[at] >> 6 == 3
        rm = _REGISTERS[(code[at] & 7) + 8 * (rex & _HIGH_BASE)] if is_direct else None
        base, displacement, at = _operand(code, at, rex)
    end = at + _constant_bytes(opcode, selector, rex, 0x66 in code[:first])
    if opcode in _JUMPS:
        return Instruction(address, opcode, address + end + _signed(code[at:end])), end
    fields = _REGISTERS[selector + 2 * (rex & _HIGH_REG)], rm, selector, _signed(code[at:end])
    if base is None or opcode in _NO_ACCESS:
        return Instruction(address, opcode, None, None, (), *fields), end
    scales = (4, 8, 16, 32, 64) if code[first] == _EVEX and len(displacement) == 1 else (1,)
    distances = tuple(scale * _signed(displacement) for scale in scales)
    return Instruction(address, opcode, None, base, distances, *fields), end


def instructions(code: bytes, address: int) -> Iterator[Instruction]:
    """Raises DamagedError unless the last one ends with the code."""
    at = 0
    while at < len(code):
        try:
            instruction, length = _decode(code[at : at + _LONGEST], address + at)
        except IndexError:
            break
        yield instruction
        at += length
    if at != len(code):
        raise DamagedError("its machine code cannot be read")
