"""What a file's unwind tables say of its functions. Even a stripped file has them."""

from __future__ import annotations

import struct
from bisect import bisect_right

from .elf import Elf

# Version 1, with the encodings that every linker uses: 32 bits each, relative to the index.
_INDEX_HEAD = b"\x01\x1b\x03\x3b"
_FDE = struct.Struct("<I8xIB")  # its length, the size of its code, and of its augmentation
_ADVANCE, _SAVED = 1, 2  # in the two high bits of an instruction
# Of the other instructions that a prologue has: the bytes that follow, or that it is a number.
_OPERANDS = {0x00: 0, 0x02: 1, 0x03: 2, 0x04: 4, 0x0D: 1, 0x2D: 0}
_CFA_OFFSET = 0x0E
_SLOT = 8


def _number(data: bytes, at: int) -> tuple[int, int]:
    """An unsigned LEB128, and the position after it."""
    value = 0
    for shift, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return value, at + shift + 1
    return 0, len(data)


class UnwindInfo:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        base, index = elf.section(".eh_frame_hdr")
        rows = index[12 : 12 + (len(index) - 12) // 8 * 8] if index.startswith(_INDEX_HEAD) else b""
        self._rows = [(base + code, base + fde) for code, fde in struct.iter_unpack("<ii", rows)]

    def _entry(self, address: int) -> tuple[int, bytes] | None:
        """The start of the function around it, and its instructions."""
        position = bisect_right(self._rows, (address + 1,))
        start, fde = self._rows[position - 1] if position else (0, 0)
        head = self._elf.code(fde, _FDE.size) if position else b""
        if len(head) < _FDE.size:
            return None
        length, size, augmentation = _FDE.unpack(head)
        program = self._elf.code(fde, min(length + 4, 4096))[_FDE.size + augmentation :]
        return (start, program) if address < start + size else None

    def function_start(self, address: int) -> int | None:
        entry = self._entry(address)
        return entry[0] if entry else None

    def saved_slots(self, address: int) -> list[int]:
        """Where its function's prologue keeps registers, counted from the end of the frame."""
        _, program = self._entry(address) or (0, b"")
        slots = [-_SLOT] if self._elf.is_x86 else []  # the return address
        at = 0
        while at < len(program):
            code, at = program[at], at + 1
            if code >> 6 == _SAVED:
                factor, at = _number(program, at)
                slots.append(-_SLOT * factor)
            elif code == _CFA_OFFSET:
                _, at = _number(program, at)
            elif code in _OPERANDS:
                at += _OPERANDS[code]
            elif code >> 6 != _ADVANCE:
                break
        return slots
