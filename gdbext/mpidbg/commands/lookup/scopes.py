"""The user's variables that a name means: in one scope of the source, or anywhere in a rank."""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import gdb

from ...errors import MpidbgError
from ...model.expressions import Name
from ...model.ownership import is_fortran
from ...read.symbols import fortran_scopes
from ...read.symbols.elf import Elf, shared_elf
from ...read.symbols.fortran_scopes import Program, meanings, meanings_anywhere, read_program
from ...read.symbols.fortran_uses import ModuleVariable
from ...read.symbols.names import is_mangled, plain_name
from ...read.symbols.owners import module_owner
from ...read.symbols.worker import in_worker
from ..console import quietly, settings

_MOST_CANDIDATES = 8
_NUMBERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_COMPLEX
_log = logging.getLogger(__name__)

_misses: set[tuple[str, ...]] = set()  # gdb is slow to find nothing, and all ranks would ask it


class Variable(NamedTuple):
    symbol: gdb.Symbol  # for a member of a C++ object, that is `this`
    place: str  # such as "in solve()" or "in module state"
    is_local: bool = False  # so that only its frame can read it
    spelling: str = ""  # which names it from anywhere in code of its language
    member: str = ""

    def value(self) -> gdb.Value:
        """A local's frame must be selected."""
        # Only by its name does gdb read a host's variable from the host's own frame.
        value = gdb.selected_frame().read_var(self.symbol.name if self.is_local else self.symbol)
        return value.dereference()[self.member] if self.member else value


def language_of(symtab: gdb.Symtab) -> str:
    producer = symtab.producer or ""
    if re.search("Fortran|flang|F90", producer) or is_fortran(symtab.filename):
        return "fortran"
    return "c" if re.match(r"GNU C\d", producer) or symtab.filename.endswith(".c") else "c++"


@cache
def _demangled(symbol: str) -> str:
    with contextlib.suppress(gdb.error):
        return quietly(f"demangle -l c++ -- {symbol}").strip()
    return symbol


@cache
def function_title(name: str) -> str:
    """As its author wrote it. An OpenMP region has that of the function around it."""
    if name == "MAIN__":
        return "main"
    return plain_name(_demangled(name.partition(".")[0]) if is_mangled(name) else name)


def _file_of(objfile: gdb.Objfile) -> str:
    return (objfile.owner or objfile).filename or ""


@cache
def _debug_file(path: str, build_id: str | None) -> Elf | None:
    """None unless the file is the user's, and is still the one that gdb has read."""
    with contextlib.suppress(OSError, ValueError, MpidbgError):
        if module_owner(path) == "user" and (elf := shared_elf(path)).build_id == (build_id or ""):
            return shared_elf(elf.debug_file) if elf.debug_file else None
    return None


def _users_files() -> tuple[Elf, ...]:
    objfiles = (objfile for objfile in gdb.objfiles() if not objfile.owner)
    return tuple(filter(None, (_debug_file(_file_of(one), one.build_id) for one in objfiles)))


@cache
def _fortran_in(elf: Elf) -> Program:
    try:
        return in_worker(lambda: read_program(elf.path))
    except (MpidbgError, OSError) as error:
        _log.debug("no `use` statements of %s are known: %s", elf.path, error)
        return Program()


@cache
def _modules(files: tuple[Elf, ...]) -> dict[str, fortran_scopes.Scope]:
    return {name: one for elf in reversed(files) for name, one in _fortran_in(elf).modules.items()}


def _is_variable(symbol: gdb.Symbol) -> bool:
    return symbol.is_variable or symbol.is_argument or symbol.is_constant


def is_users_symbol(symbol: gdb.Symbol) -> bool:
    return bool(symbol.symtab) and module_owner(_file_of(symbol.symtab.objfile)) == "user"


def type_of(holder: gdb.Symbol | gdb.Field) -> gdb.Type:
    return (holder.type or gdb.lookup_type("void")).strip_typedefs()


def _fits(name: Name, symbol: gdb.Symbol) -> bool:
    """A scalar called `size` is not what `size(a)` means."""
    return not name.before_parenthesis or type_of(symbol).code not in _NUMBERS


def _file_level(symbol: gdb.Symbol, spelling: str = "") -> Variable:
    file = os.path.basename(symbol.symtab.filename)
    if "::" in symbol.name and "(anonymous" not in symbol.name:
        return Variable(symbol, f"as {symbol.name}", spelling=symbol.name)
    return Variable(symbol, f"in {file}", spelling=spelling or f"'{file}'::{symbol.name}")


def _symbols_called(name: str) -> list[gdb.Symbol]:
    exported = gdb.lookup_global_symbol(name)
    if exported and exported.addr_class == gdb.SYMBOL_LOC_UNRESOLVED:  # a library defines it
        each = (objfile.lookup_global_symbol(name) for objfile in gdb.objfiles())
        exported = next((one for one in each if one and _is_variable(one)), None)
    symbols = filter(None, [exported, *gdb.lookup_static_symbols(name)])
    return [symbol for symbol in symbols if _is_variable(symbol) and is_users_symbol(symbol)]


def _in_module(variable: ModuleVariable) -> list[Variable]:
    spelling = "::".join(variable)
    return [
        Variable(symbol, f"in module {variable.module}", spelling=spelling)
        for symbol in _symbols_called(spelling)[:1]
    ]


def _the_one(name: Name, found: list[Variable]) -> Variable | None:
    choices = {one.spelling or f"{name.text} {one.place}": one for one in found}
    choices = {words: one for words, one in choices.items() if _fits(name, one.symbol)}
    if len(choices) > 1:
        listed = sorted(choices)
        listed[_MOST_CANDIDATES:] = ["others"] if listed[_MOST_CANDIDATES:] else []
        raise MpidbgError(f"{name.text} could be {', '.join(listed[:-1])} or {listed[-1]}")
    return next(iter(choices.values()), None)


def _has_field(type_: gdb.Type, name: str) -> bool:
    """Also in its base classes and anonymous unions."""
    return type_.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and any(
        _has_field(type_of(one), name) if one.is_base_class or not one.name else one.name == name
        for one in type_.fields()
    )


class Scope:
    """What the code at one place can name."""

    def __init__(self, block: gdb.Block, line: gdb.Symtab_and_line) -> None:
        self.block, self._line = block, line
        self.objfile, self.language = line.symtab.objfile, language_of(line.symtab)

    @cached_property
    def _locals(self) -> list[tuple[str, dict[str, gdb.Symbol]]]:
        """Of its function, and then of those that it is nested or inlined in."""
        functions = []
        symbols: dict[str, gdb.Symbol] = {}
        block: gdb.Block | None = self.block
        while block and not block.is_static:
            for symbol in filter(_is_variable, block):
                if symbol.addr_class != gdb.SYMBOL_LOC_COMMON_BLOCK:
                    symbols.setdefault(self._folded(symbol.name), symbol)
            if block.function:
                functions.append((block.function.name, symbols))
                symbols = {}
            block = block.superblock
        return functions or [("??", symbols)]

    def _folded(self, name: str) -> str:
        # gfortran keeps a function's result under a name of its own.
        return name.lower().removeprefix("__result_") if self.language == "fortran" else name

    @cached_property
    def _function(self) -> str:
        names = [name for name, _ in self._locals]
        return next((one for one in names if not is_region(one)), names[0])

    @property
    def title(self) -> str:
        return function_title(self._function)

    def _local(self, name: Name, functions: slice) -> Variable | None:
        for function, symbols in self._locals[functions]:
            symbol = symbols.get(self._folded(name.text))
            if not symbol or not _fits(name, symbol):
                continue
            # An inlined function does not see the locals around it, as a nested one does.
            seen = gdb.lookup_symbol(symbol.name, self.block)[0]
            if seen and seen.line == symbol.line and _is_variable(seen):
                title = self.title if is_region(function) else function_title(function)
                return Variable(seen, f"in {title}()", is_local=True)
        return None

    def _used(self, name: Name) -> Variable | None:
        own = _debug_file(_file_of(self.objfile), (self.objfile.owner or self.objfile).build_id)
        place = self._function, self._line.symtab.filename, self._line.line
        scope = _fortran_in(own).procedure(*place) if own else None
        meant = meanings(scope, self._line.line, name.text.lower(), _modules(_users_files()))
        return _the_one(name, [found for one in meant for found in _in_module(one)])

    def _member(self, name: Name) -> Variable | None:
        this = self._local(Name(0, "this", False), slice(None))
        with contextlib.suppress(RuntimeError):  # in C, `this` may be anything
            if this and _has_field(type_of(this.symbol).target(), name.text):
                return this._replace(member=name.text)
        return None

    def _outside_functions(self, name: Name) -> Variable | None:
        key = _file_of(self.objfile), self._line.symtab.filename, self.title, name.text
        if key in _misses:
            return None
        with settings({"language": self.language}):
            symbol = gdb.lookup_symbol(name.text, self.block)[0]
        if not symbol:
            _misses.add(key)
        if (
            not symbol
            or symbol.needs_frame
            or not _is_variable(symbol)
            or not is_users_symbol(symbol)
        ):
            return None
        if symbol.addr_class == gdb.SYMBOL_LOC_UNRESOLVED:  # a library's, which a header declares
            return None
        is_in_this_file = (
            symbol.symtab.static_block().start == self._line.symtab.static_block().start
        )
        if is_in_this_file or gdb.lookup_global_symbol(symbol.name):
            return _file_level(symbol)
        return None

    def find(self, name: Name) -> Variable | None:
        if self.language == "fortran":
            own, hosts = slice(1), slice(1, None)
            return self._local(name, own) or self._used(name) or self._local(name, hosts)
        return self._local(name, slice(None)) or self._member(name) or self._outside_functions(name)


def scope_of(frame: gdb.Frame) -> Scope | None:
    with contextlib.suppress(RuntimeError):  # it has no debug information
        if (line := frame.find_sal()).symtab:
            return Scope(frame.block(), line)
    return None


def is_region(function: str) -> bool:
    """Whether the compiler made the function of an OpenMP construct."""
    return bool(re.search(r"\._omp_fn\.|omp_outlined", function))


@cache
def _linker_names(elf: Elf) -> str:
    """Of its variables, each between two newlines."""
    return "\n".join(["", *elf.writable_variables(), ""])


def _by_linker_name(text: str, elf: Elf) -> Iterator[Variable]:
    """gdb's own search reads every unit that mentions the name, so it is asked only for a hit."""
    names = _linker_names(elf)
    if re.search(rf"\n{text}(\.lto_priv\.\d+)?\n|\n_ZL{len(text)}{text}\n", names):
        for symbol in _symbols_called(text):
            yield _file_level(symbol, "" if gdb.lookup_static_symbol(text) else text)
    if f"{len(text)}{text}" in names:
        for mangled in re.findall(rf"(?m)^_ZN\w+{len(text)}{text}(?:B5cxx11)?E$", names):
            if (full := _demangled(mangled).replace("[abi:cxx11]", "")).endswith(f"::{text}"):
                with settings({"language": "c++"}):
                    yield from [*map(_file_level, _symbols_called(full))]


@cache
def _in_any_module(name: str, files: tuple[Elf, ...]) -> set[ModuleVariable]:
    # gfortran's names for the linker tell this much even where libdw is missing.
    pattern = re.compile(rf"\n__(\w+)_MOD_{name}(?=\n)")
    modules = (module for elf in files for module in pattern.findall(_linker_names(elf)))
    return meanings_anywhere(name, _modules(files)) | {ModuleVariable(one, name) for one in modules}


def _in_commons(name: str, elf: Elf) -> Iterator[Variable]:
    for common, scope in _fortran_in(elf).commons.get(name, {}).items():
        function = gdb.lookup_global_symbol(scope.full_name) or gdb.lookup_static_symbol(
            scope.full_name
        )
        block = (
            function and function.is_function and gdb.block_for_pc(int(function.value().address))
        )
        symbol = gdb.lookup_symbol(name, block)[0] if block else None
        if symbol and _is_variable(symbol) and not symbol.needs_frame:
            yield Variable(symbol, f"in common /{common.replace('__blnk__', '')}/")


def find_anywhere(name: Name) -> Variable | None:
    """Among the variables of the user's modules, common blocks, namespaces, classes and files."""
    last, files = name.text.rpartition("::")[2], _users_files()
    found = [each for one in _in_any_module(last.lower(), files) for each in _in_module(one)]
    for elf in reversed(files):  # the program's own copy of a common block is the one in use
        found += [*_by_linker_name(last, elf), *_in_commons(last.lower(), elf)]
    if last != name.text:
        found = [one for one in found if one.spelling in (name.text, name.text.lower())]
    return _the_one(name, found)
