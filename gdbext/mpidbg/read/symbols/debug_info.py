"""What a file's DWARF says of an address: its scopes, functions and source lines.

For a worker only, as libdw.py is.
"""

from __future__ import annotations

import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Generic, NamedTuple, TypeVar

from ...errors import DamagedError
from . import libdw
from .elf import Elf
from .libdw import At, Die, Tag, Unit
from .names import function_name, is_mangled
from .source import find_source

FUNCTIONS = Tag.SUBPROGRAM, Tag.INLINED_SUBROUTINE
INNER_SCOPES = Tag.INLINED_SUBROUTINE, Tag.LEXICAL_BLOCK, Tag.TRY_BLOCK, Tag.CATCH_BLOCK
CLASSES = Tag.CLASS_TYPE, Tag.STRUCTURE_TYPE
_NAMESPACES = Tag.NAMESPACE, Tag.MODULE, Tag.UNION_TYPE, *CLASSES
_C = 0x01, 0x02, 0x0C, 0x1D, 0x2C  # values of DW_AT_language
FORTRAN = 0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D
_LONGEST_CHAIN = 16  # from a function's code to its declaration

Holder = TypeVar("Holder")


class SourceLine(NamedTuple):
    function: str | None
    file: str | None = None
    line: int | None = None


class _RangeMap(Generic[Holder]):
    """Finds which of several units or sibling scopes holds an address."""

    def __init__(self, ranges: Iterable[tuple[int, int, Holder]]) -> None:
        # The linker moves the ranges of code that it has discarded to 0.
        kept = (one for one in ranges if 0 < one[0] < one[1])
        self._ranges = sorted(kept, key=lambda one: one[:2])
        self._starts = [start for start, _, _ in self._ranges]

    def at(self, address: int) -> Holder | None:
        position = bisect_right(self._starts, address) - 1
        _, end, holder = self._ranges[position] if position >= 0 else (0, 0, None)
        return holder if address < end else None


def _inner_ranges(scope: Die) -> Iterator[tuple[int, int, Die]]:
    """A block without ranges of its own may still hold scopes that have some."""
    for child in scope.children():
        if child.tag in INNER_SCOPES:
            yield from [(start, end, child) for start, end in child.ranges()] or _inner_ranges(
                child
            )


@cache
def _inner_scopes(scope: Die) -> _RangeMap[Die]:
    return _RangeMap(_inner_ranges(scope))


@cache
def _functions(unit: Unit) -> _RangeMap[Die]:
    return _RangeMap((start, end, die) for die in unit.functions() for start, end in die.ranges())


def _declaration(function: Die) -> Die:
    for _ in range(_LONGEST_CHAIN):
        origin = function.reference(At.ABSTRACT_ORIGIN) or function.reference(At.SPECIFICATION)
        if not origin:
            break
        function = origin
    return function


@cache
def _language(die: Die) -> int | None:
    """After -flto, only the unit of the declaration says."""
    return _declaration(die).unit.number(At.LANGUAGE)


@cache
def _qualifiers(declaration: Die) -> list[str]:
    """Its namespaces, classes or module, outermost first; or a Fortran procedure's host."""
    language = declaration.unit.number(At.LANGUAGE)
    around = [] if language in _C else declaration.ancestors()
    if language in FORTRAN and around and around[0].tag == Tag.SUBPROGRAM:
        return [around[0].text(At.NAME)]
    names = (die.text(At.NAME) for die in takewhile(lambda die: die.tag in _NAMESPACES, around))
    return [name for name in names if name][::-1]


@cache
def _name(declaration: Die) -> str:
    name = declaration.text(At.NAME)
    # GCC names an OpenMP region after its function's mangled name.
    symbols = declaration.text(At.LINKAGE_NAME), declaration.text(At.MIPS_LINKAGE_NAME), name
    mangled = next(filter(is_mangled, symbols), None)
    return function_name(mangled or (name and "::".join([*_qualifiers(declaration), name])))


def optimisation_level(producer: str) -> str:
    """What follows -O. A compiler that does not list its options may have used any."""
    return ["0", *re.findall(r" -O(\w*)", producer)][-1] if " -g" in producer else "2"


class DebugInfo:
    """Damage costs only the answers that it touches, and is noted in `damage`."""

    def __init__(self, elf: Elf, path: str) -> None:
        """`path` is that of the file with the DWARF."""
        self.elf = elf
        self.damage: str | None = None
        self.units: list[Unit] = []
        # By the units' own ranges: clang writes no .debug_aranges, which older libdws rely on.
        ranges: list[tuple[int, int, Unit]] = []
        with self.noting_damage():
            for unit in libdw.units(path):
                self.units.append(unit)
                with self.noting_damage():
                    ranges += ((start, end, unit) for start, end in unit.die.ranges())
        self._units = _RangeMap(ranges)
        self._scopes: dict[int, list[Die]] = {}
        self._definitions: dict[str, Die | None] = {}

    @contextlib.contextmanager
    def noting_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.damage = self.damage or str(error)

    def unit_at(self, address: int) -> Unit | None:
        return self._units.at(address)

    def producer(self, address: int) -> str:
        """The compiler, with its options if it lists them."""
        unit = self._units.at(address)
        return unit.contents().text(At.PRODUCER) if unit else ""

    def is_fortran(self, address: int) -> bool:
        scopes = self.scopes(address)
        return bool(scopes) and _language(scopes[-1]) in FORTRAN

    def scopes(self, address: int) -> list[Die]:
        """The blocks and inlined functions around it, innermost first, and then its function."""
        if address not in self._scopes:
            unit, scopes = self._units.at(address), []
            scope = _functions(unit).at(address) if unit else None
            while scope:
                scopes.append(scope)
                scope = _inner_scopes(scope).at(address)
            self._scopes[address] = scopes[::-1]
        return self._scopes[address]

    def function_lines(self, address: int) -> list[tuple[Die, int]]:
        """The functions around it, innermost first, each with the line that it is at."""
        unit = self._units.at(address)
        functions = [scope for scope in self.scopes(address) if scope.tag in FUNCTIONS]
        calls = [inlined.number(At.CALL_LINE) or 0 for inlined in functions[:-1]]
        return list(zip(functions, [unit.line_at(address)[1], *calls])) if unit else []

    def _find_definition(self, declaration: Die) -> Die | None:
        name, full_name = declaration.text(At.NAME), _name(declaration)
        methods = {
            self._units.at(symbol.address): symbol.address
            for symbol in self.elf.functions_with(f"{len(name)}{name}")  # as it is mangled
            if function_name(symbol.name).rpartition("::")[0] == full_name
        }
        for scopes in filter(None, map(self.scopes, methods.values())):
            for owner in _declaration(scopes[-1]).ancestors()[:1]:
                if owner.text(At.NAME) == name and owner.size():
                    return owner
        return None

    def definition(self, class_: Die) -> Die | None:
        """GCC describes a class with virtual functions only in the unit that has the first."""
        if not class_.has(At.DECLARATION):
            return class_
        if _language(class_) in _C:
            return None
        name = "::".join([*_qualifiers(class_), class_.text(At.NAME)])
        if name not in self._definitions:
            self._definitions[name] = self._find_definition(class_)
        return self._definitions[name]

    def size_of(self, variable: Die) -> int | None:
        """In bytes."""
        type_ = variable.plain_type()
        type_ = self.definition(type_) if type_ and type_.tag in CLASSES else type_
        return type_.size() if type_ else None

    def _symbol_name(self, address: int) -> str | None:
        symbol = self.elf.function_at(address)
        return function_name(symbol.name) if symbol else None

    def _lines(self, unit: Unit, address: int) -> Iterator[tuple[str | None, str, int]]:
        file, line = unit.line_at(address)
        functions = [scope for scope in self.scopes(address) if scope.tag in FUNCTIONS]
        for inlined in functions[:-1]:
            yield _name(_declaration(inlined)) or None, file, line
            index, line = inlined.number(At.CALL_FILE), inlined.number(At.CALL_LINE) or 0
            file = "" if index is None else unit.file(index)
        name = _name(_declaration(functions[-1])) if functions else None
        yield name or self._symbol_name(address), file, line

    def lines(self, address: int) -> list[SourceLine]:
        """Innermost first, through inlined functions. Empty if it has none."""
        with self.noting_damage():
            if unit := self._units.at(address):
                folder = unit.die.text(At.COMP_DIR)
                # Code that the compiler made up has no line, but its caller's line still holds.
                return [
                    SourceLine(function, find_source(folder, file), line)
                    for function, file, line in self._lines(unit, address)
                    if file and line
                ]
        return []
