"""Which module's variable a name in a Fortran procedure means.

gdb follows `use` only one step, and not at all from a module's own procedures. So the statements
are read from the DWARF, by a worker, and followed here.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from . import libdw
from .debug_info import FORTRAN
from .libdw import At, Die, Tag, Unit

_VARIABLES = Tag.VARIABLE, Tag.CONSTANT, Tag.FORMAL_PARAMETER


class ModuleVariable(NamedTuple):
    module: str
    name: str


@dataclass
class Scope:
    """A module or a procedure. All names are in lower case."""

    name: str
    host: Scope | None = None
    is_module: bool = False
    variables: set[str] = field(default_factory=set)  # only of modules and other hosts
    named: dict[str, ModuleVariable] = field(default_factory=dict)  # by `only` or by renaming
    # The modules that are used whole, each with what is renamed and so has lost its own name.
    used: list[tuple[str, list[ModuleVariable]]] = field(default_factory=list)
    file: str = ""
    line: int = 0

    @property
    def full_name(self) -> str:
        return f"{self.host.name}::{self.name}" if self.host else self.name


@dataclass
class Program:
    """Or a library."""

    modules: dict[str, Scope] = field(default_factory=dict)
    procedures: dict[str, list[Scope]] = field(default_factory=dict)
    # By variable and then by block, a procedure that declares it.
    commons: dict[str, dict[str, Scope]] = field(default_factory=dict)

    def procedure(self, name: str, file: str, line: int) -> Scope | None:
        """The one of that name in which the line lies."""

        def fit(scope: Scope) -> tuple[bool, bool, int]:
            return scope.file == os.path.basename(file), scope.line <= line, scope.line

        namesakes = self.procedures.get(name.rpartition("::")[2].lower())
        return max(namesakes, key=fit) if namesakes else None


def _offered(
    scope: Scope, name: str, modules: Mapping[str, Scope], seen: dict[str, set[ModuleVariable]]
) -> set[ModuleVariable]:
    if scope.is_module and name in scope.variables:
        return {ModuleVariable(scope.name, name)}
    if name in scope.named:
        return {scope.named[name]}
    found: set[ModuleVariable] = set()
    for module, renamed in scope.used:
        if module in modules and module not in seen:
            seen[module] = set()  # damage may make a cycle
            seen[module] = _offered(modules[module], name, modules, seen)
        found |= seen.get(module, set()).difference(renamed)
    return found


def meanings(scope: Scope | None, name: str, modules: Mapping[str, Scope]) -> list[ModuleVariable]:
    """Several if it is ambiguous, which includes those that DWARF does not mark as private."""
    while scope and (scope.is_module or name not in scope.variables):
        if found := _offered(scope, name, modules, {}):
            return sorted(found)
        scope = scope.host
    return []


def _name(die: Die) -> str:
    return die.text(At.NAME).lower()


def _contents(scope: Die) -> Iterator[tuple[int, Die]]:
    """With those of its `block` constructs."""
    for die in scope.children():
        if (tag := die.tag) == Tag.LEXICAL_BLOCK:
            yield from _contents(die)
        else:
            yield tag, die


class _UnitReader:
    def __init__(self, program: Program, unit: Unit) -> None:
        self._program, self._unit = program, unit
        self._homes: dict[Die, str] = {}  # the module of each variable
        self._imports: list[tuple[Scope, Die, list[ModuleVariable]]] = []

    def read(self) -> None:
        for die in self._unit.contents().children():
            if (tag := die.tag) == Tag.MODULE:
                self._read_module(die)
            elif tag == Tag.SUBPROGRAM:
                self._read_procedure(die, None)
        # Only now, since an import may come before what it refers to.
        for scope, die, renamed in self._imports:
            target = die.reference(At.IMPORT)
            if target and target in self._homes:
                variable = ModuleVariable(self._homes[target], _name(target))
                scope.named[_name(die) or variable.name] = variable
                renamed.append(variable)

    def _read_module(self, die: Die) -> None:
        scope = Scope(_name(die), is_module=True)
        self._read_contents(die, scope)
        if not die.has(At.DECLARATION):  # or it lists just what this unit uses of it
            self._program.modules[scope.name] = scope

    def _read_procedure(self, die: Die, host: Scope | None) -> None:
        if die.has(At.ABSTRACT_ORIGIN):  # an optimised copy, which may hold OpenMP's regions
            return
        file, line = die.number(At.DECL_FILE), die.number(At.DECL_LINE) or 0
        scope = Scope(_name(die), host, line=line)
        scope.file = os.path.basename(self._unit.file(file)) if file else ""
        self._program.procedures.setdefault(scope.name, []).append(scope)
        self._read_contents(die, scope)

    def _read_contents(self, parent: Die, scope: Scope) -> None:
        variables, is_host = [], scope.is_module
        for tag, die in _contents(parent):
            if tag in _VARIABLES:
                variables.append(die)
            elif tag == Tag.COMMON_BLOCK:
                variables += (members := list(die.children()))
                for member in () if scope.is_module else members:
                    self._program.commons.setdefault(_name(member), {})[_name(die)] = scope
            elif tag == Tag.IMPORTED_DECLARATION:
                self._imports.append((scope, die, []))
            elif tag == Tag.IMPORTED_MODULE and (module := die.reference(At.IMPORT)):
                renamed: list[ModuleVariable] = []
                scope.used.append((_name(module), renamed))
                self._imports += ((scope, rename, renamed) for rename in die.children())
            elif tag == Tag.SUBPROGRAM:
                self._read_procedure(die, scope)
                is_host = True
        if is_host:
            scope.variables.update(map(_name, variables))
        if scope.is_module:
            self._homes.update(dict.fromkeys(variables, scope.name))


def read_program(path: str) -> Program:
    """For a worker only, as libdw.py is."""
    program = Program()
    for unit in libdw.units(path):
        if unit.contents().number(At.LANGUAGE) in FORTRAN:
            _UnitReader(program, unit).read()
    return program
