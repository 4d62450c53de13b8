"""Takes values apart into numbers, strings and digests of arrays, each with a text to compare.

gdb's Python is too slow to visit each member on each rank. So a type is turned once into a list of
slots, which are then cut out of the bytes of every rank.
"""

from __future__ import annotations

import contextlib
import hashlib
import math
import re
import struct
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import gdb

from ...model.values import Name, Values

LARGEST_ARRAY = 1 << 16  # bytes
_SHOWN_ELEMENTS = 4
_MOST_STRUCTS = 4  # in an array
_LONGEST_STRING = 4096
_SHOWN_CHARACTERS = 60
_MOST_POINTERS = 2  # that are followed one after another
_DEEPEST = 8
_PAGE = 4096
_ADDRESSES = range(1 << 46, 1 << 48)  # of the heap, the stack and libraries
_SMALLEST_REAL = 1e-308  # an address that is read as a double is less
_MOST_ELEMENTS = 1 << 36

LARGE = f"the elements of arrays over {LARGEST_ARRAY >> 10} KiB"
_STRUCTS = f"the elements of arrays of over {_MOST_STRUCTS} structs"
_STRIDED = "the elements of sections with gaps"
_CONTAINERS = "the contents of other containers than strings and vectors"
_FAR = f"what lies behind over {_MOST_POINTERS} pointers"
_TOO_MANY = "variables past the limit on their number"
_OPTIMISED = "variables that are optimised out"

_REFERENCES = gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF
_INTEGERS = gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL
_FOREIGN = re.compile(r"(Type )?(P?MPI[A-Z]*_|ompi_|_IO_|FILE$|pthread_|omp_|va_list)", re.I)
# To the compiler, Fortran's handles are integers like any other.
_HANDLE_NAME = re.compile(
    r"(.*[%_])?(comm|win|(send|recv|s|r)?req(uest)?s?|statuse?s?(?=\[))\d*\[?"
)
_STRING = re.compile(r"std::(__cxx11::basic_string<char,|string$)")
_SMART_POINTER = re.compile(r"std::(shared_ptr<|unique_ptr<.*std::default_delete)")
_OPAQUE = re.compile(r"std::(?!(array|pair|complex|_*atomic\w*)<)|__gnu")
_COUNTS = "._M_node_count", "._M_element_count", "._M_node._M_size", ".size()"
_UNALLOCATED = re.compile(r"\((:,?)+\)$")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f\x7f]")

Decode = Callable[[bytes], str]


class _Slot(NamedTuple):
    suffix: str
    offset: int
    size: int
    decode: Decode | None = None  # gives an empty text for what is no value
    follow: Callable[[Flattener, Name, bytes], None] | None = None


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=4).hexdigest()


def _quoted(data: bytes) -> str:
    if _CONTROL.search(data):
        return f"{len(data)} bytes with hash {_digest(data)}"
    text = data[:_SHOWN_CHARACTERS].decode(errors="backslashreplace")
    text = text.replace('"', r"\"").replace("\n", r"\n").replace("\t", r"\t")
    return f'"{text}"' if len(data) <= _SHOWN_CHARACTERS else f'"{text}"... (hash {_digest(data)})'


def _real(code: str, data: bytes) -> str:
    """With as few digits as tell it from its neighbours."""
    (number,) = struct.unpack(code, data)
    if 0 < abs(number) < _SMALLEST_REAL:
        return ""
    if code == "f" and math.isfinite(number):
        with contextlib.suppress(OverflowError):
            rounded = (float(f"{number:.{digits}g}") for digits in range(6, 10))
            number = next(one for one in rounded if struct.pack(code, one) == data)
    return repr(number + 0.0).removesuffix(".0")


def _integer(type_: gdb.Type, is_fortran: bool) -> Decode:
    is_signed = type_.sizeof > 8 or int(gdb.Value(-1).cast(type_)) < 0
    words: dict[int, str] = {}
    if type_.code == gdb.TYPE_CODE_ENUM:
        words = {field.enumval: field.name or "" for field in type_.fields()}
    elif type_.code == gdb.TYPE_CODE_BOOL:
        words = dict(enumerate((".false.", ".true.") if is_fortran else ("false", "true")))
    elif type_.name == "char":
        words = {code: repr(chr(code)) for code in range(32, 127)}

    def decode(data: bytes) -> str:
        number = int.from_bytes(data, "little", signed=is_signed)
        return words.get(number) or ("" if number in _ADDRESSES else str(number))

    return decode


def _scalar(type_: gdb.Type, is_fortran: bool) -> Decode | None:
    if type_.code in _INTEGERS:
        return _integer(type_, is_fortran)
    if type_.code == gdb.TYPE_CODE_FLT and type_.sizeof in (4, 8):
        return partial(_real, "f" if type_.sizeof == 4 else "d")
    if type_.code in (gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_COMPLEX):
        return lambda data: str(gdb.Value(data, type_))  # type: ignore[call-arg, arg-type]
    if type_.code == gdb.TYPE_CODE_STRING:
        return lambda data: _quoted(data.rstrip(b" \0"))
    return None


def _elements(decode: Decode, size: int, data: bytes) -> str:
    starts = range(0, len(data), size)
    shown = [decode(data[at : at + size]) for at in starts[:_SHOWN_ELEMENTS]]
    if not all(shown):
        return ""
    if len(starts) <= _SHOWN_ELEMENTS:
        return f"{{{', '.join(shown)}}}"
    return f"{{{', '.join(shown)}, ...}} (hash {_digest(data)})"


def _is_foreign(type_: gdb.Type) -> bool:
    while type_.code == gdb.TYPE_CODE_TYPEDEF and not _FOREIGN.match(type_.name or ""):
        type_ = type_.target()
    name = type_.name or ""
    return bool(_FOREIGN.match(name)) and name not in ("MPI_Offset", "MPI_Count")


def _dimensions(type_: gdb.Type) -> tuple[list[range], gdb.Type]:
    """The slowest first, and the type of an element."""
    bounds = []
    while (plain := type_.strip_typedefs()).code == gdb.TYPE_CODE_ARRAY:
        low, high = plain.range()
        bounds.append(range(low, high + 1))
        type_ = plain.target()
    return bounds, type_


def _members(type_: gdb.Type) -> Iterator[tuple[gdb.Field, gdb.Type]]:
    for field in type_.fields():
        if getattr(field, "bitpos", None) is not None and field.type and not field.artificial:
            yield field, field.type


def _bits(shift: int, width: int, data: bytes) -> str:
    return str(int.from_bytes(data, "little") >> shift & (1 << width) - 1)


def _joined(name: Name, suffix: str) -> Name:
    whole = name.expression
    if whole[:1] == "*" and suffix:  # as the user may write it
        whole = f"{whole[1:]}->" if suffix[0] == "." else f"({whole})"
    return Name((whole + suffix).replace("->.", "->").replace("->%", "%"), name.function)


class Layouts:
    """The slots of types whose members lie in the same place on every rank."""

    def __init__(self, is_fortran: bool) -> None:
        self.is_fortran = is_fortran
        self._known: dict[tuple[str, int], list[_Slot]] = {}

    def member(self, field: gdb.Field) -> str:
        if field.is_base_class or not field.name:
            return ""
        return f"%{field.name}" if self.is_fortran else f".{field.name}"

    def subscript(self, index: int) -> str:
        return f"({index})" if self.is_fortran else f"[{index}]"

    def of(self, type_: gdb.Type) -> list[_Slot]:
        key = str(type_), type_.sizeof
        if key not in self._known or "{" in key[0]:  # it has no name
            self._known[key] = [] if _is_foreign(type_) else self._slots(type_.strip_typedefs())
        return self._known[key]

    def _slots(self, type_: gdb.Type) -> list[_Slot]:
        if type_.code == gdb.TYPE_CODE_ARRAY:
            bounds, element = _dimensions(type_)
            first = bounds[0].start if len(bounds) == 1 else None
            return self.array(element, math.prod(map(len, bounds)), first)
        if type_.code == gdb.TYPE_CODE_STRUCT:
            return self._library_class(type_) or self._struct(type_)
        if type_.code in _REFERENCES:
            return [_Slot("", 0, 8, follow=partial(Flattener.reference, target=type_.target()))]
        if type_.code == gdb.TYPE_CODE_PTR:
            return self._pointer(type_.target())
        decode = _scalar(type_, self.is_fortran)
        return [_Slot("", 0, type_.sizeof, decode)] if decode else []

    def _pointer(self, target: gdb.Type) -> list[_Slot]:
        plain = target.strip_typedefs().unqualified()
        if plain.name == "char":
            return [_Slot("", 0, 8, follow=Flattener.c_string)]
        if (plain.name or "").startswith("ompi_"):
            return []
        slots = [_Slot("", 0, 8, lambda data: "not null" if any(data) else "null")]
        if plain.code == gdb.TYPE_CODE_STRUCT and not _is_foreign(target):
            slots.append(_Slot("->", 0, 8, follow=partial(Flattener.pointer, target=target)))
        return slots

    def array(self, element: gdb.Type, count: int, first: int | None) -> list[_Slot]:
        """`first` is the lowest index of an array that has one dimension."""
        plain, size = element.strip_typedefs().unqualified(), element.sizeof
        if _is_foreign(element) or not size or plain.code == gdb.TYPE_CODE_PTR:
            return []
        if count * size > LARGEST_ARRAY:
            return [_omission(LARGE)]
        if plain.name == "char" and first is not None:
            return [_Slot("", 0, count, lambda data: _quoted(data.partition(b"\0")[0]))]
        own = self.of(element)
        if len(own) == 1 and own[0].decode and not own[0].suffix:
            return [_Slot("", 0, count * size, partial(_elements, own[0].decode, size))]
        if count > _MOST_STRUCTS or first is None:
            return [_omission(_STRUCTS)] if own else []
        return [
            slot._replace(
                suffix=self.subscript(first + at) + slot.suffix, offset=at * size + slot.offset
            )
            for at in range(count)
            for slot in own
        ]

    def _struct(self, type_: gdb.Type) -> list[_Slot]:
        slots = []
        for field, own_type in _members(type_):
            (offset, shift), name = divmod(field.bitpos or 0, 8), self.member(field)
            if field.bitsize:
                size = (shift + field.bitsize + 7) // 8
                slots.append(_Slot(name, offset, size, partial(_bits, shift, field.bitsize)))
            elif not self.is_handle(name, own_type):
                slots += (
                    slot._replace(suffix=name + slot.suffix, offset=offset + slot.offset)
                    for slot in self.of(own_type)
                )
        return slots

    def _library_class(self, type_: gdb.Type) -> list[_Slot]:
        """libstdc++'s, whose layout is part of its ABI."""
        name = type_.name or ""
        if _STRING.match(name):
            return [_Slot("", 0, 16, follow=Flattener.string)]
        with contextlib.suppress(RuntimeError):  # the compiler has left the argument out
            if name.startswith("std::vector<") and not name.startswith("std::vector<bool"):
                element = type_.template_argument(0)
                return [_Slot("", 0, 16, follow=partial(Flattener.vector, element=element))]
            if _SMART_POINTER.match(name):
                return self._pointer(type_.template_argument(0))
        if not _OPAQUE.match(name):
            return []
        counts = [slot for slot in self._struct(type_) if slot.suffix.endswith(_COUNTS)]
        return [*(slot._replace(suffix=".size()") for slot in counts[:1]), _omission(_CONTAINERS)]

    def is_handle(self, expression: str, type_: gdb.Type) -> bool:
        mark = "[" if type_.code == gdb.TYPE_CODE_ARRAY else ""
        is_named = self.is_fortran and _HANDLE_NAME.fullmatch(expression + mark)
        return bool(is_named) and str(type_).startswith("integer")


def _omission(reason: str) -> _Slot:
    return _Slot("", 0, 0, follow=lambda flat, name, _: flat.leave_out(reason, name))


class Flattener:
    """Collects the values of the selected rank."""

    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self.values = Values({}, {})
        self.intact: range | None = None  # the only addresses worth reading, if not all are
        self._inferior = gdb.selected_inferior()
        self._seen: set[tuple[int, int]] = set()  # by address and size
        self._pointed: deque[tuple[Name, int, gdb.Type, int]] = deque()
        self._pointers = 0  # on the way to the value at hand
        self._limit = 0

    def _read(self, address: int, size: int) -> memoryview:
        if self.intact is not None and address not in self.intact:
            raise gdb.error("a destructor may have freed it")
        return self._inferior.read_memory(address, size)

    def allow(self, count: int) -> None:
        """That many values more."""
        self._limit = len(self.values.texts) + count

    def leave_out(self, reason: str, name: Name) -> None:
        self.values.left_out.setdefault(reason, []).append(name.expression.removesuffix("->"))

    def has_room(self, name: Name) -> bool:
        if len(self.values.texts) >= self._limit:
            self.leave_out(_TOO_MANY, name)
        return len(self.values.texts) < self._limit

    def is_new(self, address: int, size: int) -> bool:
        """An argument or a pointer is often just another name for a variable."""
        before = len(self._seen)
        self._seen.add((address, size))
        return len(self._seen) > before

    def _cut(self, name: Name, slots: list[_Slot], data: bytes) -> None:
        for slot in slots:
            part = _joined(name, slot.suffix) if slot.suffix else name
            piece = data[slot.offset : slot.offset + slot.size]
            if slot.follow:
                with contextlib.suppress(gdb.error, OverflowError):
                    slot.follow(self, part, piece)
            elif slot.decode and (text := slot.decode(piece)):
                self.values.texts[part] = text

    def add_slots(self, name: Name, slots: list[_Slot], address: int) -> None:
        if not slots or not self.has_room(name):
            return
        size = max(slot.offset + slot.size for slot in slots)
        with contextlib.suppress(gdb.error, OverflowError):
            if size <= 4 * LARGEST_ARRAY or (len(slots) == 1 and not slots[0].offset):
                self._cut(name, slots, bytes(self._read(address, size)) if size else b"")
            else:
                for slot in slots:
                    self.add_slots(name, [slot._replace(offset=0)], address + slot.offset)

    def add_variable(self, name: Name, value: gdb.Value) -> None:
        """Unless it is there under another name."""
        if value.type.code in _REFERENCES:
            value = value.referenced_value()
        address = None
        with contextlib.suppress(gdb.error):
            address = value.address
        if not address or self.is_new(int(address), value.type.sizeof):
            self.add(name, value)

    def add(self, name: Name, value: gdb.Value, depth: int = 0) -> None:
        """A value that cannot be read is left out."""
        with contextlib.suppress(RuntimeError, OverflowError, ValueError):
            if depth < _DEEPEST and not _is_foreign(value.type) and self.has_room(name):
                self._add(name, value, depth)

    def _add(self, name: Name, value: gdb.Value, depth: int) -> None:
        type_ = value.type.strip_typedefs()
        if self.layouts.is_handle(name.expression, type_):
            return
        if type_.code in _REFERENCES:
            self.add(name, value.referenced_value(), depth + 1)
        elif type_.code == gdb.TYPE_CODE_ARRAY:
            self._add_array(name, value, depth)
        elif type_.code == gdb.TYPE_CODE_STRUCT and (self.layouts.is_fortran or not value.address):
            # Fortran's components may have bounds and places of their own on each rank.
            for field, _ in () if _OPAQUE.match(type_.name or "") else _members(type_):
                with contextlib.suppress(gdb.error):
                    self.add(_joined(name, self.layouts.member(field)), value[field], depth + 1)
        elif (address := value.address) is not None:
            self.add_slots(name, self.layouts.of(type_), int(address))
        elif value.is_optimized_out:
            self.leave_out(_OPTIMISED, name)
        elif (data := _bytes_of(value, type_)) is not None:
            self._cut(name, self.layouts.of(type_), data)

    def _add_array(self, name: Name, value: gdb.Value, depth: int) -> None:
        is_fortran, spelled = self.layouts.is_fortran, str(value.type)
        shape = Name(f"shape({name.expression})", name.function)
        if is_fortran and _UNALLOCATED.search(spelled):
            self.values.texts[shape] = "not allocated"
            return
        bounds, element = _dimensions(value.type)
        count = math.prod(map(len, bounds))
        if value.address is None and value.is_optimized_out:
            return self.leave_out(_OPTIMISED, name)
        if value.address is None or spelled.endswith("*)"):
            return
        if is_fortran:
            self.values.texts[shape] = " x ".join(str(len(one)) for one in reversed(bounds))
        if is_fortran and element.code == gdb.TYPE_CODE_STRUCT:
            if count > _MOST_STRUCTS or len(bounds) > 1:
                return self.leave_out(_STRUCTS, name)
            for at in bounds[0]:
                self.add(_joined(name, self.layouts.subscript(at)), value[at], depth + 1)
        elif count * element.sizeof > LARGEST_ARRAY:
            self.leave_out(LARGE, name)
        elif count:
            first = last = value
            for one in bounds:
                first, last = first[one[0]], last[one[-1]]
            start = int(first.address or 0)
            if int(last.address or 0) - start != (count - 1) * element.sizeof:
                return self.leave_out(_STRIDED, name)
            lowest = bounds[0].start if len(bounds) == 1 else None
            self.add_slots(name, self.layouts.array(element, count, lowest), start)

    def follow_pointers(self) -> None:
        """The nearest first."""
        while self._pointed:
            name, address, target, self._pointers = self._pointed.popleft()
            if not self.is_new(address, target.sizeof):
                continue
            if self._pointers > _MOST_POINTERS:
                self.leave_out(_FAR, name)
            elif self.layouts.is_fortran:
                self.add(name, value_at(address, target))
            else:
                self.add_slots(name, self.layouts.of(target), address)
        self._pointers = 0

    def pointer(self, name: Name, data: bytes, target: gdb.Type) -> None:
        if (address := int.from_bytes(data, "little")) and self.intact is None:
            self._pointed.append((name, address, target, self._pointers + 1))

    def reference(self, name: Name, data: bytes, target: gdb.Type) -> None:
        if target.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
            self.pointer(name, data, target)
        else:
            self.add_slots(name, self.layouts.of(target), int.from_bytes(data, "little"))

    def c_string(self, name: Name, data: bytes) -> None:
        address, text = int.from_bytes(data, "little"), b""
        while address and b"\0" not in text and len(text) < _LONGEST_STRING:
            at = address + len(text)
            text += bytes(self._read(at, _PAGE - at % _PAGE))
        text = text.partition(b"\0")[0][:_LONGEST_STRING]
        self.values.texts[name] = _quoted(text) if address else "null"

    def string(self, name: Name, data: bytes) -> None:
        address, length = struct.unpack("<QQ", data)
        if length <= LARGEST_ARRAY:
            self.values.texts[name] = _quoted(bytes(self._read(address, length)) if length else b"")
        elif length < _MOST_ELEMENTS:
            self.leave_out(LARGE, name)

    def vector(self, name: Name, data: bytes, element: gdb.Type) -> None:
        start, end = struct.unpack("<QQ", data)
        count, rest = divmod(end - start, element.sizeof or 1)
        if not rest and 0 <= count < _MOST_ELEMENTS:  # or it is not yet constructed
            self.values.texts[_joined(name, ".size()")] = str(count)
            self.add_slots(name, self.layouts.array(element, count, 0) if count else [], start)


def _bytes_of(value: Any, type_: gdb.Type) -> bytes | None:
    """Of a value that is in a register, or was computed."""
    if type_.code == gdb.TYPE_CODE_FLT and type_.sizeof in (4, 8):
        return struct.pack("f" if type_.sizeof == 4 else "d", float(value))
    if type_.code in (*_INTEGERS, gdb.TYPE_CODE_PTR):
        return (int(value) % (1 << 8 * type_.sizeof)).to_bytes(type_.sizeof, "little")
    return None


def value_at(address: int, type_: gdb.Type) -> gdb.Value:
    """In the selected rank, though the type may be another's."""
    return gdb.Value(address).cast(type_.pointer()).dereference()
