"""The lines of `mpidbg dump`: one for each record, so that grep finds a whole one."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.raw import Array, Record, Text, Value
from .terminal import shorten

_LONGEST_TEXT = 300
_LARGEST_DECIMAL = 1 << 32  # what is larger is nearly always an address or a hash


def _inline(value: Value) -> str:
    if isinstance(value, Text):
        escaped = shorten(value.content, _LONGEST_TEXT).replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"'
    if isinstance(value, Array):
        return "{" + " ".join(f"[{key}]={_inline(item)}" for key, item in value.items.items()) + "}"
    if isinstance(value, dict):
        return "{" + " ".join(f"{name}={_inline(field)}" for name, field in value.items()) + "}"
    return hex(value) if isinstance(value, int) and value > _LARGEST_DECIMAL else str(value)


def _records_in(value: Value) -> dict[int | str, Record]:
    items = value.items if isinstance(value, Array) else {}
    return {key: item for key, item in items.items() if isinstance(item, dict)}


def _array_lines(name: str, value: Value, indent: str) -> Iterator[str]:
    for key, record in _records_in(value).items():
        yield from record_lines(f"{name}[{key}]", record, indent)


def record_lines(label: str, record: Record, indent: str = "  ") -> Iterator[str]:
    """The records in its arrays follow it, each on a line of its own."""
    fields = (
        f"{name}={_inline(value)}" for name, value in record.items() if not _records_in(value)
    )
    yield " ".join([indent + label, *fields])
    for name, value in record.items():
        yield from _array_lines(name, value, indent + "  ")


def header_lines(header: Record) -> Iterator[str]:
    """It is too long for one line."""
    yield "  header"
    for name, value in header.items():
        if _records_in(value):
            yield from _array_lines(name, value, "    ")
        else:
            yield f"    {name}={_inline(value)}"
