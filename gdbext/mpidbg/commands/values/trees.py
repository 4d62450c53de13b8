"""A value as a tree of parts with digests, so that ranks can compare all of it, however long."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Union

import gdb

from ...errors import MpidbgError
from ...model.answers import Part
from ..console import quietly
from .conversion import MOST_VALUES, characters_of, members_of

_MOST_PARTS = 64  # the most parts that a stretch of elements is divided into
_CHUNK = 1 << 18  # which stays in the cache between reading and hashing
_DEEPEST = 64
_EXACT = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL
_COMPOUND = gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION
_WIDEST_UNPADDED = {gdb.TYPE_CODE_FLT: 8, gdb.TYPE_CODE_COMPLEX: 16}


class _Elements(NamedTuple):
    indices: range
    label: Callable[[int], str]
    element: Callable[[int], Any]
    raw: Callable[[range], Iterable[bytes | memoryview]] | None = None  # where the bytes say it all


# A leaf's text, a value not yet looked into, labelled members, or a stretch of elements.
Tree = Union[str, gdb.Value, "list[tuple[str, Any]]", _Elements]


def _are_adjacent(first: gdb.Value, last: gdb.Value, count: int) -> bool:
    if first.address is None or last.address is None:
        return False
    return int(last.address) - int(first.address) == (count - 1) * first.type.sizeof


def _is_plain(value: gdb.Value) -> bool:
    """Whether it is just its bytes: no padding, no pointer to more, and no printer."""
    type_ = value.type.strip_typedefs()
    if gdb.default_visualizer(value):
        return False
    if type_.code == gdb.TYPE_CODE_ARRAY:
        low, high = type_.range()
        count = high - low + 1
        return count > 0 and _is_plain(value[low]) and _are_adjacent(value[low], value[high], count)
    if type_.code == gdb.TYPE_CODE_STRUCT:
        fields = [field for field in type_.fields() if hasattr(field, "bitpos")]
        # What a Fortran component has allocated lies elsewhere.
        is_packed = not getattr(type_, "dynamic", True) and type_.sizeof == sum(
            field.type.sizeof for field in fields if field.type and not field.bitsize
        )
        return is_packed and all(
            _lies_within(value[f], value) and _is_plain(value[f]) for f in fields
        )
    return type_.code in _EXACT or type_.sizeof <= _WIDEST_UNPADDED.get(type_.code, 0)


def _lies_within(member: gdb.Value, value: gdb.Value) -> bool:
    if member.address is None or value.address is None:
        return False
    return 0 <= int(member.address) - int(value.address) < value.type.sizeof


def _subscript(index: int) -> str:
    return f"({index})" if "fortran" in quietly("show language") else f"[{index}]"


def _sized(elements: _Elements) -> Tree:
    return [(".size", str(len(elements.indices))), ("", elements)]


def _array(value: gdb.Value, indices: range) -> Tree:
    """`value` may also point at the first element."""

    def raw(some: range) -> Iterator[memoryview]:
        start = int(value[some[0]].address or 0)
        end = start + len(some) * value[some[0]].type.sizeof
        for at in range(start, end, _CHUNK):
            yield gdb.selected_inferior().read_memory(at, min(_CHUNK, end - at))

    if indices:  # fails for the length that a container has before it is constructed
        value[indices[-1]].fetch_lazy()
    is_flat = (
        indices
        and _is_plain(value[indices[0]])
        and _are_adjacent(value[indices[0]], value[indices[-1]], len(indices))
    )
    return _sized(_Elements(indices, _subscript, value.__getitem__, raw if is_flat else None))


def _string(data: bytes, first: int = 0) -> Tree:
    return _sized(
        _Elements(
            range(first, first + len(data)),
            _subscript,
            lambda at: repr(data[at - first : at - first + 1])[1:],
            lambda some: [data[some.start - first : some.stop - first]],
        )
    )


def _vector(value: gdb.Value) -> Tree | None:
    """libstdc++'s, which its printer would take minutes over."""
    if not (value.type.strip_typedefs().name or "").startswith("std::vector<"):
        return None
    try:
        start, finish = (value["_M_impl"][name] for name in ("_M_start", "_M_finish"))
        return _array(start, range(int(finish - start)))
    except gdb.error:  # it is one of bits
        return None


def _from_printer(printer: Any) -> Tree:
    head = printer.to_string() if hasattr(printer, "to_string") else None
    if not hasattr(printer, "children"):
        return _expand(head)
    children = list(islice(printer.children(), MOST_VALUES + 1))
    is_map = hasattr(printer, "display_hint") and printer.display_hint() == "map"

    def label(at: int) -> str:
        if is_map:  # whose keys and values take turns
            return f"[{children[at - 1][1]}]" if at % 2 else f".keys[{at // 2}]"
        name = children[at][0]
        return name if name.startswith("[") else f".{name}"

    return _sized(_Elements(range(len(children)), label, lambda at: children[at][1]))


def _expand(value: Any) -> Tree:
    """Looks one level into a value, so that the result is never a gdb.Value."""
    if isinstance(value, (str, list, _Elements)):
        return value
    if not isinstance(value, gdb.Value):  # from a pretty-printer
        return _string(characters_of(value) or b"") if hasattr(value, "length") else str(value)
    type_ = value.type.strip_typedefs()
    if type_.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return _expand(value.referenced_value())
    if printer := gdb.default_visualizer(value):
        return _vector(value) or _from_printer(printer)
    if type_.code == gdb.TYPE_CODE_ARRAY:
        low, high = type_.range()
        return _array(value, range(low, high + 1))
    if type_.code in _COMPOUND:
        return _vector(value) or [(f".{name}", member) for name, member in members_of(value)]
    if (data := characters_of(value)) is None:
        return value.format_string()
    if type_.code == gdb.TYPE_CODE_PTR:
        return [("", _string(data)), ("", hex(int(value)))]
    return _string(data, first=1)


def _expand_or_error(value: Any) -> Tree:
    try:
        return _expand(value)
    except gdb.error as error:  # as for an array that is not allocated
        return f"<{error}>"


def _digest(value: Any, depth: int = 0) -> bytes:
    """SHA-1 is the quickest in hashlib."""
    tree, digest = _expand_or_error(value), hashlib.sha1(usedforsecurity=False)
    if depth > _DEEPEST:
        raise MpidbgError("nested too deep")
    pieces: Iterable[bytes | memoryview]
    if isinstance(tree, list):
        pieces = (_digest(member, depth + 1) for _, member in tree)
    elif not isinstance(tree, _Elements):
        pieces = [os.fsencode(str(tree))]
    elif tree.raw:
        pieces = tree.raw(tree.indices)
    elif len(tree.indices) > MOST_VALUES:
        raise MpidbgError("too many values")
    else:
        pieces = (_digest(tree.element(at), depth + 1) for at in tree.indices)
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _branches(tree: Tree) -> list[tuple[str, Any]]:
    if not isinstance(tree, _Elements):
        return tree if isinstance(tree, list) else []
    step = -(-len(tree.indices) // _MOST_PARTS)
    if step <= 1:
        return [(tree.label(at), tree.element(at)) for at in tree.indices]
    starts = range(0, len(tree.indices), step)
    return [("", tree._replace(indices=tree.indices[at : at + step])) for at in starts]


def digest_of(tree: Tree) -> bytes:
    """Empty if the value cannot be read in full."""
    try:
        return _digest(tree)
    except (MpidbgError, RuntimeError, ValueError, OverflowError, MemoryError):
        return b""


def parts_at(tree: Tree, path: Sequence[int]) -> list[Part]:
    for position in path:
        tree = _branches(_expand_or_error(tree))[position][1]
    expanded = (
        (label, _expand_or_error(part)) for label, part in _branches(_expand_or_error(tree))
    )
    return [
        Part(label, digest_of(part), part if isinstance(part, str) else None)
        for label, part in expanded
    ]
