"""Walks Open MPI's lists and pools in memory that may hold anything.

A rank can stop between any two stores, so a walk notes damage only where no order of Open MPI's
own stores explains what it finds.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from struct import Struct
from typing import Any, NamedTuple

from ...errors import DamagedError, UnreadableError
from ...model.internals import Damage
from ..memory.space import Space
from . import layouts

MOST_ITEMS = 1 << 20

_MOST_DAMAGE = 100
_MOST_READS = 1 << 21
_MOST_BYTES = 1 << 30
_LONGEST_NAME = 64
_PAGE = 4096
_WORD, _INTEGER, _SHORT = Struct("<Q"), Struct("<i"), Struct("<H")


class Record(NamedTuple):
    address: int
    data: bytes

    def word(self, offset: int) -> int:
        value: int = _WORD.unpack_from(self.data, offset)[0]
        return value

    def integer(self, offset: int) -> int:
        value: int = _INTEGER.unpack_from(self.data, offset)[0]
        return value

    def short(self, offset: int) -> int:
        value: int = _SHORT.unpack_from(self.data, offset)[0]
        return value

    def text(self, offset: int) -> str:
        return os.fsdecode(self.data[offset : offset + _LONGEST_NAME].partition(b"\0")[0])


class Kind(NamedTuple):
    """What should lie at the end of a pointer."""

    noun: str
    name: str  # of its class
    classes: tuple[int, ...]
    size: int  # as much as is needed of it


def _round_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


class _Part(NamedTuple):
    """A class, since a walk has thousands of parts and @contextmanager is slow."""

    problems: list[str]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, DamagedError):
            self.problems.append(str(error))
        return isinstance(error, DamagedError)


class Memory:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.problems: list[str] = []
        self._part = _Part(self.problems)
        self.damage: dict[int, Damage] = {}  # by address
        # For each, the pointer that led there and its value.
        self.leads: dict[int, tuple[int, int]] = {}
        self._reads = self._bytes = 0

    def read(self, address: int, size: int) -> bytes:
        self._reads += 1
        self._bytes += max(size, 0)
        if self._reads > _MOST_READS or self._bytes > _MOST_BYTES:
            raise DamagedError("Open MPI's structures are too large to follow")
        return self.space.read(address, size)

    def record(self, address: int, size: int) -> Record:
        return Record(address, self.read(address, size))

    def unpack(self, layout: Struct, address: int) -> tuple[Any, ...]:
        return layout.unpack(self.read(address, layout.size))

    def word(self, address: int) -> int:
        return self.record(address, 8).word(0)

    def words(self, address: int, count: int) -> list[int]:
        if not 0 <= count <= MOST_ITEMS:
            raise DamagedError(f"the array at {address:#x} claims {count:,} entries")
        return memoryview(self.read(address, 8 * count)).cast("Q").tolist()

    def text(self, address: int) -> str:
        data = self.read(address, min(_LONGEST_NAME, _PAGE - address % _PAGE))
        if b"\0" not in data:
            data = self.read(address, _LONGEST_NAME)
        return Record(address, data).text(0)

    def part(self) -> _Part:
        """For a block that the rest can do without."""
        return self._part

    def note(self, damage: Damage, lead: tuple[int, int] | None = None) -> None:
        if damage.address not in self.damage and len(self.damage) < _MOST_DAMAGE:
            self.damage[damage.address] = damage
            self.leads.update({damage.address: lead} if lead else {})

    def _mapped(self, address: int, size: int) -> Record | None:
        """Memory that is mapped but missing from a core is no sign of damage."""
        try:
            return self.record(address, size)
        except UnreadableError:
            if self.space.region_at(address) and self.space.region_at(address + size - 1):
                raise
            return None

    def is_of(self, kind: Kind, record: Record, pointer: int | None = None) -> bool:
        if record.word(0) in kind.classes:
            return True
        damage = Damage("class", kind.noun, record.address, record.word(0), kind.name)
        self.note(damage, (pointer, record.address) if pointer else None)
        return False

    def follow(self, kind: Kind, holder: Record, offset: int) -> Record | None:
        """The object that a field points to, unless one of the two is damaged."""
        record = self._mapped(holder.word(offset), kind.size)
        if not record:
            what = f"the pointer to {kind.noun}"
            self.note(Damage("link", what, holder.address + offset, holder.word(offset)))
        return record if record and self.is_of(kind, record, holder.address + offset) else None

    def items(self, kind: Kind, holder: Record, offset: int) -> Iterator[Record]:
        """Of the list that lies in a record."""
        sentinel = offset + layouts.LIST_SENTINEL
        end = previous = holder.address + sentinel
        address = holder.word(sentinel + layouts.ITEM_NEXT)
        length = holder.word(offset + layouts.LIST_LENGTH)
        seen: set[int] = set()
        what = f"the list's link to {kind.noun}"
        while address != end:
            link = previous + layouts.ITEM_NEXT
            if address in seen:
                self.note(Damage("cycle", what, link, address))
                return
            item = self._mapped(address, kind.size)
            if not item or (
                item.word(0) not in kind.classes and item.word(layouts.ITEM_PREVIOUS) != previous
            ):
                self.note(Damage("link", what, link, address))
                return
            # An item is linked in before its own link is set, and counted after.
            if len(seen) == min(length, MOST_ITEMS):
                raise DamagedError("one of its lists is in the middle of a change")
            if self.is_of(kind, item, link):
                yield item
            seen.add(address)
            previous, address = address, item.word(layouts.ITEM_NEXT)

    def pool(self, kind: Kind, chunk: Kind, address: int, initial: int) -> Iterator[Record]:
        """All items of a free list, since those in use are on no chain."""
        left, growth, size, alignment, item_class = self.unpack(layouts.POOL, address)
        if not left:
            return
        is_sane = 0 < alignment <= _PAGE and kind.size <= size <= 16 * _PAGE and initial >= 0
        if not is_sane or left > MOST_ITEMS or item_class not in kind.classes:
            raise DamagedError(f"the pool at {address:#x} makes no sense")
        stride = _round_up(size, alignment)
        chunks = self.record(address + layouts.POOL_CHUNKS, layouts.LIST_SIZE)
        count = initial or growth
        for header in self.items(chunk, chunks, 0):
            # A chunk is counted only once all its items are made.
            count = min(count, left)
            first = _round_up(header.address + layouts.POOL_ITEM_SIZE, alignment)
            data = self.read(first, count * stride)
            for at in range(0, len(data), stride):
                item = Record(first + at, data[at : at + kind.size])
                if self.is_of(kind, item):
                    yield item
            left, count = left - count, growth
