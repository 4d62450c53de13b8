"""elfutils' libdw through ctypes: where it is, and the calls that we use.

Only a worker (worker.py) loads it. That process ends after one task, so nothing is ever freed.
libdwfl's search for debug files stays unused, since it may ask a debuginfod server.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_ssize_t, c_uint8, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from ... import environment
from ...errors import DamagedError, MpidbgError
from ...paths import find_gdb
from .elf import Elf

_SONAME = "libdw.so.1"
_OLDEST = "0.171"  # the first to read DWARF 5 and split units
_LM_ID_NEWLM = -1
_ELF_C_READ_MMAP = 8
_REGISTERS = 96  # aarch64 numbers its vector registers up to here


class Tag(IntEnum):
    ARRAY_TYPE = 0x01
    CLASS_TYPE = 0x02
    ENUMERATION_TYPE = 0x04
    FORMAL_PARAMETER = 0x05
    IMPORTED_DECLARATION = 0x08
    LEXICAL_BLOCK = 0x0B
    MEMBER = 0x0D
    POINTER_TYPE = 0x0F
    REFERENCE_TYPE = 0x10
    COMPILE_UNIT = 0x11
    STRUCTURE_TYPE = 0x13
    UNION_TYPE = 0x17
    COMMON_BLOCK = 0x1A
    INHERITANCE = 0x1C
    INLINED_SUBROUTINE = 0x1D
    MODULE = 0x1E
    BASE_TYPE = 0x24
    CATCH_BLOCK = 0x25
    CONSTANT = 0x27
    SUBPROGRAM = 0x2E
    TRY_BLOCK = 0x32
    VARIABLE = 0x34
    NAMESPACE = 0x39
    IMPORTED_MODULE = 0x3A
    RVALUE_REFERENCE_TYPE = 0x42
    CALL_SITE = 0x48
    GNU_FORMAL_PARAMETER_PACK = 0x4108
    GNU_CALL_SITE = 0x4109  # before DWARF 5


class At(IntEnum):
    LOCATION = 0x02
    NAME = 0x03
    BIT_SIZE = 0x0D
    LOW_PC = 0x11
    LANGUAGE = 0x13
    IMPORT = 0x18
    COMP_DIR = 0x1B
    PRODUCER = 0x25
    ABSTRACT_ORIGIN = 0x31
    DATA_MEMBER_LOCATION = 0x38
    DECL_FILE = 0x3A
    DECL_LINE = 0x3B
    DECLARATION = 0x3C
    ENCODING = 0x3E
    FRAME_BASE = 0x40
    SPECIFICATION = 0x47
    TYPE = 0x49
    DATA_LOCATION = 0x50
    CALL_FILE = 0x58
    CALL_LINE = 0x59
    LINKAGE_NAME = 0x6E
    CALL_RETURN_PC = 0x7D
    CALL_VALUE = 0x7E
    MIPS_LINKAGE_NAME = 0x2007  # before DWARF 4
    GNU_VECTOR = 0x2107
    GNU_CALL_VALUE = 0x2111  # before DWARF 5


class Op(IntEnum):
    ADDR = 0x03
    DEREF = 0x06
    CONST1U = 0x08  # the first of the constants
    CONSTS = 0x11  # and the last
    AND = 0x1A
    MINUS = 0x1C
    MUL = 0x1E
    PLUS = 0x22
    PLUS_UCONST = 0x23
    SHL = 0x24
    LIT0 = 0x30
    REG0 = 0x50
    BREG0 = 0x70
    FBREG = 0x91
    BREGX = 0x92
    PIECE = 0x93
    CALL_FRAME_CFA = 0x9C
    STACK_VALUE = 0x9F
    ADDRX = 0xA1
    ENTRY_VALUE = 0xA3
    GNU_ENTRY_VALUE = 0xF3
    GNU_ADDR_INDEX = 0xFB


class Operation(NamedTuple):
    """A step of a DWARF expression."""

    code: int
    operand: int


class FrameRule(NamedTuple):
    """A frame ends at an offset from a register, and has saved registers at offsets from there."""

    base: int
    offset: int
    saved: dict[int, int]
    undefined: set[int]  # as the return address is in a thread's first frame


class MissingLibdwError(MpidbgError):
    """No usable libdw was found."""


class _RawOperation(ctypes.Structure):
    _fields_ = ("atom", c_uint8), ("number", ctypes.c_int64), ("rest", c_uint64 * 2)


_Attribute = c_void_p * 3
_P = c_void_p
_Visitor = ctypes.CFUNCTYPE(c_int, _P, _P)
# The result, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "elf_version": (c_int, c_int),
    "elf_begin": (_P, c_int, c_int, _P),
    "dwfl_version": (c_char_p, _P),
    "dwarf_errmsg": (c_char_p, c_int),
    "dwarf_begin_elf": (_P, _P, c_int, _P),
    "dwarf_get_units": (c_int, _P, _P, _P, _P, _P, _P, _P),
    "dwarf_cu_info": (c_int, _P, _P, _P, _P, _P, _P, _P, _P),
    "dwarf_diecu": (_P, _P, _P, _P, _P),
    "dwarf_tag": (c_int, _P),
    "dwarf_child": (c_int, _P, _P),
    "dwarf_siblingof": (c_int, _P, _P),
    "dwarf_getscopes_die": (c_int, _P, _P),
    "dwarf_getfuncs": (c_ssize_t, _P, _Visitor, _P, c_ssize_t),
    "dwarf_ranges": (c_ssize_t, _P, c_ssize_t, _P, _P, _P),
    "dwarf_hasattr": (c_int, _P, c_int),
    "dwarf_attr_integrate": (_P, _P, c_int, _P),
    "dwarf_formstring": (c_char_p, _P),
    "dwarf_formudata": (c_int, _P, _P),
    "dwarf_formref_die": (_P, _P, _P),
    "dwarf_getlocation": (c_int, _P, _P, _P),
    "dwarf_getlocation_addr": (c_int, _P, c_uint64, _P, _P, c_size_t),
    "dwarf_getlocation_attr": (c_int, _P, _P, _P),
    "dwarf_formaddr": (c_int, _P, _P),
    "dwarf_peel_type": (c_int, _P, _P),
    "dwarf_aggregate_size": (c_int, _P, _P),
    "dwarf_getsrcfiles": (c_int, _P, _P, _P),
    "dwarf_filesrc": (c_char_p, _P, c_size_t, _P, _P),
    "dwarf_getsrc_die": (_P, _P, c_uint64),
    "dwarf_linesrc": (c_char_p, _P, _P, _P),
    "dwarf_lineaddr": (c_int, _P, _P),
    "dwarf_lineno": (c_int, _P, _P),
    "dwarf_getcfi_elf": (_P, _P),
    "dwarf_cfi_addrframe": (c_int, _P, c_uint64, _P),
    "dwarf_frame_cfa": (c_int, _P, _P, _P),
    "dwarf_frame_register": (c_int, _P, c_int, _P, _P, _P),
}


def _candidates() -> Iterator[str]:
    if chosen := environment.LIBDW.value:
        yield chosen
        return
    yield _SONAME  # the one that this gdb has loaded, a module's, or the system's
    folders, prefixes = [], [sys.base_prefix, os.environ.get("CONDA_PREFIX")]
    with contextlib.suppress(MpidbgError, OSError):
        gdb = os.path.realpath(find_gdb())
        prefixes.insert(0, os.path.dirname(os.path.dirname(gdb)))
        folders = Elf(gdb).search_path()  # Spack gives each package a prefix of its own
    folders += [f"{prefix}/{name}" for prefix in prefixes if prefix for name in ("lib", "lib64")]
    yield from (f"{folder}/{_SONAME}" for folder in folders if os.path.isabs(folder))


def _load(path: str) -> ctypes.CDLL:
    """gdb may be linked to another elfutils, and the parts of two releases crash when they mix."""
    process = ctypes.CDLL(None)
    if not (os.path.dirname(path) and hasattr(process, "elf_begin")):
        return ctypes.CDLL(path)
    process.dlmopen.restype = c_void_p
    handle = process.dlmopen(ctypes.c_long(_LM_ID_NEWLM), os.fsencode(path), os.RTLD_NOW)
    if not handle:
        raise OSError(f"{path} cannot be loaded")
    return ctypes.CDLL(path, handle=handle)


@cache
def _libdw() -> ctypes.CDLL:
    for path in _candidates():
        with contextlib.suppress(OSError, AttributeError):  # it is not there, or is too old
            library = _load(path)
            for name, (result, *parameters) in _PROTOTYPES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, parameters
            library.elf_version(1)
            return library
    chosen = environment.LIBDW.value
    raise MissingLibdwError(
        f"MPIDBG_LIBDW names {chosen}, which is no libdw {_OLDEST} or later"
        if chosen
        else f"libdw {_OLDEST} or later is not installed: load the module elfutils,"
        f" get elfutils from conda-forge, or set MPIDBG_LIBDW to a {_SONAME}"
    )


def description() -> str:
    library = _libdw()
    return f"{library._name}, of elfutils {os.fsdecode(library.dwfl_version(None))}"


def _last_error() -> DamagedError:
    return DamagedError(os.fsdecode(_libdw().dwarf_errmsg(0) or b"invalid DWARF"))


def _checked(status: int) -> int:
    if status < 0:
        raise _last_error()
    return status


def _operations(first: Any, count: c_size_t) -> list[Operation]:
    return [Operation(raw.atom, raw.number) for raw in first[: count.value]]


def _simplified(attribute: Any, raw: _RawOperation) -> Operation:
    """An index becomes its address. An entry value gets its register, or -1, for its operand."""
    is_index = raw.atom in (Op.ADDRX, Op.GNU_ADDR_INDEX)
    if not is_index and raw.atom not in (Op.ENTRY_VALUE, Op.GNU_ENTRY_VALUE):
        return Operation(raw.atom, raw.number)
    _checked(_libdw().dwarf_getlocation_attr(attribute, byref(raw), inner := _Attribute()))
    if is_index:
        _checked(_libdw().dwarf_formaddr(inner, byref(address := c_uint64())))
        return Operation(Op.ADDR, address.value)
    first, count = ctypes.POINTER(_RawOperation)(), c_size_t()
    failed = _libdw().dwarf_getlocation(inner, byref(first), byref(count))
    return Operation(Op.ENTRY_VALUE, -1 if failed or count.value != 1 else first[0].atom - Op.REG0)


class Die(ctypes.Structure):
    """A debugging information entry. It inherits the attributes of its origin and declaration."""

    _fields_ = ("_position", c_void_p), ("_unit", c_void_p), ("_private", c_void_p * 2)

    def __hash__(self) -> int:
        return hash(self._position)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Die) and bool(self._position == other._position)

    @property
    def tag(self) -> int:
        return int(_libdw().dwarf_tag(byref(self)))

    @property
    def unit(self) -> Die:
        _libdw().dwarf_diecu(byref(self), byref(unit := Die()), None, None)
        return unit

    def children(self) -> Iterator[Die]:
        step, previous = _libdw().dwarf_child, self
        while not _checked(step(byref(previous), byref(child := Die()))):
            yield child
            step, previous = _libdw().dwarf_siblingof, child

    def ancestors(self) -> list[Die]:
        """Its parent first. This searches the whole unit."""
        chain = ctypes.POINTER(Die)()
        count = _checked(_libdw().dwarf_getscopes_die(byref(self), byref(chain)))
        return [chain[depth] for depth in range(1, count)]

    def ranges(self) -> Iterator[tuple[int, int]]:
        """The start and end of each piece of its code."""
        base, start, end, position = c_uint64(), c_uint64(), c_uint64(), 0
        results = byref(base), byref(start), byref(end)
        while position := _checked(_libdw().dwarf_ranges(byref(self), position, *results)):
            yield start.value, end.value

    def _attribute(self, name: At) -> Any:
        """libdw's calls all take None for one that is absent."""
        attribute = _Attribute()
        return attribute if _libdw().dwarf_attr_integrate(byref(self), name, attribute) else None

    def has(self, name: At) -> bool:
        """Itself, and not through its origin or declaration."""
        return bool(_libdw().dwarf_hasattr(byref(self), name))

    def text(self, name: At) -> str:
        return os.fsdecode(_libdw().dwarf_formstring(self._attribute(name)) or b"")

    def number(self, name: At) -> int | None:
        failed = _libdw().dwarf_formudata(self._attribute(name), byref(value := c_uint64()))
        return None if failed else value.value

    def reference(self, name: At) -> Die | None:
        found = _libdw().dwarf_formref_die(self._attribute(name), byref(target := Die()))
        return target if found else None

    def expression(self, name: At) -> list[Operation]:
        """Empty unless one expression holds for all of its code."""
        first, count = ctypes.POINTER(_RawOperation)(), c_size_t()
        attribute = self._attribute(name)
        if not attribute or _libdw().dwarf_getlocation(attribute, byref(first), byref(count)):
            return []
        return [_simplified(attribute, first[i]) for i in range(count.value)]

    def location(self, name: At, address: int) -> list[Operation]:
        """The expression that holds at that address, if one does."""
        first, count = ctypes.POINTER(_RawOperation)(), c_size_t()
        attribute = self._attribute(name)
        results = byref(first), byref(count)
        if not attribute or _libdw().dwarf_getlocation_addr(attribute, address, *results, 1) < 1:
            return []
        return [_simplified(attribute, first[i]) for i in range(count.value)]

    def address(self, name: At) -> int | None:
        failed = _libdw().dwarf_formaddr(self._attribute(name), byref(value := c_uint64()))
        return None if failed else value.value

    def plain_type(self) -> Die | None:
        """Of a variable, without typedefs and qualifiers."""
        type_ = self.reference(At.TYPE)
        failed = type_ is None or _libdw().dwarf_peel_type(byref(type_), byref(type_))
        return None if failed else type_

    def size(self) -> int | None:
        """Of a type, in bytes. None if it is only declared, or is known only at run time."""
        failed = _libdw().dwarf_aggregate_size(byref(self), byref(size := c_uint64()))
        return None if failed else size.value


class Unit:
    """A compilation unit. With -gsplit-dwarf, only its ranges and lines are in the file itself."""

    def __init__(self, handle: int | None, die: Die) -> None:
        self._handle, self.die = handle, die

    def contents(self) -> Die:
        """The root of its entries, which is in a .dwo file if it has one that can be found."""
        split = Die()
        _libdw().dwarf_cu_info(self._handle, None, None, None, byref(split), None, None, None)
        return split if split._position else self.die

    def functions(self) -> list[Die]:
        """All that it defines, however they are nested."""
        found: list[Die] = []

        def collect(address: int, _: None) -> int:
            found.append(Die.from_buffer_copy(Die.from_address(address)))
            return 0

        root = self.contents()
        if root.tag == Tag.COMPILE_UNIT:
            _checked(_libdw().dwarf_getfuncs(byref(root), _Visitor(collect), None, 0))
        return found

    def file(self, index: int) -> str:
        _checked(_libdw().dwarf_getsrcfiles(byref(self.die), byref(files := c_void_p()), None))
        return os.fsdecode(_libdw().dwarf_filesrc(files, index, None, None) or b"")

    def line_at(self, address: int) -> tuple[str, int]:
        """The file and line. clang gives merged code line 0: as in gdb, the line before holds."""
        line, start = c_int(), c_uint64(address + 1)
        while start.value and (row := _libdw().dwarf_getsrc_die(byref(self.die), start.value - 1)):
            _libdw().dwarf_lineno(row, byref(line))
            if line.value > 0:
                return os.fsdecode(_libdw().dwarf_linesrc(row, None, None) or b""), line.value
            _libdw().dwarf_lineaddr(row, byref(start))
        self.file(0)  # raises if the whole table is unreadable
        return "", 0


def _open_elf(path: str) -> int | None:
    handle: int | None = _libdw().elf_begin(os.open(path, os.O_RDONLY), _ELF_C_READ_MMAP, None)
    return handle


def units(path: str) -> Iterator[Unit]:
    dwarf = _libdw().dwarf_begin_elf(_open_elf(path), 0, None)
    if not dwarf:
        raise _last_error()
    handle = c_void_p()
    while not _checked(
        _libdw().dwarf_get_units(
            dwarf, handle, byref(handle), None, None, byref(die := Die()), None
        )
    ):
        yield Unit(handle.value, die)


class CallFrames:
    """The unwind tables of a file."""

    def __init__(self, path: str) -> None:
        self._tables = _libdw().dwarf_getcfi_elf(_open_elf(path))

    def register_rules(self, address: int) -> Iterator[list[Operation]]:
        """For each of the caller's registers, the expression that finds it."""
        if _libdw().dwarf_cfi_addrframe(self._tables, address, byref(frame := c_void_p())):
            return
        room, first, count = (_RawOperation * 3)(), ctypes.POINTER(_RawOperation)(), c_size_t()
        for number in range(_REGISTERS):
            if not _libdw().dwarf_frame_register(frame, number, room, byref(first), byref(count)):
                yield _operations(first, count)

    def rule(self, address: int, registers: Iterable[int]) -> FrameRule | None:
        """None unless it is of the usual, simple kind."""
        room, first, count = (_RawOperation * 3)(), ctypes.POINTER(_RawOperation)(), c_size_t()
        if (
            _libdw().dwarf_cfi_addrframe(self._tables, address, byref(frame := c_void_p()))
            or _libdw().dwarf_frame_cfa(frame, byref(first), byref(count))
            or count.value != 1
            or first[0].atom != Op.BREGX
        ):
            return None
        rule = FrameRule(first[0].number, first[0].rest[0], {}, set())
        for number in registers:
            if not _libdw().dwarf_frame_register(frame, number, room, byref(first), byref(count)):
                steps = _operations(first, count)
                if [step.code for step in steps] == [Op.CALL_FRAME_CFA, Op.PLUS_UCONST]:
                    rule.saved[number] = steps[1].operand
                elif first and not steps:  # a null pointer would mean that it is unchanged
                    rule.undefined.add(number)
        return rule
