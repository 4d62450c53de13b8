"""The program's values, as Python's own."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import gdb

from ...errors import MpidbgError
from ...model.answers import Characters, WideFloat
from ...render.terminal import shorten
from ..console import settings

MOST_VALUES = 1 << 22
LARGE_VALUES = {"max-value-size": str(1 << 30)}  # gdb's own limit is 64 KiB
_DEEPEST = 16
_MOST_LOCALS = 64
_LONGEST_LOCAL = 200
_LONGEST_STRING = 1 << 28
_PAGE = 4096
_INTEGERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_FLAGS


def _is_character(type_: gdb.Type) -> bool:
    return type_.strip_typedefs().unqualified().name == "char"


def _memory(address: int, size: int) -> bytes:
    if size > _LONGEST_STRING:
        raise MpidbgError("that string is past the limit of 256 MiB")
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size > 0 else b""


def _up_to_nul(address: int) -> bytes:
    data = bytearray()
    while len(data) <= _LONGEST_STRING:
        at = address + len(data)
        piece, end, _ = _memory(at, _PAGE - at % _PAGE).partition(b"\0")
        data += piece
        if end:
            return bytes(data)
    raise MpidbgError("that string is past the limit of 256 MiB")


def characters_of(value: Any) -> bytes | None:
    """All of a C string, a Fortran string, or a pretty-printer's lazy one."""
    type_ = value.type.strip_typedefs()
    if not isinstance(value, gdb.Value):
        size = value.length * type_.target().sizeof
        return _memory(value.address, size) if size >= 0 else _up_to_nul(value.address)
    if type_.code == gdb.TYPE_CODE_STRING and value.address:
        return _memory(int(value.address), type_.sizeof)
    if type_.code == gdb.TYPE_CODE_PTR and _is_character(type_.target()) and int(value):
        with contextlib.suppress(gdb.error):
            return _up_to_nul(int(value))
    return None


def members_of(value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    fields = (f for f in value.type.strip_typedefs().fields() if hasattr(f, "bitpos"))
    return ((field.name or f"#{i}", value[field]) for i, field in enumerate(fields))


def _text(data: bytes) -> str:
    """Bytes that are no UTF-8 stay apart."""
    return data.decode(errors="backslashreplace")


def _array_text(value: gdb.Value, size: int) -> str:
    data = value.string("latin-1", length=size).encode("latin-1")
    text, _, rest = _text(data.rstrip(b"\0")).partition("\0")
    if not rest:
        return text
    characters = Characters(text)
    characters.rest = rest
    return characters


def _real(value: gdb.Value) -> float:
    number = float(value)
    if value.type.sizeof <= 8 or math.isnan(number) or value == number:
        return number
    wide = WideFloat(number)
    wide.digits = str(value)
    return wide


class _Converter:
    def __init__(self) -> None:
        self._room = MOST_VALUES

    def convert(self, value: Any, depth: int = 0) -> Any:
        self._room -= 1
        if self._room < 0 or depth > _DEEPEST:
            raise MpidbgError(
                f"that is over {MOST_VALUES:,} values, or nested too deep; ask for less"
            )
        if not isinstance(value, gdb.Value):  # from a pretty-printer
            return _text(characters_of(value) or b"") if hasattr(value, "length") else value
        type_ = value.type.strip_typedefs()
        if type_.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            return self.convert(value.referenced_value(), depth + 1)
        if type_.code == gdb.TYPE_CODE_ARRAY and not _is_character(type_.target()):
            first, last = type_.range()
            return [self.convert(value[i], depth + 1) for i in range(first, last + 1)]
        if type_.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            return self._compound(value, depth + 1)
        return _scalar(value, type_)

    def _compound(self, value: gdb.Value, depth: int) -> Any:
        printer: Any = gdb.default_visualizer(value)
        hint = printer.display_hint() if hasattr(printer, "display_hint") else None
        if hasattr(printer, "children"):
            items = [self.convert(child, depth) for _, child in printer.children()]
            return [*map(list, zip(items[::2], items[1::2]))] if hint == "map" else items
        if hint == "string":
            return self.convert(printer.to_string(), depth)
        return {name: self.convert(member, depth) for name, member in members_of(value)}


def _scalar(value: gdb.Value, type_: gdb.Type) -> Any:
    if value.is_optimized_out:
        return None
    if type_.code == gdb.TYPE_CODE_ARRAY:
        return _array_text(value, type_.sizeof)
    if (data := characters_of(value)) is not None:
        return _text(data)
    if type_.code == gdb.TYPE_CODE_STRING:  # a literal
        return str(value).strip("'")
    if type_.code == gdb.TYPE_CODE_BOOL:
        return bool(value)
    if type_.code == gdb.TYPE_CODE_FLT:
        return _real(value)
    if type_.code == gdb.TYPE_CODE_COMPLEX and value.address:
        with settings({"language": "c"}):  # Fortran cannot index a pointer
            parts = value.address.cast(type_.target().pointer())
            return complex(float(parts[0]), float(parts[1]))
    return int(value) if type_.code in (*_INTEGERS, gdb.TYPE_CODE_PTR) else str(value)


def as_python(value: gdb.Value) -> Any:
    return _Converter().convert(value)


def _printed(symbol: gdb.Symbol, frame: gdb.Frame) -> str:
    try:
        text = symbol.value(frame).format_string(max_elements=48, max_depth=2, unions=False)
    except (gdb.error, ValueError):
        return "<too large, or unreadable>"
    return shorten(" ".join(text.split()), _LONGEST_LOCAL)


def symbols_of(frame: gdb.Frame) -> dict[str, gdb.Symbol]:
    """With its arguments. An inner block's hide the outer ones."""
    symbols: dict[str, gdb.Symbol] = {}
    with contextlib.suppress(RuntimeError):  # it has no debug information
        block: gdb.Block | None = frame.block()
        while block is not None:
            for symbol in block:
                if (symbol.is_variable or symbol.is_argument) and symbol.name[:1] not in "_.":
                    symbols.setdefault(symbol.name, symbol)
            block = None if block.function else block.superblock
    return symbols


def locals_of(frame: gdb.Frame) -> dict[str, str]:
    symbols = symbols_of(frame)
    with settings({"python print-stack": "none"}):  # libstdc++'s printers fail on optimised code
        return {name: _printed(one, frame) for name, one in islice(symbols.items(), _MOST_LOCALS)}
