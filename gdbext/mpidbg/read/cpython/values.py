"""Turns the objects of a process into text, and into values of our own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from ...errors import DamagedError, MpidbgError
from .arrays import Array, NarrowFloat
from .objects import Dict, Items, Object, Unreadable, element_of, load, subscript

MOST_VALUES = 1 << 22
_DEEPEST = 32
_DEEPEST_SHOWN = 6
_DEEPEST_INSTANCE = 2
_WIDEST_INT = 1 << 17  # bits; the time to print one grows with the square of that
_MOST_PATH_PARTS = 256
_EDGE = 3  # elements at each end of an axis of a large array
_BRACKETS = {"tuple": "()", "set": "{}", "frozenset": "{}", "dict": "{}"}


def _as_named(value: Object) -> str | None:
    """A member of an enum, or a path. Their attributes are the library's own business."""
    heap, own = value.heap, value.attributes
    bases = {one.name for one in heap.bases(value.type)}
    if "Enum" in bases and type(member := load(heap, own.get("_name_", 0))) is str:
        return f"{value.type.name}.{member}"
    if "PurePath" in bases:
        parts = load(heap, own.get("_raw_paths") or own.get("_parts", 0))  # from 3.12, and before
        texts = list(islice(parts, _MOST_PATH_PARTS)) if isinstance(parts, Items) else [None]
        if all(type(text) is str for text in texts):
            return f"{value.type.name}({str(PurePosixPath(*texts))!r})"
    return None


def data_attributes(value: Object) -> dict[str, int]:
    if value.is_code or _as_named(value):
        return {}
    return {name: at for name, at in value.attributes.items() if not name.startswith("__")}


class _Writer:
    """Writes as repr() does, but with no addresses, which would make every rank differ."""

    def __init__(self, room: int) -> None:
        self._longest = self._room = room  # characters of a string, and elements in all
        self._open: list[int] = []

    def _listed(self, texts: Iterable[str], count: int) -> str:
        shown: list[str] = []
        rest = iter(texts)
        while len(shown) < count and self._room > 0:
            shown.append(next(rest))
        return ", ".join(shown if len(shown) == count else [*shown, "..."])

    def _axis(self, array: Array, is_large: bool) -> str:
        count = array.shape[0]
        indices: Any = range(count)
        if is_large and count > 2 * _EDGE:
            indices = [*indices[:_EDGE], None, *indices[-_EDGE:]]

        def item(at: int | None) -> str:
            if at is None:
                return "..."
            part = subscript(array, at)
            return self._axis(part, is_large) if array.shape[1:] else self.write(part)

        self._room -= not count
        return f"[{self._listed(map(item, indices), len(indices))}]"

    def _array(self, array: Array) -> str:
        if not array.shape:
            return f"array({self.write(subscript(array))}, dtype={array.dtype})"
        elements = self._axis(array, array.size > self._room) if array.size else "[]"
        return f"array({elements}, shape={array.shape}, dtype={array.dtype})"

    def _fields(self, name: str, fields: Iterable[tuple[str, Any]], count: int) -> str:
        return f"{name}({self._listed((f'{n}={self.write(v)}' for n, v in fields), count)})"

    def _container(self, value: Items | Dict) -> str:
        count, brackets = len(value), _BRACKETS.get(value.base, "[]")
        texts: Iterable[str] = map(self.write, value)
        if isinstance(value, Dict):
            texts = (f"{key}: {self.write(value.value(at))}" for at, key in enumerate(texts))
        elif len(value.fields) == count > 0:
            return self._fields(value.type.name, zip(value.fields, value), count)
        elif value.is_set and not count:
            return f"{value.type.name}()"
        elif value.is_set:  # the order of strings is another in each process
            texts = map(self.write, sorted_set(value))
        inner = self._listed(texts, count)
        if inner.endswith("...") and self._room <= 0:
            inner += f" ({count} in all)"
        elif value.base == "tuple" and count == 1:
            inner += ","
        text = brackets[0] + inner + brackets[1]
        is_plain = value.type.name == value.base and value.base in ("list", "tuple", "set", "dict")
        return text if is_plain else f"{value.type.name.rpartition('.')[2]}({text})"

    def _object(self, value: Object) -> str:
        name = value.type.name
        if value.is_code:
            kind = "class" if value.base == "type" else name
            return f"<{kind} {value.code_name}>" if value.code_name else f"<{kind}>"
        if isinstance(value, (Items, Dict)):
            return self._container(value)
        attributes = data_attributes(value)
        if not attributes:
            return _as_named(value) or f"<{name} object>"
        if len(self._open) > _DEEPEST_INSTANCE:
            return f"{name}(...)"
        fields = ((field, load(value.heap, at)) for field, at in attributes.items())
        return self._fields(name, fields, len(attributes))

    def write(self, value: Any) -> str:
        if isinstance(value, (Object, Array)):
            if value.address in self._open or len(self._open) > _DEEPEST_SHOWN:
                self._room -= 1
                return "..."
            self._open.append(value.address if isinstance(value, Object) else -1)
            before = self._room
            try:
                return self._object(value) if isinstance(value, Object) else self._array(value)
            except DamagedError as error:
                return f"<unreadable: {error}>"
            finally:
                self._room = min(self._room, before - 1)
                self._open.pop()
        self._room -= 1
        if isinstance(value, Unreadable):
            return f"<unreadable: {value}>"
        if isinstance(value, (str, bytes, bytearray)) and len(value) > self._longest:
            return f"{value[: self._longest]!r}..."
        if type(value) is int:  # repr() refuses more than 4300 digits
            bits = value.bit_length()
            return str(Decimal(value)) if bits <= _WIDEST_INT else f"<int of {bits} bits>"
        if type(value) in (list, tuple):  # made by the user's expression
            inner = self._listed(map(self.write, value), len(value))
            if isinstance(value, list):
                return f"[{inner}]"
            return f"({inner},)" if len(value) == 1 else f"({inner})"
        if isinstance(value, range):
            ends = value.start, value.stop, *([] if value.step == 1 else [value.step])
            return f"range({', '.join(map(self.write, ends))})"
        return repr(value)


def text_of(value: Any, room: int = 200) -> str:
    """On one line, with at most `room` elements."""
    text = _Writer(room).write(value)
    return text if text.isprintable() else ascii(text)[1:-1]  # the name of a class can be anything


def sorted_set(value: Items) -> list[Any]:
    def order(item: Any) -> tuple[int, Any]:
        return (0, item) if type(item) in (int, float) else (1, text_of(item))

    return sorted(value, key=order)


def elements_of(array: Array) -> Iterator[Any]:
    if array.size > MOST_VALUES:
        raise MpidbgError(f"that is over {MOST_VALUES:,} values; use `mpi array` or rank.array()")
    size = array.element.size or 1
    data = b"".join(array.pieces())
    return (element_of(array, data[at * size : (at + 1) * size]) for at in range(array.size))


class _Converter:
    def __init__(self) -> None:
        self._room = MOST_VALUES
        self._open: list[int] = []

    def _nested(self, shape: tuple[int, ...], flat: Iterator[Any]) -> Any:
        if len(shape) == 1:
            return list(map(self.convert, islice(flat, shape[0])))
        self._spend()
        if not shape:
            return self.convert(next(flat))
        return [self._nested(shape[1:], flat) for _ in range(shape[0])]

    def _key(self, value: Any) -> Any:
        key = self.convert(value)
        try:
            hash(key)
        except TypeError:  # an instance
            return text_of(value)
        return key

    def _object(self, value: Object) -> Any:
        if isinstance(value, Dict):
            return {self._key(key): self.convert(value.value(at)) for at, key in enumerate(value)}
        if isinstance(value, Items) and value.is_set:
            return (set if value.base == "set" else frozenset)(map(self._key, value))
        if isinstance(value, Items):
            return (tuple if value.base == "tuple" else list)(map(self.convert, value))
        attributes = data_attributes(value).items()
        fields = {name: self.convert(load(value.heap, at)) for name, at in attributes}
        return fields or text_of(value)

    def _spend(self) -> None:
        self._room -= 1
        if self._room < 0 or len(self._open) > _DEEPEST:
            raise MpidbgError(
                f"that is over {MOST_VALUES:,} values, or nested too deep; ask for less"
            )

    def convert(self, value: Any) -> Any:
        self._spend()
        if isinstance(value, Unreadable):
            raise DamagedError(value)
        if type(value) in (list, tuple):
            return type(value)(map(self.convert, value))
        if isinstance(value, (NarrowFloat, bytearray)):
            return float(value) if isinstance(value, float) else bytes(value)
        if not isinstance(value, (Object, Array)):
            return value
        if value.address in self._open:
            return "..."
        self._open.append(value.address if isinstance(value, Object) else -1)
        try:
            if isinstance(value, Object):
                return self._object(value)
            return self._nested(value.shape, elements_of(value))
        finally:
            self._open.pop()


def plain(value: Any) -> Any:
    """Made of builtins. An array becomes nested lists, and an instance a dict of its attributes."""
    return _Converter().convert(value)
