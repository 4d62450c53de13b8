"""A Python value as a tree of trees.py, so that ranks can compare all of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...errors import MpidbgError
from ...read.cpython.arrays import Array
from ...read.cpython.objects import Dict, Items, Object, load, subscript
from ...read.cpython.values import data_attributes, sorted_set, text_of
from .trees import Tree, _Elements, _sized, digest_of

_MOST_OBJECTS = 20_000  # looked at for one value; an array or a list of numbers counts as one
_LONGEST = 1 << 20  # list of numbers


def _index(at: int) -> str:
    return f"[{at}]"


def _text(value: str | bytes | bytearray) -> Tree:
    def raw(some: range) -> list[bytes]:
        part = value[some.start : some.stop]
        return [part.encode("utf-8", "surrogatepass") if isinstance(part, str) else bytes(part)]

    return _sized(_Elements(range(len(value)), _index, lambda at: repr(value[at : at + 1]), raw))


class _Builder:
    """Each level is made only when it is looked into."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, int]] = set()

    def _lazy(
        self,
        indices: range,
        label: Callable[[int], str],
        item: Callable[[int], Any],
        above: tuple[int, ...],
    ) -> _Elements:
        def element(at: int) -> Tree:
            self._seen.add((hash(above), at))
            if len(self._seen) > _MOST_OBJECTS:
                raise MpidbgError("too many values")
            return self.tree(item(at), above)

        return _Elements(indices, label, element)

    def _array(self, array: Array, above: tuple[int, ...]) -> Tree:
        if not array.shape:
            return self.tree(subscript(array), above)
        rows = self._lazy(
            range(array.shape[0]), _index, lambda at: subscript(array, at), (*above, array.address)
        )
        if array.element.kind != "O":
            rows = rows._replace(raw=lambda some: array.view(slice(some.start, some.stop)).pieces())
        return [(".shape", str(array.shape)), (".dtype", array.dtype), ("", rows)]

    def _items(self, value: Items, above: tuple[int, ...]) -> _Elements:
        if len(value) > (_MOST_OBJECTS if value.is_set else _LONGEST):
            raise MpidbgError("too many values")
        ordered = sorted_set(value) if value.is_set else value
        items = self._lazy(range(len(value)), _index, ordered.__getitem__, above)

        def raw(some: range) -> Iterator[bytes]:
            numbers = value.heap.short_numbers(value.addresses[some.start : some.stop])
            for at, number in zip(some, numbers):
                if not (data := number or digest_of(items.element(at))):
                    raise MpidbgError("it cannot be read in full")
                yield data

        return items if value.is_set else items._replace(raw=raw)

    def _object(self, value: Object, above: tuple[int, ...]) -> Tree:
        if isinstance(value, Dict):
            each = range(len(value))
            keys = self._lazy(each, lambda at: f".keys[{at}]", value.key, (*above, 0))
            items = self._lazy(each, lambda at: f"[{text_of(value.key(at))}]", value.value, above)
            return [(".size", str(len(value))), ("", keys), ("", items)]
        if isinstance(value, Items):
            return _sized(self._items(value, above))
        fields = list(data_attributes(value).items())
        if not fields:
            return text_of(value)
        return self._lazy(
            range(len(fields)),
            lambda at: f".{fields[at][0]}",
            lambda at: load(value.heap, fields[at][1]),
            above,
        )

    def tree(self, value: Any, above: tuple[int, ...]) -> Tree:
        if isinstance(value, Array):
            return self._array(value, above)
        if isinstance(value, Object):
            is_cycle = value.address in above
            return "..." if is_cycle else self._object(value, (*above, value.address))
        if type(value) in (list, tuple):
            return [(_index(at), self.tree(item, above)) for at, item in enumerate(value)]
        if isinstance(value, (str, bytes, bytearray)) and len(value) > 60:
            return _text(value)
        return hex(value) if type(value) is int and value.bit_length() > 4096 else text_of(value)


def tree_of(value: Any) -> Tree:
    try:
        return _Builder().tree(value, ())
    except MpidbgError:  # it fails again, so that the value has no digest
        return _Elements(range(1), _index, lambda _: _Builder().tree(value, ()))
