"""Mends the line from which the user's code called out, where the debug information misleads.

A job has hundreds of such lines, and starting a disassembler for each would take too long. So bytes
count as a branch if they look like one and lead exactly to the start of a function.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ...model.bindings import fortran_call
from ...model.ownership import is_fortran
from .elf import Elf, Symbol
from .fortran import true_lines
from .lines import Place, Places, demangle, imported_functions, lines_by_binutils

_LONGEST_CHAIN = 4  # of tail calls
_LARGEST_FUNCTION = 4 << 20
_MOST_FOLLOWED = 200  # functions
_UNNAMED_BYTES = 256  # taken for a function of a stripped file
_X86_BRANCH = re.compile(rb"(?=(\xe8|\xe9|\x0f[\x80-\x8f])(....)|(\xeb)(.))", re.DOTALL)
_ARM_JUMP, _ARM_CALL = 0b000101, 0b100101
_X86_INDIRECT_JUMP = re.compile(rb"\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7]")
_ARM_INDIRECT_JUMP = re.compile(rb"\x1f\xd6")


class _Branch(NamedTuple):
    address: int
    end: int
    target: int
    is_call: bool


def _branches(elf: Elf, start: int, size: int) -> Iterator[_Branch]:
    code = elf.code(start, min(size, _LARGEST_FUNCTION))
    if elf.is_x86:
        for found in _X86_BRANCH.finditer(code):
            kind, distance = filter(None, found.groups())
            end = start + found.start() + len(kind + distance)
            target = end + int.from_bytes(distance, "little", signed=True)
            yield _Branch(start + found.start(), end, target, kind == b"\xe8")
        return
    for index, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) // 4 * 4])):
        if word >> 26 in (_ARM_JUMP, _ARM_CALL):
            address, words = start + 4 * index, (word + (1 << 25)) % (1 << 26) - (1 << 25)
            yield _Branch(address, address + 4, address + 4 * words, word >> 26 == _ARM_CALL)


def leads_to(elf: Elf, start: int, imports: Collection[str]) -> bool:
    """Whether a function calls one of these, itself or by direct calls within its file."""
    wanted = {at for at, name in imported_functions(elf.path).items() if name in imports}
    starts = [start] if wanted else []
    for address in islice(starts, _MOST_FOLLOWED):
        function = elf.function_at(address)
        for branch in _branches(elf, address, function.size if function else _UNNAMED_BYTES):
            if branch.target in wanted:
                return True
            callee = elf.function_at(branch.target)
            if callee and callee.address == branch.target and callee.address not in starts:
                starts.append(callee.address)
    return False


class _Code:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._imports = imported_functions(elf.path)

    def _starting_at(self, address: int) -> Symbol | None:
        function = self._elf.function_at(address)
        return function if function and function.address == address else None

    def call_before(self, address: int) -> _Branch | None:
        size = 5 if self._elf.is_x86 else 4
        branches = _branches(self._elf, address - size, size)
        return next((one for one in branches if one.is_call and one.end == address), None)

    def tail_calls(self, call: _Branch) -> list[_Branch]:
        """Of the functions that left by a jump, while each has just one. Innermost first."""
        jumps = [call]
        while len(jumps) <= _LONGEST_CHAIN and (function := self._starting_at(jumps[0].target)):
            exits = [
                one
                for one in _branches(self._elf, function.address, function.size)
                if not one.is_call and self._leaves(one, function)
            ]
            if len(exits) != 1 or self._may_jump_indirectly(function):
                break
            jumps[:0] = exits
        return jumps[:-1]

    def _leaves(self, jump: _Branch, function: Symbol) -> bool:
        callee = self._starting_at(jump.target)
        return jump.target in self._imports or callee not in (None, function)

    def _may_jump_indirectly(self, function: Symbol) -> bool:
        jump = _X86_INDIRECT_JUMP if self._elf.is_x86 else _ARM_INDIRECT_JUMP
        return bool(jump.search(self._elf.code(function.address, function.size)))

    def imported(self, branch: _Branch) -> str:
        return self._imports.get(branch.target, "")

    def binding(self, branch: _Branch) -> str | None:
        """The MPI call, if it is one through Fortran's bindings."""
        call = fortran_call(self.imported(branch))
        return call.lower() if call else None

    def twins(self, branch: _Branch) -> list[int]:
        """The addresses of all such calls in its function."""
        function = self._elf.function_at(branch.address) if self.binding(branch) else None
        branches = _branches(self._elf, function.address, function.size) if function else ()
        return [one.address for one in branches if one.target == branch.target]


_code_of = lru_cache(maxsize=16)(_Code)


def callees(elf: Elf, addresses: Iterable[int]) -> dict[int, str]:
    """By return address, the functions of other files that were called."""
    code = _code_of(elf)
    calls = {address: call for address in addresses if (call := code.call_before(address))}
    imports = {at: code.imported([*code.tail_calls(call), call][0]) for at, call in calls.items()}
    names = demangle(imports.values())
    return {address: names[name] for address, name in imports.items() if name}


def exit_places(elf: Elf, places: Mapping[int, list[Place]]) -> Places:
    """By return address, with the functions that left no frame before those given."""
    code = _code_of(elf)
    calls = {address: call for address in places if (call := code.call_before(address))}
    tails = {address: code.tail_calls(call) for address, call in calls.items()}
    jumps = {jump for chain in tails.values() for jump in chain}
    twins = {branch: code.twins(branch) for branch in (*calls.values(), *jumps)}
    wanted = {jump.address for jump in jumps}.union(*twins.values())
    lines = lines_by_binutils(elf.path, sorted(wanted)) if wanted else {}

    def mended(branch: _Branch, found: list[Place]) -> list[Place]:
        file, name = found[0].file if found else None, code.binding(branch)
        given = {
            at: lines[at][0].line or 0
            for at in twins[branch]
            if at in lines and lines[at][0].file == file
        }
        if not (file and name and is_fortran(file) and branch.address in given):
            return found
        true = true_lines(file, name, list(given.values()), elf.has_plain_fortran)
        line = dict(zip(given, true))[branch.address]
        return (
            found if line == given[branch.address] else [found[0]._replace(line=line), *found[1:]]
        )

    return dict(places) | {
        address: [
            *(
                place
                for jump in tails[address]
                for place in mended(jump, lines.get(jump.address, []))
            ),
            *mended(call, places[address]),
        ]
        for address, call in calls.items()
    }
