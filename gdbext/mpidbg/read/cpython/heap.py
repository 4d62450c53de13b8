"""The memory of a stopped CPython process, and the layout of its version."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from ...errors import DamagedError, MpidbgError
from ...paths import SHIM_SOURCES
from ..memory.space import Space

ABSENT = -1
HEAP_TYPE = 1 << 9  # the flag of a class that was made while the program ran
MOST_ITEMS = 1 << 24
MOST_BYTES = 1 << 28
_PAGE = 4096
_MOST_PAGES = 1 << 14
_MOST_BASES = 64
_LONGEST_NAME = 200
# PyTypeObject is the same in every version.
_TYPE = struct.Struct("<24xQqq120xQ64xQ8xQQ16xq48xQ")


def _parse_layouts() -> dict[int, SimpleNamespace]:
    table = (SHIM_SOURCES / "contract/cpython.h").read_text()
    names, rows = zip(*re.findall(r"FIELD\((\w+),([-\d, ]+)\)", table))
    columns = zip(*(map(int, row.split(",")) for row in rows))
    return {column[0]: SimpleNamespace(**dict(zip(names, column))) for column in columns}


LAYOUTS = _parse_layouts()  # by minor version


class Type(NamedTuple):
    address: int
    name: str
    size: int  # of an instance, without its items
    item_size: int
    flags: int
    members: int  # the table of its __slots__
    base: int
    dict: int
    dict_offset: int
    mro: int


def checked(count: int, most: int = MOST_ITEMS) -> int:
    if not 0 <= count <= most:
        raise DamagedError(f"a size of {count:,} is damaged, or past the limit of {most:,}")
    return count


class Heap:
    """It remembers what it has read, so it is of use only until the process runs again."""

    def __init__(self, space: Space, minor: int) -> None:
        if minor not in LAYOUTS:
            known = f"3.{min(LAYOUTS)} to 3.{max(LAYOUTS)}"
            raise MpidbgError(f"cannot read Python 3.{minor}, only {known}")
        self.space, self.layout = space, LAYOUTS[minor]
        self._pages: dict[int, bytes] = {}
        self._types: dict[int, Type] = {}

    def read(self, address: int, size: int) -> bytes:
        start = address % _PAGE
        if start + size > _PAGE or size < 0:
            return self.space.read(address, checked(size, MOST_BYTES))
        page = self._pages.get(address - start)
        if page is None:
            if len(self._pages) >= _MOST_PAGES:
                self._pages.clear()
            page = self._pages[address - start] = self.space.read(address - start, _PAGE)
        return page[start : start + size]

    def unpack(self, codes: str, address: int) -> tuple[Any, ...]:
        return struct.unpack(f"<{codes}", self.read(address, struct.calcsize(f"<{codes}")))

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little", signed=True)

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return self.unpack(f"{checked(count)}q", address) if count else ()

    def size_of(self, address: int) -> int:
        return self.word(address + self.layout.object_size)

    def name_at(self, address: int) -> str:
        """A short C string."""
        data = self.read(address, min(_LONGEST_NAME, _PAGE - address % _PAGE))
        if b"\0" not in data:
            data = self.read(address, _LONGEST_NAME)
        return data.partition(b"\0")[0].decode(errors="replace")

    def type_at(self, address: int) -> Type:
        if address not in self._types:
            name, *fields = _TYPE.unpack(self.read(address, _TYPE.size))
            self._types[address] = Type(address, self.name_at(name), *fields)
        return self._types[address]

    def type_of(self, address: int) -> Type:
        return self.type_at(self.word(address + self.layout.object_type))

    def bases(self, type_: Type) -> Iterator[Type]:
        """Those that its instances are laid out by, starting with itself."""
        for _ in range(_MOST_BASES):
            yield type_
            if not type_.base:
                return
            type_ = self.type_at(type_.base)

    def chain(self, first: int, link: int, most: int) -> Iterator[int]:
        """A linked list, as far as it goes without a cycle."""
        seen: set[int] = set()
        while first and first not in seen and len(seen) < most:
            seen.add(first)
            yield first
            first = self.word(first + link)

    def tuple_at(self, address: int) -> tuple[int, ...]:
        return self.words(address + self.layout.tuple_items, self.size_of(address))

    def bytes_at(self, address: int) -> bytes:
        return self.read(address + 32, self.size_of(address))

    def text_at(self, address: int) -> str:
        state = self.read(address + self.layout.text_state, 1)[0]
        unit, is_compact, is_ascii = state >> 2 & 7, state & 32, state & 64
        if unit not in (1, 2, 4):
            raise DamagedError(f"there is no str at {address:#x}")
        start = address + (self.layout.text_ascii if is_ascii else self.layout.text_wide)
        if not is_compact:
            start = self.word(address + self.layout.text_wide)
        data = self.read(start, self.size_of(address) * unit)
        try:
            codec = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}[unit]
            return data.decode(codec, "surrogatepass")
        except UnicodeDecodeError:
            raise DamagedError(f"the str at {address:#x} is damaged") from None

    def short_numbers(self, addresses: Iterable[int]) -> Iterator[bytes | None]:
        """For each float, and each int below 2**30, bytes that are equal if the values are. A long
        list of them would take ten times as long to load."""
        names: dict[bytes, str] = {}
        short_sizes = (8, 10) if self.layout.minor >= 12 else (1, -1)
        one_digit = {struct.pack("<q", size) for size in short_sizes}
        for address in addresses:
            data = self.read(address + self.layout.object_type, 16)
            if not (name := names.get(data[:8])):
                type_ = self.type_of(address)
                name = names[data[:8]] = "derived" if type_.flags & HEAP_TYPE else type_.name
            if name in ("float", "numpy.float64"):
                yield b"f" + data[8:]
            elif name == "int" and data[8:] in one_digit:
                yield b"i" + data[8:] + self.read(address + 24, 4)
            else:
                yield None

    def int_at(self, address: int) -> int:
        size = self.size_of(address)
        if self.layout.minor >= 12:  # the count of digits has the sign in its low bits
            size = (size >> 3) * (1 - (size & 3))
        digits = self.unpack(f"{checked(abs(size), 1 << 20)}I", address + 24)
        value = int("".join(f"{digit:030b}" for digit in reversed(digits)) or "0", 2)
        return -value if size < 0 else value
