"""The direct calls and jumps in x86-64 and aarch64 code, and where they lead.

There is no disassembler here. Bytes count as a branch if they look like one and lead exactly to the
start of a function or of an import's stub.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from .elf import Elf, Symbol

_LONGEST_CHAIN = 4  # of tail calls
_LARGEST_FUNCTION = 4 << 20
_MOST_FOLLOWED = 200  # functions
_UNNAMED_BYTES = 256  # taken for a function of a stripped file
_STUB_BYTES = 16
_X86_BRANCH = re.compile(rb"(?=(\xe8|\xe9|\x0f[\x80-\x8f])(....)|(\xeb)(.))", re.DOTALL)
_X86_INDIRECT_JUMP = re.compile(rb"\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7]")
# [endbr64] [mov $index, %r11d, which is mold's] [bnd] jmp *slot(%rip)
_X86_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb....)?\xf2?\xff\x25(....)", re.DOTALL)
_ARM_JUMP, _ARM_CALL = 0b000101, 0b100101
_ARM_INDIRECT_JUMP = re.compile(rb"\x1f\xd6")
_ARM_PAGE = 4096
_ARM_BTI = b"\x5f\x24\x03\xd5"
_ARM_ADRP_MASK, _ARM_ADRP_X16 = 0x9F00001F, 0x90000010
_ARM_LDR_MASK, _ARM_LDR_X17_X16 = 0xFFC003FF, 0xF9400211


class Branch(NamedTuple):
    address: int
    end: int
    target: int
    is_call: bool


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def branches(elf: Elf, start: int, size: int) -> Iterator[Branch]:
    code = elf.code(start, min(size, _LARGEST_FUNCTION))
    if elf.is_x86:
        for found in _X86_BRANCH.finditer(code):
            kind, distance = filter(None, found.groups())
            end = start + found.start() + len(kind + distance)
            target = end + int.from_bytes(distance, "little", signed=True)
            yield Branch(start + found.start(), end, target, kind == b"\xe8")
        return
    for index, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) // 4 * 4])):
        if word >> 26 in (_ARM_JUMP, _ARM_CALL):
            at = start + 4 * index
            yield Branch(at, at + 4, at + 4 * _signed(word, 26), word >> 26 == _ARM_CALL)


def _x86_slot(stub: bytes, address: int) -> int | None:
    jump = _X86_STUB.match(stub)
    return address + jump.end() + int.from_bytes(jump[1], "little", signed=True) if jump else None


def _arm_slot(stub: bytes, address: int) -> int | None:
    """[bti c] adrp x16, page; ldr x17, [x16, offset]"""
    skipped = len(_ARM_BTI) if stub.startswith(_ARM_BTI) else 0
    adrp, ldr = struct.unpack_from("<II", stub.ljust(_STUB_BYTES, b"\0"), skipped)
    if (adrp & _ARM_ADRP_MASK, ldr & _ARM_LDR_MASK) != (_ARM_ADRP_X16, _ARM_LDR_X17_X16):
        return None
    pages = _signed((adrp >> 5) << 2 | (adrp >> 29) & 3, 21)
    return int(_ARM_PAGE * ((address + skipped) // _ARM_PAGE + pages) + 8 * (ldr >> 10 & 0xFFF))


def _slot_of_stub(elf: Elf, address: int) -> int | None:
    """The entry of the global offset table through which it jumps, if a stub starts here."""
    if not elf.is_in_plt(address):
        return None
    return (_x86_slot if elf.is_x86 else _arm_slot)(elf.code(address, _STUB_BYTES), address)


def imported_at(elf: Elf, address: int) -> str | None:
    """The symbol that the stub at this address jumps to."""
    slot = _slot_of_stub(elf, address)
    return elf.symbol_in_slot(slot) if slot else None


def _function_from(elf: Elf, address: int) -> Symbol | None:
    function = elf.function_at(address)
    return function if function and function.address == address else None


def call_before(elf: Elf, return_address: int) -> Branch | None:
    size = 5 if elf.is_x86 else 4
    found = branches(elf, return_address - size, size)
    return next((one for one in found if one.is_call and one.end == return_address), None)


def _only_tail_call(elf: Elf, function: Symbol) -> Branch | None:
    indirect_jump = _X86_INDIRECT_JUMP if elf.is_x86 else _ARM_INDIRECT_JUMP
    if indirect_jump.search(elf.code(function.address, function.size)):
        return None
    exits = [
        one
        for one in branches(elf, function.address, function.size)
        if not one.is_call
        and (
            _slot_of_stub(elf, one.target)
            or _function_from(elf, one.target) not in (None, function)
        )
    ]
    return exits[0] if len(exits) == 1 else None


def with_tail_calls(elf: Elf, call: Branch) -> list[Branch]:
    """The call last, after the jumps that must have followed it. Innermost first."""
    chain = [call]
    while (
        len(chain) <= _LONGEST_CHAIN
        and (function := _function_from(elf, chain[0].target))
        and (jump := _only_tail_call(elf, function))
    ):
        chain.insert(0, jump)
    return chain


def leads_to(elf: Elf, start: int, imports: Collection[str]) -> bool:
    """Whether a function calls one of these, itself or by direct calls within its file."""
    starts = [start]
    for address in islice(starts, _MOST_FOLLOWED):
        function = elf.function_at(address)
        for branch in branches(elf, address, function.size if function else _UNNAMED_BYTES):
            if imported_at(elf, branch.target) in imports:
                return True
            if _function_from(elf, branch.target) and branch.target not in starts:
                starts.append(branch.target)
    return False
