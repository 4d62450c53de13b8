"""Finds the user's variables that have a fixed place: globals, statics, modules and common blocks.

gdb reads the debug information anew for each rank. So they are looked up in one rank, and found in
the others by where their file is loaded.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import gdb

from ...errors import DamagedError
from ...model.ownership import is_fortran
from ...model.values import Name
from ...read.symbols.elf import shared_elf
from ...read.symbols.names import is_mangled, plain_name
from ...read.symbols.owners import frame_owner, module_owner
from ..console import quietly

_SECONDS = 0.3  # of CPU time, in which gdb may read further source files' debug information
_NOT_THE_USERS = re.compile(r"_(?!Z[LN]|_\w+_MOD_[a-z])|_ZN?St|_ZN3MPI|(o?mpi|MPI[A-Z]*)_|.*[.@]")


class Global(NamedTuple):
    name: Name
    type: gdb.Type
    offset: int  # from its file's landmark
    is_fortran: bool


class Globals(NamedTuple):
    found: list[Global]
    unread: list[str]


def landmarks() -> dict[str, int]:
    """For each of the user's files in the selected rank, an address that moves with it."""
    found = {}
    with contextlib.suppress(gdb.error):
        program = gdb.selected_inferior().progspace.filename
        if program and (entry := re.search(r"AT_ENTRY.*(0x\w+)", quietly("info auxv"))):
            found[program] = int(entry[1], 16)
        listed = re.findall(r"(?m)^(0x\w+) +0x\w+ +Yes +(/.*)$", quietly("info sharedlibrary"))
        found.update((path, int(at, 16)) for at, path in listed if module_owner(path) == "user")
    return found


def _is_named(symbol: gdb.Symbol) -> bool:
    """By the programmer, and not by the compiler."""
    return symbol.name[:1] not in "_." and "::_" not in symbol.name


def _in_functions(symtab: gdb.Symtab) -> Iterator[tuple[gdb.Symbol, str]]:
    """With the name of the function. Only there does gdb know a common block's members."""
    for function in (*symtab.global_block(), *symtab.static_block()):
        if function.is_function and (address := function.value().address):
            block = gdb.block_for_pc(int(address))
            while block and not block.function:
                block = block.superblock
            yield from ((symbol, plain_name(function.name)) for symbol in block or ())


def _look_up(objfile: gdb.Objfile, linkage_name: str) -> gdb.Symbol | None:
    name = plain_name(linkage_name)
    if is_mangled(name):
        name = re.sub(r"\[abi:\w+\]", "", quietly(f"demangle -l c++ -- {name}").strip())
    return objfile.lookup_global_symbol(name) or objfile.lookup_static_symbol(name)


def _symbols(
    objfile: gdb.Objfile, path: str, near: Sequence[gdb.Symtab], unread: list[str]
) -> Iterator[tuple[gdb.Symbol, str]]:
    """Those of the files on the stack come first."""
    for symtab in near:
        yield from ((s, "") for s in (*symtab.global_block(), *symtab.static_block()))
        yield from _in_functions(symtab)
    deadline = time.process_time() + _SECONDS
    for name in shared_elf(path).writable_variables():
        if _NOT_THE_USERS.match(name) or not re.fullmatch(r"\w+", name, re.ASCII):
            continue
        if time.process_time() > deadline:
            unread.append(plain_name(name))
            continue
        with contextlib.suppress(gdb.error):
            if found := _look_up(objfile, name):
                yield found, ""


def _is_users(symbol: gdb.Symbol, path: str) -> bool:
    is_fixed = symbol.is_variable and not symbol.needs_frame and _is_named(symbol)
    return is_fixed and frame_owner(path, symbol.symtab.fullname(), None) == "user"


def globals_of(path: str, landmark: int, frames: Sequence[gdb.Frame]) -> Globals:
    """Those of one file of the selected rank."""
    objfiles = gdb.selected_inferior().progspace.objfiles()
    objfile = next((one for one in objfiles if path in (one.filename, one.username)), None)
    symtabs = (function.symtab for frame in frames if (function := frame.function()))
    near = {s.filename: s for s in symtabs if objfile in (s.objfile, s.objfile.owner)}
    found: dict[int, Global] = {}
    unread: list[str] = []
    symbols = _symbols(objfile, path, [*near.values()], unread) if objfile else ()
    with contextlib.suppress(RuntimeError, OSError, DamagedError):
        for symbol, scope in symbols:
            if symbol.type and _is_users(symbol, path):
                with contextlib.suppress(gdb.error):
                    name, offset = Name(symbol.name, scope), _address_of(symbol) - landmark
                    one = Global(name, symbol.type, offset, is_fortran(symbol.symtab.filename))
                    found.setdefault(offset, one)
    return Globals([*found.values()], unread)


def _address_of(symbol: gdb.Symbol) -> int:
    """Of the variable itself. The address of an allocatable array's value is that of its data."""
    if not getattr(symbol.type, "dynamic", False) and (address := symbol.value().address):
        return int(address)
    place = re.search(r"static storage at address (0x\w+)", quietly(f"info address {symbol.name}"))
    if not place:
        raise gdb.error(f"{symbol.name} has no fixed address")
    return int(place[1], 16)
