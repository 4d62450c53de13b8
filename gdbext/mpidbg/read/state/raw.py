"""The records of a state file as the shim wrote them, for `mpidbg dump`.

All that this module knows of them comes from the contract: see the top of contract/state.h. Unlike
the other readers, it goes on past any damage.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

from ...errors import DamagedError
from ...model.contract import (
    CONSTANTS,
    SCALARS,
    UNIONS,
    Field,
    enum_counted_by,
    fields_of,
    layout,
    names_of,
    record_of,
)
from ...model.raw import Array, Record, Text, Value
from ...model.secrets import WITHHELD
from .file import Source, State, c_string

# The words are shown only through the fields that point at them, since they hold the environment.
TABLES: list[str] = [n for n in names_of("table_id").values() if n not in ("words", "count")]

_CHUNK_RECORDS = 256
_MOST_ITEMS = 256  # of a block of words
_MEANING = re.compile(
    r"(?:(?P<bits>bits of )?enum mpidbg_(?P<enum>\w+)|(?P<plain>call number|text|signature)"
    r"|words: (?P<count>\w+) of (?:struct mpidbg_)?(?P<item>\w+)"
    r"(?:, or of struct mpidbg_(?P<other>\w+) if (?P<flag>\w+))?)(?::| \*/)"
)


@cache
def meaning_of(field: Field) -> re.Match[str] | None:
    return _MEANING.match(field.comment)


@cache
def blocks_in_details(kind: str) -> list[tuple[str, str, int]]:
    """Its fields that name words, each with the field that counts the items, and an item's size."""
    record = UNIONS["details"].get(kind)
    meanings = ((field.name, meaning_of(field)) for field in (fields_of(record) if record else ()))
    return [(name, m["count"], _size_of(m["item"])) for name, m in meanings if m and m["count"]]


def _elements(type_: str, data: bytes) -> list[Any]:
    if type_ in SCALARS:
        return [number for (number,) in struct.iter_unpack(f"<{SCALARS[type_]}", data)]
    size = layout(type_).size
    return [data[start : start + size] for start in range(0, len(data), size)]


def _size_of(type_: str) -> int:
    return struct.calcsize(SCALARS[type_]) if type_ in SCALARS else layout(type_).size


def _has_our_tables(header: Any) -> bool:
    """Whether the header is one of this version, whatever its first words say."""
    tables = zip(names_of("table_id").values(), layout("table").unpack_all(header.tables))
    sizes = {
        name: table.record_bytes for name, table in tables if name in TABLES and table.record_bytes
    }
    return bool(sizes) and all(size == layout(record_of(name)).size for name, size in sizes.items())


class RawState(State):
    """Damage goes to `complain`, once for each cause. Every text passes `mask`."""

    def __init__(self, source: Source, complain: Callable[[str], None]) -> None:
        self.mask: Callable[[str], str] = lambda _: WITHHELD  # until the state's secrets are known
        self._complain = complain
        self._causes: set[str] = set()
        super().__init__(source)

    def _note(self, cause: str, where: str = "") -> None:
        if cause not in self._causes:
            self._causes.add(cause)
            self._complain(f"{where} is damaged: {cause}" if where else cause)

    def _read_header(self) -> Any:
        shape = layout("header")
        data = self._source.read(0, shape.size)
        self._header_bytes = data.ljust(shape.size, b"\0")
        header = shape.unpack(self._header_bytes)
        if (header.magic, header.layout) != (CONSTANTS["MAGIC"], CONSTANTS["LAYOUT"]):
            if _has_our_tables(header):
                self._note("the magic or layout number of its header is wrong")
            elif header.magic == CONSTANTS["MAGIC"]:
                raise DamagedError("another version of mpidbg wrote it; use that version")
            else:
                raise DamagedError("it is neither a state file nor a core")
        if len(data) < shape.size:
            self._note("its header is cut off")
        return header

    def header_record(self) -> Record:
        return self._record("header", self._header_bytes)

    def table(self, name: str) -> Iterator[tuple[int, Record]]:
        """Each record that was ever used, with its index. A running rank may be changing it."""
        record = record_of(name)
        size, table = layout(record).size, self._tables[name]
        problem = f"its table of {name} is cut off or points outside itself"
        if table.used > max(table.capacity, 1):
            problem = f"its table of {name} has an impossible size"
            self._note(problem)
        for first in range(1, table.used, _CHUNK_RECORDS):
            wanted = min(_CHUNK_RECORDS, table.used - first) * size
            try:
                data = self._read_extents(name, first * size, wanted)
            except DamagedError:  # a core lacks that memory
                data = b""
            whole = _elements(record, data[: len(data) - len(data) % size])
            for index, one in enumerate(whole, first):
                if any(one):
                    yield index, self._record(record, one)
            if len(data) < wanted:
                self._note(problem)
                return

    def _record(self, name: str, data: bytes) -> Record:
        raw = layout(name).unpack(data)._asdict()
        record: Record = {}
        for field in fields_of(name):
            try:
                value = self._value(field, raw, record)
            except DamagedError as error:
                self._note(str(error), f"{name}.{field.name}")
                value = f"{raw[field.name]}?"
            if value:
                record[field.name] = value
        return record

    def _value(self, field: Field, raw: dict[str, Any], before: Record) -> Value | None:
        value = raw[field.name]
        if not isinstance(value, bytes):
            meaning = meaning_of(field)
            return self._interpreted(value, meaning, raw) if meaning else value
        if not any(value):
            return None
        if field.type == "char":
            return Text(self.mask(c_string(value)))
        if field.type == "uint8_t":
            return value.hex()
        if field.length:
            return self._array(field.type, value, enum_counted_by(field.length))
        if field.type in UNIONS:  # the member in use is named like the record's kind
            member = UNIONS[field.type].get(str(before.get("kind")))
            return self._record(member, value) if member else value.hex()
        return self._record(field.type, value)

    def _array(self, type_: str, data: bytes, enum: str | None = None) -> Array:
        items: dict[int | str, Value] = {}
        for index, element in enumerate(_elements(type_, data)):
            is_record = isinstance(element, bytes)
            if any(element) if is_record else element:
                label = names_of(enum)[index] if enum else index
                items[label] = self._record(type_, element) if is_record else element
        return Array(items)

    def _interpreted(
        self, number: int, meaning: re.Match[str], raw: dict[str, Any]
    ) -> Value | None:
        if meaning["enum"] and not meaning["bits"]:
            name: str | None = names_of(meaning["enum"]).get(number)
            if name is None:
                raise DamagedError(f"enum mpidbg_{meaning['enum']} has no such value")
            return None if name == "none" else name
        if not number:
            return None
        if meaning["bits"]:
            names = names_of(meaning["enum"])
            if number & ~sum(names):
                raise DamagedError(f"enum mpidbg_{meaning['enum']} has no such bit")
            return "|".join(name for bit, name in names.items() if number & bit)
        if meaning["plain"] == "call number":
            return self._call_name(number)
        if meaning["plain"] == "text":
            return Text(self.mask(self.text(number)))
        if meaning["plain"] == "signature":
            return Text(self.mask(self.signature(number)[1]))
        item = meaning["other"] if meaning["flag"] and raw[meaning["flag"]] else meaning["item"]
        count = min(raw[meaning["count"]], _MOST_ITEMS)
        return self._array(item, self.words(number, count * _size_of(item)))

    @cached_property
    def _call_names(self) -> list[str]:
        try:
            return self.text(self.header.call_names).split()
        except DamagedError:  # which is said of the header's field
            return []

    def _call_name(self, number: int) -> int | str:
        if not self._call_names:
            return number
        if number >= len(self._call_names) or not self._call_names[number].startswith("MPI_"):
            raise DamagedError("no call has that number")
        return self._call_names[number]
