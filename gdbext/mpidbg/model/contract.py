"""The layout of a state file, read from the shim's own headers so that the two cannot drift."""

from __future__ import annotations

import re
import struct
from collections import namedtuple
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from ..paths import SHIM_SOURCES

SCALARS = {
    **{f"int{8 * struct.calcsize(code)}_t": code for code in "bhiq"},
    **{f"uint{8 * struct.calcsize(code)}_t": code for code in "BHIQ"},
    "char": "c",
}
_FIELD = re.compile(r"(?:(?:struct|union) mpidbg_)?(\w+) (\w+)(?:\[(\w+)\])?;")

_HEADERS = "".join(path.read_text() for path in SHIM_SOURCES.glob("contract/*.h"))
_SOURCE = re.sub(r"/\*.*?\*/", "", _HEADERS, flags=re.DOTALL)


def _parse_enums() -> dict[str, dict[str, int]]:
    enums: dict[str, dict[str, int]] = {}
    for name, body in re.findall(r"enum mpidbg_(\w+) \{(.*?)\}", _SOURCE, re.DOTALL):
        members = re.findall(r"MPIDBG_(\w+)(?: = (\d+))?", body)
        enums[name] = {member: int(value or i) for i, (member, value) in enumerate(members)}
    return enums


_ENUMS = _parse_enums()

# For each union, the struct of each member.
UNIONS = {
    name: {member: type_ for type_, member, _ in _FIELD.findall(body)}
    for name, body in re.findall(r"union mpidbg_(\w+) \{(.*?)\};", _SOURCE, re.DOTALL)
}

# Macros and enumerators, without their MPIDBG_.
CONSTANTS = {
    name: int(text, 0) for name, text in re.findall(r"#define MPIDBG_(\w+) (\w+)", _SOURCE)
}
CONSTANTS.update(pair for members in _ENUMS.values() for pair in members.items())


@cache
def names_of(enum: str) -> dict[int, Any]:
    """Value to name, in lower case and without the prefix: 1 is 'check' for the enum 'level'."""
    return {value: name.partition("_")[2].lower() for name, value in _ENUMS[enum].items()}


def record_of(table: str) -> str:
    return table.removesuffix("s")


def enum_counted_by(constant: str) -> str | None:
    """'gap' for MPIDBG_GAP_COUNT. An array of that length has one element for each gap."""
    owners = (
        name for name, members in _ENUMS.items() if constant.removeprefix("MPIDBG_") in members
    )
    return next(owners, None)


class Field(NamedTuple):
    type: str
    name: str
    length: str  # of an array, as the header spells it
    comment: str  # the one after it on its line


@cache
def fields_of(record: str) -> list[Field]:
    body = re.findall(rf"struct mpidbg_{record} \{{(.*?)\n\}};", _HEADERS, re.DOTALL)[0]
    return [Field(*parts) for parts in re.findall(rf"\n  {_FIELD.pattern}(?: +/\* (.*))?", body)]


class Struct:
    """One struct. Arrays, unions and nested structs come out as bytes, to be unpacked in turn."""

    def __init__(self, name: str) -> None:
        codes = "<"
        self.offsets: dict[str, int] = {}
        for type_, field, length, _ in fields_of(name):
            self.offsets[field] = struct.calcsize(codes)
            code = SCALARS.get(type_) or f"{_size_of(type_)}s"
            if length:
                count = CONSTANTS.get(length.removeprefix("MPIDBG_")) or int(length)
                code = f"{count * struct.calcsize(code)}s"
            codes += code
        self._struct = struct.Struct(codes)
        # Unlike _make(), this runs no Python, and a large job has millions of records.
        self._record: Any = partial(tuple.__new__, namedtuple(name, self.offsets))
        self.size: int = self._struct.size

    def unpack(self, data: bytes, offset: int = 0) -> Any:
        return self._record(self._struct.unpack_from(data, offset))

    def unpack_all(self, data: bytes) -> Iterator[Any]:
        return map(self._record, self._struct.iter_unpack(data))


@cache
def layout(name: str) -> Struct:
    return Struct(name)


def _size_of(name: str) -> int:
    if name not in UNIONS:
        return layout(name).size
    largest = max(layout(member).size for member in UNIONS[name].values())
    return largest + -largest % 8  # it is aligned for its 64-bit fields


def details_of(kind: str, data: bytes) -> dict[str, int]:
    """The fields that only this kind of observation has, out of its `details`."""
    record = UNIONS["details"].get(kind)
    return dict(layout(record).unpack(data)._asdict()) if record else {}
