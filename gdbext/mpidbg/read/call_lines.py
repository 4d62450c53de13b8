"""Mends the line from which the user's code called out, where the debug information misleads."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ..model.ownership import is_fortran
from .elf import Elf, Symbol
from .fortran import true_lines
from .lines import Place, disassembly, lines_by_binutils
from .source import all_lines

_LONGEST_CHAIN = 4  # of tail calls
_LARGEST_FUNCTION = 4 << 20
_BRANCH = re.compile(
    r"^ *([0-9a-f]+):\t(?:bnd |notrack )?(call|bl|j[a-z]+|br?)q?\s(?:.*?([0-9a-f]+) <(.*)>)?", re.M
)
_FORTRAN_BINDING = re.compile(r"(mpi_\w+?)(_f08(ts)?)?_@")


class _Branch(NamedTuple):
    address: int
    is_call: bool
    target: int | None
    name: str


@lru_cache(maxsize=256)
def _branches(elf: Elf, function: Symbol) -> list[_Branch]:
    end = function.address + min(function.size, _LARGEST_FUNCTION)
    return [
        _Branch(int(address, 16), kind in ("call", "bl"), int(target, 16) if target else None, name)
        for address, kind, target, name in _BRANCH.findall(
            disassembly(elf.path, function.address, end)
        )
    ]


def _callee(elf: Elf, return_address: int) -> Symbol | None:
    """Of a direct call to a function in the same file. Most are not, which is cheap to see."""
    code = elf.code(return_address - 5, 5)
    word = int.from_bytes(code[1:], "little", signed=True)
    if elf.is_x86 and code[:1] == b"\xe8":
        target = return_address + word
    elif not elf.is_x86 and word >> 26 & 63 == 0b100101:  # aarch64's bl
        target = return_address - 4 + 4 * ((word + (1 << 25)) % (1 << 26) - (1 << 25))
    else:
        return None
    function = elf.function_at(target)
    return function if function and function.address == target else None


def tail_callers(elf: Elf, return_address: int) -> list[Place]:
    """The functions that left by a jump, and so have no frame, if each has just one such jump."""
    places: list[Place] = []
    function = _callee(elf, return_address)
    for _ in range(_LONGEST_CHAIN):
        if not function:
            break
        exits = [
            branch
            for branch in _branches(elf, function)
            if not branch.is_call
            and branch.name.partition("+")[0].split(".cold")[0] != function.name
        ]
        if len(exits) != 1 or exits[0].target is None:
            break
        jump = exits[0]
        found = lines_by_binutils(elf.path, [jump.address]).get(jump.address, [])
        places[:0] = mend_fortran(elf, jump.address, found)
        function = None if "@" in jump.name else elf.function_at(exits[0].target)
    return places


def mend_fortran(elf: Elf, instruction: int, places: list[Place]) -> list[Place]:
    """`places` are those of an address within a call, innermost first."""
    file = places[0].file if places else None
    function = elf.function_at(instruction) if is_fortran(file) else None
    branches = _branches(elf, function) if function else []
    own = next((branch for branch in reversed(branches) if branch.address <= instruction), None)
    binding = _FORTRAN_BINDING.match(own.name) if own else None
    if not (file and own and binding):
        return places
    given = {
        address: found[0].line or 0
        for address, found in _lines_of_bindings(elf, function).items()
        if found[0].file == file and address in {b.address for b in branches if b.name == own.name}
    }
    lines = dict(zip(given, true_lines(file, all_lines(file), binding[1], list(given.values()))))
    if lines.get(own.address) == given.get(own.address):
        return places
    return [places[0]._replace(line=lines[own.address]), *places[1:]]


@lru_cache(maxsize=256)
def _lines_of_bindings(elf: Elf, function: Symbol) -> dict[int, list[Place]]:
    calls = [b.address for b in _branches(elf, function) if _FORTRAN_BINDING.match(b.name)]
    return lines_by_binutils(elf.path, calls)
