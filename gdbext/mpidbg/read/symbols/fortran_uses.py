"""Reads `use` statements, and what is private, from Fortran source.

gfortran's DWARF never marks a name as private. It also leaves out an entry of an `only` list, or a
renaming, unless the same file reads that variable and takes it straight from its own module.
"""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from .fortran import PROCEDURE, statements_in
from .source import all_lines
from .statements import has_fixed_form_suffix

_MODULE = re.compile(r"module (\w+)$|submodule *\( *(\w+).*\) *(\w+)$")
_PROCEDURE_NAME = re.compile(r"\b(?:program|procedure|subroutine|function) +(\w+)")
_INNER = re.compile(
    r"(?:\w+ *: *)?(block)$|(?:abstract )?(interface)\b(?! *=)|(type)(?: *,| *::| +(?!is\b)\w)"
)
_END = re.compile(
    r"(\d+ +)?end *"
    r"((block|interface|type|subroutine|function|program|procedure|(sub)?module)( +\w.*)?)?$"
)
_USE = re.compile(r"use\b *(?:, *\w+ *)?(?:::)? *(\w+) *(?:, *(only *:)?(.*))?$")
_ACCESS = re.compile(r"(public|private)\b *(?:::)?([^=]*)$|.*, *(public|private)\b.*?::(.*)")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]")


class ModuleVariable(NamedTuple):
    module: str
    name: str


@dataclass
class Uses:
    """Those of one scope. All names are in lower case."""

    whole: list[str] = field(default_factory=list)  # the modules that have no `only`
    named: dict[str, set[ModuleVariable]] = field(default_factory=dict)  # by the name that it gives
    renamed: set[ModuleVariable] = field(default_factory=set)  # and so gone by their own name

    def add(self, name: str, variable: ModuleVariable) -> None:
        self.named.setdefault(name, set()).add(variable)
        if name != variable.name:
            self.renamed.add(variable)


@dataclass
class SourceScope:
    kind: str  # module, procedure, block, interface or type
    name: str = ""
    first: int = 0  # line
    last: int = sys.maxsize
    uses: Uses = field(default_factory=Uses)
    access: dict[str, str] = field(default_factory=dict)  # by name; the default is that of ""

    def is_private(self, name: str) -> bool:
        return self.access.get(name, self.access.get("")) == "private"


def _opened_by(statement: str, around: SourceScope) -> SourceScope | None:
    if module := _MODULE.match(statement):
        return SourceScope("module", module[1] or f"{module[2]}.{module[3]}")
    if inner := _INNER.match(statement):
        return SourceScope(inner[inner.lastindex or 0])
    is_only_listed = around.kind == "interface" and statement.startswith("module procedure")
    if PROCEDURE.match(statement) and not is_only_listed:
        return SourceScope("procedure", "".join(_PROCEDURE_NAME.findall(statement)[:1]))
    return None


def _declared(entities: str) -> list[str]:
    while _BRACKETS.search(entities):
        entities = _BRACKETS.sub("", entities)
    return re.findall(r"(?:^|,) *(\w+)", entities)


def _note(statement: str, scope: SourceScope) -> None:
    if use := _USE.match(statement):
        if not use[2]:
            scope.uses.whole.append(use[1])
        for name, original in re.findall(r"(?:^|,) *(\w+) *(?:=> *(\w+))?", use[3] or ""):
            scope.uses.add(name, ModuleVariable(use[1], original or name))
    elif scope.kind == "module" and (access := _ACCESS.match(statement)):
        entities = (access[2] or access[4] or "").strip()
        names = _declared(entities) if entities else [""]
        scope.access.update(dict.fromkeys(names, access[1] or access[3]))


@lru_cache(maxsize=4096)
def scopes_in(file: str) -> list[SourceScope]:
    """Outer ones come first. The very first is for a main program that has no name."""
    scopes = [SourceScope("procedure")]
    open_ones = scopes[:]
    for lines, text in statements_in(all_lines(file), has_fixed_form_suffix(file)):
        statement, scope = text.strip(), open_ones[-1]
        if _END.match(statement):
            if len(open_ones) > 1:
                open_ones.pop().last = lines[-1]
        elif opened := _opened_by(statement, scope):
            opened.first = lines.start
            scopes.append(opened)
            open_ones.append(opened)
        else:
            _note(statement, scope)
    return scopes


@lru_cache(maxsize=4096)
def words_in(file: str) -> frozenset[str]:
    """Much quicker to have than its scopes."""
    return frozenset(re.findall(r"\w+", "\n".join(all_lines(file)).lower()))
