"""Python's objects. Numbers and strings become our own; the others are read as they are used."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ...errors import DamagedError, MpidbgError
from ..state.file import State
from ..state.mapped import MappedState
from .arrays import SCALARS, Array, decode, numpy_array, standard_array
from .heap import ABSENT, HEAP_TYPE, MOST_ITEMS, Heap, Type, checked

_INLINE_VALUES, _MANAGED_DICT, _IS_TYPE = 1 << 2, 1 << 4, 1 << 31
_OBJECT_MEMBERS = 6, 16  # T_OBJECT and T_OBJECT_EX
_MOST_MEMBERS = 1024
_DEQUE, _DEQUE_BLOCK = "collections.deque", 64
_CODE = "module", "function", "builtin_function_or_method", "method", "type"


class Unreadable(str):
    """Stands for a damaged object, so that its neighbours can still be shown. It says why."""


def _entries(heap: Heap, keys: int, values: int) -> list[tuple[int, int]]:
    """Of a dict. Instances of one class share their keys, and have `values` of their own."""
    layout = heap.layout
    if layout.minor >= 11:
        log_bytes, has_only_strings = heap.unpack("9xBB", keys)
        index_bytes, width = 1 << log_bytes, 2 if has_only_strings else 3
    else:
        slots = heap.word(keys + 8)
        index_bytes, width = slots * (1 if slots < 1 << 8 else 2 if slots < 1 << 16 else 4), 3
    count = checked(heap.word(keys + layout.keys_count))
    words = heap.words(keys + layout.keys_indices + index_bytes, count * width)
    own = heap.words(values + layout.values_items, count) if values else words[width - 1 :: width]
    return [(key, value) for key, value in zip(words[width - 2 :: width], own) if key and value]


def _dict_entries(heap: Heap, address: int) -> list[tuple[int, int]]:
    return _entries(heap, *heap.words(address + 32, 2))


def _named(heap: Heap, entries: list[tuple[int, int]]) -> dict[str, int]:
    keys = ((load(heap, key), value) for key, value in entries)
    return {key: value for key, value in keys if type(key) is str}


def namespace(heap: Heap, address: int) -> dict[str, int]:
    """The addresses of the values in a dict of names. Any other mapping counts as empty."""
    is_dict = address and isinstance(load(heap, address), Dict)
    return _named(heap, _dict_entries(heap, address)) if is_dict else {}


class Object:
    def __init__(self, heap: Heap, address: int, type_: Type, base: str) -> None:
        self.heap, self.address, self.type = heap, address, type_
        self.base = base  # the built-in type that it is, or derives from

    @property
    def is_code(self) -> bool:
        """A module, class or function, which is the same on every rank and is not looked into."""
        return self.base in _CODE or self.type.name.endswith(("ufunc", "function_or_method"))

    @property
    def code_name(self) -> str:
        if self.base == "type":
            return self.heap.type_at(self.address).name
        if self.base == "function":
            return self.heap.text_at(self.heap.word(self.address + self.heap.layout.function_name))
        name = self.attributes.get("__name__") if self.base == "module" else None
        return self.heap.text_at(name) if name else ""

    def _managed_attributes(self) -> dict[str, int]:
        """From 3.11 an instance has only an array of values, until somebody asks for its dict."""
        heap, layout = self.heap, self.heap.layout
        place = self.address - layout.object_managed_dict
        dict_, values = heap.word(place), 0
        if layout.minor == 11:
            values = heap.word(place - 8)
        elif layout.minor == 12 and dict_ & 1:
            values = dict_ + 1
        elif layout.minor >= 13 and self.type.flags & _INLINE_VALUES and not dict_:
            values = self.address + self.type.size
        if not values:
            return namespace(heap, dict_)
        keys = heap.word(self.type.address + layout.type_shared_keys)
        return _named(heap, _entries(heap, keys, values))

    def _slots(self) -> Iterator[tuple[str, int]]:
        for type_ in reversed(list(self.heap.bases(self.type))):
            for at in range(_MOST_MEMBERS) if type_.members else ():
                name, kind, offset = self.heap.unpack("qi4xq", type_.members + 40 * at)
                if not name:
                    break
                if kind in _OBJECT_MEMBERS and (value := self.heap.word(self.address + offset)):
                    yield self.heap.name_at(name), value

    @cached_property
    def attributes(self) -> dict[str, int]:
        """The addresses of those that it has itself."""
        heap, type_, own = self.heap, self.type, {}
        if self.base == "type":
            return namespace(heap, heap.type_at(self.address).dict)
        if heap.layout.object_managed_dict != ABSENT and type_.flags & _MANAGED_DICT:
            own = self._managed_attributes()
        elif type_.dict_offset > 0:
            own = namespace(heap, heap.word(self.address + type_.dict_offset))
        elif type_.dict_offset < 0:  # it comes after the items
            end = type_.size + abs(heap.size_of(self.address)) * type_.item_size
            own = namespace(heap, heap.word(self.address + end + -end % 8 + type_.dict_offset))
        if self.base == "BaseException":
            own["args"] = heap.word(self.address + 24)
        return {**dict(self._slots()), **own}

    def class_attribute(self, name: str) -> int | None:
        type_ = self.heap.type_at(self.address) if self.base == "type" else self.type
        for base in self.heap.tuple_at(type_.mro) if type_.mro else ():
            if found := namespace(self.heap, self.heap.type_at(base).dict).get(name):
                return found
        return None

    def attribute(self, name: str) -> Any:
        if found := self.attributes.get(name):
            return load(self.heap, found)
        if not (found := self.class_attribute(name)):
            raise AttributeError(f"{self.code_name or self.type.name} has no attribute {name}")
        value = load(self.heap, found)
        if isinstance(value, Object) and value.base == "member_descriptor":
            raise AttributeError(f"{name} is not set, or is kept by C code")
        is_computed = isinstance(value, Object) and (
            value.base in ("property", "getset_descriptor") or value.class_attribute("__get__")
        )
        if is_computed and not value.is_code:
            raise MpidbgError(f"{name} is a property, and computing it takes a call into the rank")
        return value


class Items(Object):
    """A list, tuple, deque, set or frozenset."""

    @cached_property
    def addresses(self) -> Sequence[int]:
        heap = self.heap
        if self.base == "tuple":
            return heap.tuple_at(self.address)
        if self.base == "list":
            size = 8 * checked(heap.size_of(self.address))  # and no int is made for each item
            data = heap.read(heap.word(self.address + 24), size) if size else b""
            return memoryview(data).cast("q")
        if self.base == _DEQUE:
            count, first, _, start = heap.words(self.address + 16, 4)
            used = math.ceil(checked(start + count) / _DEQUE_BLOCK)  # the last has no valid link
            blocks = heap.chain(first, 8 + 8 * _DEQUE_BLOCK, used)
            slots = [one for block in blocks for one in heap.words(block + 8, _DEQUE_BLOCK)]
            return slots[start : start + count]
        mask, table = heap.words(self.address + 32, 2)
        words = heap.words(table, 2 * (mask + 1))
        return [key for key, hash_ in zip(words[::2], words[1::2]) if key and hash_ != -1]

    @property
    def is_set(self) -> bool:
        return self.base.endswith("set")

    @cached_property
    def fields(self) -> list[str]:
        """Of a named tuple."""
        is_derived = self.base == "tuple" and self.type.flags & HEAP_TYPE
        found = self.class_attribute("_fields") if is_derived else None
        names = load(self.heap, found) if found else None
        return list(map(str, names)) if isinstance(names, Items) else []

    def attribute(self, name: str) -> Any:
        return self[self.fields.index(name)] if name in self.fields else super().attribute(name)

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, at: int) -> Any:
        if not -len(self) <= at < len(self):
            raise IndexError(f"index {at} is out of range for {len(self)} items")
        return load(self.heap, self.addresses[at])

    def __iter__(self) -> Iterator[Any]:
        return (load(self.heap, address) for address in self.addresses)

    def part(self, some: slice) -> Items:
        chosen = Items(self.heap, self.address, self.type._replace(name=self.base), self.base)
        vars(chosen).update(addresses=self.addresses[some], fields=[])
        return chosen


class Dict(Object):
    @cached_property
    def _entries(self) -> list[tuple[int, int]]:
        heap, entries = self.heap, _dict_entries(self.heap, self.address)
        if any(one.name == "collections.OrderedDict" for one in heap.bases(self.type)):
            # move_to_end() changes only its own list of the keys.
            nodes = heap.chain(heap.word(self.address + 48), 16, MOST_ITEMS)
            order = {heap.word(node): at for at, node in enumerate(nodes)}
            entries.sort(key=lambda entry: order.get(entry[0], len(order)))
        return entries

    def __len__(self) -> int:
        return len(self._entries)

    def key(self, at: int) -> Any:
        return load(self.heap, self._entries[at][0])

    def value(self, at: int) -> Any:
        return load(self.heap, self._entries[at][1])

    def __iter__(self) -> Iterator[Any]:
        return map(self.key, range(len(self)))


class Communicator(Object):
    """mpi4py's. Only MPI knows its rank and size, but the shim has noted them."""

    def attribute(self, name: str) -> Any:
        if name in ("rank", "size"):
            handle = self.heap.word(self.address + 16)  # MPICH's has only 32 bits
            source = MappedState(self.heap.space)
            for _, comm in State(source).records("comms") if source.regions else ():
                if comm.kind and not comm.freed and comm.handle in (handle, handle & 0xFFFFFFFF):
                    return getattr(comm, name)
        return super().attribute(name)


_READERS: dict[str, Any] = {
    "NoneType": lambda heap, at: None,
    "bool": lambda heap, at: bool(heap.int_at(at)),
    "int": Heap.int_at,
    "float": lambda heap, at: heap.unpack("16xd", at)[0],
    "complex": lambda heap, at: complex(*heap.unpack("16xdd", at)),
    "str": Heap.text_at,
    "bytes": Heap.bytes_at,
    "bytearray": lambda heap, at: bytearray(heap.read(heap.word(at + 40), heap.size_of(at))),
    "range": lambda heap, at: range(*map(heap.int_at, heap.words(at + 16, 3))),
    "numpy.float64": lambda heap, at: heap.unpack("16xd", at)[0],
    "numpy.complex128": lambda heap, at: complex(*heap.unpack("16xdd", at)),
    "numpy.str_": Heap.text_at,
    "numpy.bytes_": Heap.bytes_at,
    "numpy.ndarray": numpy_array,
    "array.array": standard_array,
}
_CLASSES = {
    "dict": Dict,
    "mpi4py.MPI.Comm": Communicator,
    **dict.fromkeys(["list", "tuple", _DEQUE, "set", "frozenset"], Items),
}


def _load(heap: Heap, address: int) -> Any:
    type_ = heap.type_of(address)
    if not heap.type_of(type_.address).flags & _IS_TYPE:
        raise DamagedError(f"there is no object at {address:#x}")
    base = "object"
    for ancestor in heap.bases(type_):
        name = ancestor.name
        if ancestor.flags & HEAP_TYPE and "." not in name:
            continue  # a class of the program's, which may have any name
        if name in _READERS:
            return _READERS[name](heap, address)
        if name in SCALARS:
            return decode(SCALARS[name], heap.read(address + 16, SCALARS[name].size))
        base = base if name == "object" else name
    return _CLASSES.get(base, Object)(heap, address, type_, base)


def load(heap: Heap, address: int) -> Any:
    try:
        return _load(heap, address)
    except (DamagedError, ValueError) as error:
        return Unreadable(error)


def element_of(array: Array, data: bytes) -> Any:
    if array.element.kind == "O":
        address = int.from_bytes(data, "little")
        return load(array.heap, address) if address else None
    return decode(array.element, data)


def subscript(array: Array, *subscripts: Any) -> Any:
    view = array.view(*subscripts)
    if view.shape:
        return view
    with contextlib.suppress(DamagedError):
        return element_of(view, view.heap.read(view.address, view.element.size))
    return Unreadable(f"the memory at {view.address:#x} cannot be read")


def is_code(value: Any) -> bool:
    return isinstance(value, Object) and value.is_code
