"""The program's values, as Python's own."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar

import gdb

from ..errors import MpidbgError
from ..render.terminal import shorten
from .base import settings

MOST_VALUES = 1 << 22
_DEEPEST = 16
_MOST_LOCALS = 64
_LONGEST_LOCAL = 200
_LONGEST_STRING = 4096
_Result = TypeVar("_Result")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--")
_INTEGERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_FLAGS


def _is_character(type_: gdb.Type) -> bool:
    return type_.strip_typedefs().unqualified().name == "char"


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
            return self.convert(value.value()) if hasattr(value, "value") else value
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
        members = (f for f in value.type.strip_typedefs().fields() if hasattr(f, "bitpos"))
        return {f.name or f"#{i}": self.convert(value[f], depth) for i, f in enumerate(members)}


def _scalar(value: gdb.Value, type_: gdb.Type) -> Any:
    if value.is_optimized_out:
        return None
    if type_.code == gdb.TYPE_CODE_ARRAY:
        return value.string(errors="replace", length=type_.sizeof).partition("\0")[0]
    if type_.code == gdb.TYPE_CODE_STRING and value.address:  # Fortran's
        size = min(type_.sizeof, _LONGEST_STRING)
        text = gdb.selected_inferior().read_memory(int(value.address), size) if size else b""
        return bytes(text).decode(errors="replace")
    if type_.code == gdb.TYPE_CODE_STRING:  # a literal
        return str(value).strip("'")
    if type_.code == gdb.TYPE_CODE_PTR and _is_character(type_.target()) and int(value):
        with contextlib.suppress(gdb.error):
            return value.string(errors="replace")[:_LONGEST_STRING]
    if type_.code == gdb.TYPE_CODE_BOOL:
        return bool(value)
    if type_.code == gdb.TYPE_CODE_FLT:
        return float(value)
    if type_.code == gdb.TYPE_CODE_COMPLEX and value.address:
        with settings({"language": "c"}):  # Fortran cannot index a pointer
            parts = value.address.cast(type_.target().pointer())
            return complex(float(parts[0]), float(parts[1]))
    return int(value) if type_.code in (*_INTEGERS, gdb.TYPE_CODE_PTR) else str(value)


def despite_keywords(parse: Callable[[str], _Result], text: str) -> _Result:
    """In Fortran, gdb 13 takes variables named `rank` or `size` for the intrinsic functions."""
    try:
        return parse(text)
    except gdb.error as error:
        if "syntax error" not in str(error) or not re.search(
            r"\b(rank|size|kind|shape|loc)\b", text
        ):
            raise
    with settings({"language": "c"}):
        return parse(text)


def value_of(expression: str) -> Any:
    """In the selected frame."""
    if _ASSIGNMENT.search(_QUOTED.sub("", expression)):
        raise MpidbgError(f"{expression}: that would change the program; compare with ==")
    try:
        with settings({"may-write-memory": "off"}):
            value = despite_keywords(gdb.parse_and_eval, expression)
        if value.is_optimized_out and value.type.strip_typedefs().code != gdb.TYPE_CODE_STRUCT:
            raise MpidbgError(f"{expression} is optimised out here")
        return _Converter().convert(value)
    except (gdb.error, ValueError, RuntimeError) as error:
        raise MpidbgError(f"{expression}: {error}") from None


def _printed(symbol: gdb.Symbol, frame: gdb.Frame) -> str:
    try:
        text = symbol.value(frame).format_string(max_elements=48, max_depth=2, unions=False)
    except (gdb.error, ValueError):
        return "<too large, or unreadable>"
    return shorten(" ".join(text.split()), _LONGEST_LOCAL)


def locals_of(frame: gdb.Frame) -> dict[str, str]:
    """With its arguments. An inner block's hide the outer ones."""
    symbols: dict[str, gdb.Symbol] = {}
    with contextlib.suppress(RuntimeError):  # it has no debug information
        block: gdb.Block | None = frame.block()
        while block is not None:
            for symbol in block:
                if (symbol.is_variable or symbol.is_argument) and symbol.name[:1] not in "_.":
                    symbols.setdefault(symbol.name, symbol)
            block = None if block.function else block.superblock
    with settings({"python print-stack": "none"}):  # libstdc++'s printers fail on optimised code
        return {name: _printed(one, frame) for name, one in islice(symbols.items(), _MOST_LOCALS)}
