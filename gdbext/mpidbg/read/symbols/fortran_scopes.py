"""Which module's variable a name in a Fortran procedure means.

gdb follows `use` only one step, and not at all from a module's own procedures. So the statements
are read from the DWARF, by a worker, completed from the source if it is there, and followed here.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from . import libdw
from .debug_info import FORTRAN
from .fortran_uses import ModuleVariable, SourceScope, Uses, scopes_in, words_in
from .libdw import At, Die, Tag, Unit
from .source import find_source

_VARIABLES = Tag.VARIABLE, Tag.CONSTANT, Tag.FORMAL_PARAMETER


@dataclass
class Scope:
    """A module or a procedure. All names are in lower case."""

    name: str
    host: Scope | None = None
    is_module: bool = False
    file: str = ""
    line: int = 0
    variables: set[str] = field(default_factory=set)  # only of modules and other hosts
    uses: Uses = field(default_factory=Uses)

    @property
    def full_name(self) -> str:
        return f"{self.host.name}::{self.name}" if self.host else self.name

    def source(self) -> SourceScope | None:
        # gfortran renames a program that has no name, or is called main.
        names = ("", "main") if self.name == "main__" else (self.name,)
        kind = "module" if self.is_module else "procedure"
        scopes = [one for one in scopes_in(self.file) if one.kind == kind and one.name in names]
        scopes.sort(key=lambda one: (not one.name, abs(one.first - self.line)))
        return scopes[0] if scopes else None

    def all_uses(self, name: str) -> list[Uses]:
        """As far as they can bear on that name."""
        source = self.source() if name in words_in(self.file) else None
        return [self.uses, source.uses] if source else [self.uses]

    def hides(self, name: str) -> bool:
        source = self.source()
        return source is not None and source.is_private(name)


@dataclass
class Program:
    """Or a library."""

    modules: dict[str, Scope] = field(default_factory=dict)
    procedures: dict[str, list[Scope]] = field(default_factory=dict)
    # By variable and then by block, a procedure that declares it.
    commons: dict[str, dict[str, Scope]] = field(default_factory=dict)

    def procedure(self, name: str, file: str, line: int) -> Scope | None:
        """The one of that name in which the line lies."""
        base = os.path.basename(file)

        def fit(scope: Scope) -> tuple[bool, bool, int]:
            return os.path.basename(scope.file) == base, scope.line <= line, scope.line

        namesakes = self.procedures.get(name.rpartition("::")[2].lower())
        return max(namesakes, key=fit) if namesakes else None


class _Search:
    def __init__(self, modules: Mapping[str, Scope]) -> None:
        self._modules = modules
        self._seen: dict[ModuleVariable, set[ModuleVariable]] = {}

    def _exported(self, wanted: ModuleVariable, user: Scope) -> set[ModuleVariable]:
        if not (module := self._modules.get(wanted.module)):
            return set()
        if wanted not in self._seen:
            self._seen[wanted] = set()  # damage may make a cycle
            self._seen[wanted] = self.within(module, wanted.name)
        is_submodule = user.name.startswith(f"{module.name.partition('.')[0]}.")
        is_hidden = self._seen[wanted] and not is_submodule and module.hides(wanted.name)
        return set() if is_hidden else self._seen[wanted]

    def within(self, scope: Scope, name: str) -> set[ModuleVariable]:
        if scope.is_module and name in scope.variables:
            return {ModuleVariable(scope.name, name)}
        uses = scope.all_uses(name)
        whole = {ModuleVariable(module, name) for one in uses for module in one.whole}
        wanted = whole.difference(*(one.renamed for one in uses))
        wanted.update(*(one.named.get(name, ()) for one in uses))
        return {found for one in wanted for found in self._exported(one, scope)}


def meanings(
    scope: Scope | None, line: int, name: str, modules: Mapping[str, Scope]
) -> set[ModuleVariable]:
    """At a line of a procedure. There are several if the name is ambiguous."""
    search = _Search(modules)
    for block in scopes_in(scope.file) if scope else ():
        if block.kind == "block" and block.first <= line <= block.last:
            scope = Scope("", scope, uses=block.uses)
    while scope and (scope.is_module or name not in scope.variables):
        if found := search.within(scope, name):
            return found
        scope = scope.host
    return set()


def meanings_anywhere(name: str, modules: Mapping[str, Scope]) -> set[ModuleVariable]:
    """The variables that any module declares by that name, or renames to it."""
    search = _Search(modules)
    return {found for module in modules.values() for found in search.within(module, name)}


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
        self._imports: list[tuple[Scope, Die]] = []

    def read(self) -> None:
        for die in self._unit.contents().children():
            if (tag := die.tag) == Tag.MODULE:
                self._read_module(die)
            elif tag == Tag.SUBPROGRAM:
                self._read_procedure(die, None)
        # Only now, since an import may come before what it refers to.
        for scope, die in self._imports:
            target = die.reference(At.IMPORT)
            if target and target in self._homes:
                variable = ModuleVariable(self._homes[target], _name(target))
                scope.uses.add(_name(die) or variable.name, variable)

    def _scope(self, die: Die, host: Scope | None = None) -> Scope:
        index = die.number(At.DECL_FILE)
        file = self._unit.contents().text(At.NAME) if index is None else self._unit.file(index)
        path = find_source(self._unit.die.text(At.COMP_DIR), file)
        return Scope(_name(die), host, die.tag == Tag.MODULE, path, die.number(At.DECL_LINE) or 0)

    def _read_module(self, die: Die) -> None:
        scope = self._scope(die)
        self._read_contents(die, scope)
        if not die.has(At.DECLARATION):  # or it lists just what this unit uses of it
            self._program.modules[scope.name] = scope

    def _read_procedure(self, die: Die, host: Scope | None) -> None:
        if die.has(At.ABSTRACT_ORIGIN):  # an optimised copy, which may hold OpenMP's regions
            return
        scope = self._scope(die, host)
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
                self._imports.append((scope, die))
            elif tag == Tag.IMPORTED_MODULE and (module := die.reference(At.IMPORT)):
                scope.uses.whole.append(_name(module))
                self._imports += ((scope, rename) for rename in die.children())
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
