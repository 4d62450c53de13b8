"""numpy's arrays and scalars, and those of the module `array`."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...errors import DamagedError, MpidbgError
from ...model.array_layout import ArrayLayout, Axis, ElementType
from .heap import MOST_BYTES, MOST_ITEMS, Heap, checked

_MOST_AXES = 64
_PIECE = 1 << 24
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
_REALS = {2: "e", 4: "f", 8: "d"}
# By the name of the type. float64, complex128, str_ and bytes_ derive from Python's own.
SCALARS = {
    **{f"numpy.int{8 * size}": ElementType("i", size) for size in (1, 2, 4, 8)},
    **{f"numpy.uint{8 * size}": ElementType("u", size) for size in (1, 2, 4, 8)},
    **{f"numpy.float{8 * size}": ElementType("f", size) for size in (2, 4)},
    **dict.fromkeys(["numpy.bool", "numpy.bool_"], ElementType("b", 1)),
    "numpy.longlong": ElementType("i", 8),
    "numpy.ulonglong": ElementType("u", 8),
    "numpy.complex64": ElementType("c", 8),
}


class NarrowFloat(float):
    """One of 2 or 4 bytes, which prints with no more digits than tell it from its neighbours."""

    code = "f"

    def __repr__(self) -> str:
        for digits in range(1, 10):
            short = float(f"{self:.{digits}g}")
            try:
                if struct.pack(f"<{self.code}", short) == struct.pack(f"<{self.code}", self):
                    return repr(short)
            except OverflowError:  # rounded up, past the largest
                continue
        return repr(float(self))


def decode(element: ElementType, data: bytes) -> Any:
    kind, size, is_big = element.kind, element.size, element.is_big_endian
    if kind in "biu":
        number = int.from_bytes(data, "big" if is_big else "little", signed=kind == "i")
        return bool(number) if kind == "b" else number
    if kind == "f" and size in _REALS:
        (real,) = struct.unpack("<>"[is_big] + _REALS[size], data)
        if size < 8:
            real = NarrowFloat(real)
            real.code = _REALS[size]
        return real
    if kind == "c" and size // 2 in _REALS:
        half = element._replace(kind="f", size=size // 2)
        return complex(decode(half, data[: half.size]), decode(half, data[half.size :]))
    if kind == "U":
        return data.decode("utf-32-be" if is_big else "utf-32-le", "replace").rstrip("\0")
    return data.rstrip(b"\0") if kind == "S" else data


@dataclass(frozen=True, eq=False)
class Array:
    heap: Heap
    address: int  # of its first element
    element: ElementType
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> str:
        kind, size = self.element[:2]
        if kind in _KINDS:
            return _KINDS[kind] + ("" if kind == "b" else str(8 * size))
        return "object" if kind == "O" else f"{kind}{size // 4 if kind == 'U' else size}"

    @property
    def layout(self) -> ArrayLayout:
        if self.element.kind not in _KINDS:
            raise MpidbgError(f"its elements are of type {self.dtype}, and no numbers")
        axes = (Axis(range(count), stride) for count, stride in zip(self.shape, self.strides))
        return ArrayLayout(self.address, self.element, tuple(axes), "python")

    def view(self, *subscripts: Any) -> Array:
        """By numpy's basic indexing. A single element is an array with no axes."""
        if ... in subscripts:
            at, rest = subscripts.index(...), len(self.shape) - len(subscripts) + 1
            subscripts = (*subscripts[:at], *[slice(None)] * rest, *subscripts[at + 1 :])
        if len(subscripts) > len(self.shape):
            raise IndexError(f"too many indices for an array of shape {self.shape}")
        address, shape, strides = self.address, [], []
        axes = itertools.zip_longest(self.shape, self.strides, subscripts, fillvalue=slice(None))
        count: Any
        stride: Any
        for count, stride, subscript in axes:
            if type(subscript) not in (int, slice):
                raise TypeError("only integers and slices can index an array here")
            if isinstance(subscript, int) and not -count <= subscript < count:
                raise IndexError(f"index {subscript} is out of bounds for shape {self.shape}")
            chosen: Any = range(count)[subscript]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
                chosen = chosen.start
            address += chosen * stride
        return replace(self, address=address, shape=tuple(shape), strides=tuple(strides))

    def pieces(self) -> Iterator[bytes]:
        """The bytes of all its elements, with the last index running fastest."""
        size, step, is_packed = self.element.size, self.element.size, True
        if not self.size * size:
            return
        for count, stride in zip(reversed(self.shape), reversed(self.strides)):
            is_packed, step = is_packed and (count == 1 or stride == step), step * count
        if is_packed:
            for done in range(0, step, _PIECE):
                yield self.heap.read(self.address + done, min(_PIECE, step - done))
            return
        reaches = [(count - 1) * stride for count, stride in zip(self.shape, self.strides)]
        low = sum(min(reach, 0) for reach in reaches)
        data = self.heap.read(self.address + low, sum(map(abs, reaches)) + size)
        *outer, (count, stride) = zip(self.shape, self.strides)
        checked(self.size * size, MOST_BYTES)
        checked(self.size // count, MOST_ITEMS >> 4)
        for offsets in itertools.product(*([i * step for i in range(n)] for n, step in outer)):
            row, first = bytearray(count * size), sum(offsets) - low
            for byte in range(size):
                ends = sorted([first + byte, first + byte + reaches[-1]])
                lane = data[ends[0] : ends[1] + 1 : abs(stride) or 1]
                row[byte::size] = lane[:: -1 if stride < 0 else 1] * (1 if stride else count)
            yield bytes(row)


def numpy_array(heap: Heap, address: int) -> Array:
    data, axes, shape, strides, dtype = heap.unpack("16xqi4xqq8xq", address)
    kind, order, size, alignment, later_size = heap.unpack("24xcxc5xiiq", dtype)
    if not alignment:  # numpy 2 has its flags there
        size = later_size
    checked(axes, _MOST_AXES)
    element = ElementType(kind.decode("latin-1"), checked(size), order == b">")
    counts = tuple(checked(count, 1 << 48) for count in heap.words(shape, axes))
    return Array(heap, data, element, counts, heap.words(strides, axes))


def standard_array(heap: Heap, address: int) -> Array:
    count, data, description = heap.unpack("16xqq8xq", address)
    code, size = heap.unpack("c3xi", description)
    if not 0 < size <= 8:
        raise DamagedError(f"the array at {address:#x} is damaged")
    kind = "f" if code in b"fd" else "U" if code in b"uw" else "u" if code.isupper() else "i"
    return Array(heap, data, ElementType(kind, size), (checked(count, 1 << 48),), (size,))
