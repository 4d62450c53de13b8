"""The little that we need from ELF files.

libelf could do it, but names, owners and cores must work where elfutils is not installed.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...errors import DamagedError
from ..containers import reachable

_LARGEST_SECTION = 1 << 30
_PT_LOAD, _PT_INTERP, _PT_NOTE = 1, 3, 4
_EM_X86_64 = 62
_NT_GNU_BUILD_ID = 3
_ET_EXEC = 2
_DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_DT_FLAGS_1, _DF_1_PIE = 0x6FFFFFFB, 0x08000000
_R_RELATIVE = 8, 1027  # of x86-64 and aarch64
_R_GLOB_DAT_OR_JUMP_SLOT = 6, 7, 1025, 1026
_PLT = ".plt", ".plt.sec", ".plt.got"
_WRITABLE = ".data", ".bss", ".ldata", ".lbss"
_DEBUG_FOLDER = "/usr/lib/debug"
_STB_WEAK = 2
_STT_OBJECT, _STT_FUNC, _STT_GNU_IFUNC = 1, 2, 10


class _Section(NamedTuple):
    offset: int
    size: int


class Names(NamedTuple):
    """The symbols of a file, a line each."""

    defined: str  # without the weak ones, which any user of a template has
    imported: str


class Symbol(NamedTuple):
    address: int
    size: int
    name: str


# By build id, since all ranks of a job load the same files.
_VARIABLES: dict[str, dict[str, Symbol]] = {}


def _string_at(strings: bytes, offset: int) -> str:
    return os.fsdecode(strings[offset : strings.find(b"\0", offset)])


def notes_in(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """Each whole note's owner, type and content."""
    at = 0
    while at + 12 <= len(data) and any(data[at : at + 12]):
        owner_bytes, size, type_ = struct.unpack_from("<III", data, at)
        content = at + 12 + -(-owner_bytes // 4) * 4
        if content + size <= len(data):
            yield data[at + 12 : content].rstrip(b"\0"), type_, data[content : content + size]
        at = content + -(-size // 4) * 4


def build_id_in(page: bytes) -> str:
    """Of the file that begins with this page, which is all that a core holds of it."""
    table, count = struct.unpack_from("<32xQ16xH", page) if len(page) >= 64 else (0, 0)
    entries = page[table : table + 56 * count] if page.startswith(b"\x7fELF") else b""
    segments = struct.iter_unpack("<I4xQ16xQ16x", entries[: len(entries) // 56 * 56])
    for notes in (page[at : at + size] for kind, at, size in segments if kind == _PT_NOTE):
        for owner, type_, content in notes_in(notes):
            if (owner, type_) == (b"GNU", _NT_GNU_BUILD_ID):
                return content[:32].hex()
    return ""


class Elf:
    """A 64-bit little-endian executable or library."""

    def __init__(self, path: str) -> None:
        self.path = path
        header = self.read(0, 64) if os.path.isfile(path) else b""
        if not header.startswith(b"\x7fELF\x02\x01") or len(header) < 64:
            raise DamagedError(f"{path} is not a 64-bit program or library")
        self.is_x86 = header[18] == _EM_X86_64
        segments, sections, segment_count, section_count, names = struct.unpack_from(
            "<32xQQ8xH2xHH", header
        )
        self._segments = self._table("<I4xQQ32x", _Section(segments, 56 * segment_count))
        entries = self._table("<I12xQQQ24x", _Section(sections, 64 * section_count))
        strings = self.read(*entries[names][2:]) if names < len(entries) else b""
        self._sections = {_string_at(strings, name): _Section(*rest) for name, _, *rest in entries}
        self._addresses = {_string_at(strings, name): address for name, address, *_ in entries}
        self._type = header[16]

    def read(self, offset: int, size: int) -> bytes:
        with open(self.path, "rb") as file:
            if offset > os.fstat(file.fileno()).st_size:
                return b""
            return os.pread(file.fileno(), min(size, _LARGEST_SECTION), offset)

    def code(self, address: int, size: int) -> bytes:
        loaded = [(at, offset) for kind, offset, at in self._segments if kind == _PT_LOAD]
        at, offset = max((one for one in loaded if one[0] <= address), default=(None, 0))
        return b"" if at is None else self.read(offset + address - at, size)

    def _table(self, layout: str, section: _Section | None) -> list[tuple[int, ...]]:
        data = self.read(*section) if section else b""
        return list(
            struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)])
        )

    def _content(self, name: str) -> bytes:
        return self.read(*self._sections[name]) if name in self._sections else b""

    def _dynamic_strings(self, *tags: int) -> list[str]:
        strings = self._content(".dynstr")
        entries = self._table("<QQ", self._sections.get(".dynamic"))
        return [_string_at(strings, value) for tag, value in entries if tag in tags]

    def section(self, name: str) -> tuple[int, bytes]:
        """Its address and its content."""
        return self._addresses.get(name, 0), self._content(name)

    def pointers(self) -> dict[int, int]:
        """The words of its data by their addresses, as they would be if it were loaded at 0."""
        start, words = (
            self._addresses.get(".data", 0),
            self._table("<Q", self._sections.get(".data")),
        )
        relocations = self._table("<QI4xQ", self._sections.get(".rela.dyn"))
        return {start + 8 * i: word for i, (word,) in enumerate(words)} | {
            address: target for address, kind, target in relocations if kind in _R_RELATIVE
        }

    def is_in_plt(self, address: int) -> bool:
        """Among the stubs through which it calls other files."""
        stubs = (name for name in _PLT if name in self._sections)
        return any(0 <= address - self._addresses[n] < self._sections[n].size for n in stubs)

    @cached_property
    def _slots(self) -> tuple[dict[int, int], bytes]:
        """For each slot of the global offset table, where its symbol's name is in the strings."""
        names = [name for (name,) in self._table("<I20x", self._sections.get(".dynsym"))]
        return {
            slot: names[symbol]
            for table in (".rela.plt", ".rela.dyn")
            for slot, kind, symbol in self._table("<QII8x", self._sections.get(table))
            if kind in _R_GLOB_DAT_OR_JUMP_SLOT and symbol < len(names)
        }, self._content(".dynstr")

    def symbol_in_slot(self, slot: int) -> str | None:
        names, strings = self._slots
        return _string_at(strings, names[slot]) if slot in names else None

    @property
    def soname(self) -> str:
        return next(iter(self._dynamic_strings(_DT_SONAME)), "")

    @property
    def is_executable(self) -> bool:
        """Some libraries can be run too, as libc can, but those have a soname."""
        entries = self._table("<QQ", self._sections.get(".dynamic"))
        is_pie = any(tag == _DT_FLAGS_1 and flags & _DF_1_PIE for tag, flags in entries)
        return self._type == _ET_EXEC or is_pie or not (self.is_static or self.soname)

    def names(self) -> Names:
        """Those that it exports or imports. For an executable, also those linked into it."""
        is_whole = self.is_executable and not self.is_stripped
        table, strings = (".symtab", ".strtab") if is_whole else (".dynsym", ".dynstr")
        text = self._content(strings).decode("latin-1")
        defined, imported = [], []
        for name, info, section in self._table("<IBxH16x", self._sections.get(table)):
            if not section:
                imported.append(text[name : text.find("\0", name)].partition("@")[0])
            elif info >> 4 != _STB_WEAK and info & 15 in (_STT_OBJECT, _STT_FUNC, _STT_GNU_IFUNC):
                defined.append(text[name : text.find("\0", name)])
        return Names("\n".join(defined), "\n".join(imported))

    def needed(self) -> list[str]:
        return self._dynamic_strings(_DT_NEEDED)

    def search_path(self) -> list[str]:
        origin = os.path.dirname(os.path.realpath(self.path))
        paths = ":".join(self._dynamic_strings(_DT_RPATH, _DT_RUNPATH))
        return paths.replace("${ORIGIN}", origin).replace("$ORIGIN", origin).split(":")

    @cached_property
    def is_static(self) -> bool:
        return all(kind != _PT_INTERP for kind, _, _ in self._segments)

    @property
    def is_stripped(self) -> bool:
        return ".symtab" not in self._sections

    @property
    def is_packaged(self) -> bool:
        """As distributions leave a file: stripped, with a note of where the rest went."""
        return self.is_stripped and bool({".gnu_debuglink", ".note.package"} & {*self._sections})

    @property
    def _has_lines(self) -> bool:
        return ".debug_line" in self._sections or ".zdebug_line" in self._sections

    def _checksum(self) -> bytes:
        crc = 0
        with open(self.path, "rb") as file:
            while piece := file.read(1 << 20):
                crc = zlib.crc32(piece, crc)
        return struct.pack("<I", crc)

    @cached_property
    def debug_file(self) -> str | None:
        """The file with its DWARF: itself, or a separate one of this build where gdb would look."""
        if self._has_lines:
            return self.path
        link, build_id = self._content(".gnu_debuglink"), self.build_id
        folder = os.path.dirname(os.path.realpath(self.path))
        folders = folder, f"{folder}/.debug", _DEBUG_FOLDER + folder
        for path in (
            f"{_DEBUG_FOLDER}/.build-id/{build_id[:2]}/{build_id[2:]}.debug",
            *(f"{place}/{_string_at(link, 0)}" for place in folders if link),
        ):
            with contextlib.suppress(OSError, DamagedError):
                other = Elf(path)
                is_ours = other.build_id == build_id if build_id else other._checksum() == link[-4:]
                if is_ours and other._has_lines:
                    return path
        return None

    @cached_property
    def build_id(self) -> str:
        return self._content(".note.gnu.build-id")[16:48].hex()

    @property
    def first_address(self) -> int:
        """Where the start of the file lies, relative to the load bias."""
        return next((at - offset for kind, offset, at in self._segments if kind == _PT_LOAD), 0)

    @cached_property
    def _functions(self) -> tuple[list[tuple[int, int, int]], bytes]:
        table, strings = (".dynsym", ".dynstr") if self.is_stripped else (".symtab", ".strtab")
        return sorted(
            (address, size, name)
            for name, info, section, address, size in self._table(
                "<IBxHQQ", self._sections.get(table)
            )
            if section and size and info & 15 in (_STT_FUNC, _STT_GNU_IFUNC)
        ), self._content(strings)

    def function_at(self, address: int) -> Symbol | None:
        """Only one that really covers the address: the nearest of a stripped file is a lie."""
        functions, strings = self._functions
        position = bisect_right(functions, (address + 1,))
        start, size, _ = functions[position - 1] if position else (0, 0, 0)
        if not start <= address < start + size:
            return None
        aliases = functions[bisect_right(functions, (start, size)) : position]
        names = (_string_at(strings, name) for _, _, name in aliases)
        return Symbol(start, size, min(names, key=lambda name: (name[:1] == "_", len(name))))

    def has_aliases(self, address: int) -> bool:
        """Whether the function there has several symbols."""
        functions, function = self._functions[0], self.function_at(address)
        start = function.address if function else 0
        return bisect_right(functions, (start + 1,)) - bisect_right(functions, (start,)) > 1

    def functions_with(self, text: str) -> Iterator[Symbol]:
        """In their names."""
        functions, strings = self._functions
        sought = os.fsencode(text)
        for at, size, name in functions:
            if strings.find(sought, name, strings.find(b"\0", name)) >= 0:
                yield Symbol(at, size, _string_at(strings, name))

    def defines(self, *names: str) -> bool:
        functions, strings = self._functions
        return any(_string_at(strings, name) in names for _, _, name in functions)

    def writable_variables(self) -> Iterator[str]:
        """Their names, whether it exports them or not."""
        strings = self._content(".strtab")
        places = [
            range(self._addresses[name], self._addresses[name] + self._sections[name].size)
            for name in _WRITABLE
            if name in self._addresses and name in self._sections
        ]
        for name, info, _, address, _ in self._table("<IBxHQQ", self._sections.get(".symtab")):
            if info & 15 == _STT_OBJECT and any(address in place for place in places):
                yield _string_at(strings, name)

    @cached_property
    def global_variables(self) -> dict[str, int]:
        """The addresses of those that other units can name."""
        table, strings = (".dynsym", ".dynstr") if self.is_stripped else (".symtab", ".strtab")
        names = self._content(strings)
        return {
            _string_at(names, name).partition("@")[0]: address
            for name, info, section, address in self._table("<IBxHQ8x", self._sections.get(table))
            if section and info >> 4 and info & 15 == _STT_OBJECT
        }

    def has_data_at(self, address: int) -> bool:
        names = (name for name in (*_WRITABLE, ".rodata", ".data.rel.ro") if name in self._sections)
        return any(0 <= address - self._addresses[n] < self._sections[n].size for n in names)

    def variables(self) -> Mapping[str, Symbol]:
        """Those that it exports. A program also has its copies of a library's among them."""
        build_id = self.build_id
        if build_id in _VARIABLES:
            return _VARIABLES[build_id]
        strings = self._content(".dynstr")
        symbols = (
            Symbol(address, size, _string_at(strings, name))
            for name, info, section, address, size in self._table(
                "<IBxHQQ", self._sections.get(".dynsym")
            )
            if section and info & 15 == _STT_OBJECT
        )
        variables = {symbol.name: symbol for symbol in symbols}
        return _VARIABLES.setdefault(build_id, variables) if build_id else variables

    @cached_property
    def may_be_folded(self) -> bool:
        """Whether its linker is one that can make one function of several with the same code."""
        is_golds = ".note.gnu.gold-version" in self._sections
        return is_golds or bool(re.search(rb"\b(LLD|mold) ", self._content(".comment")))

    def has_constant(self, text: bytes) -> bool:
        return text in self._content(".rodata")


@lru_cache(maxsize=1024)
def _opened(path: str, *_identity: int) -> Elf:
    return Elf(path)


def shared_elf(path: str) -> Elf:
    """Parsed once, as all ranks of a job load the same files."""
    path = reachable(path)
    status = os.stat(path)
    return _opened(path, status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
