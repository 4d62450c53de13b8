"""A copy of a rank's array, for scripts. It needs no numpy, since gdb's Python seldom has it."""

from __future__ import annotations

import cmath
import importlib
import math
import operator
import os
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from ..errors import MpidbgError
from .array_layout import ArrayLayout

# The codes of the module `struct`, by kind and size. A complex number is two real ones.
_CODES = {
    **{"b1": "?", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I"},
    **{"u8": "Q", "f4": "f", "f8": "d", "c8": "f", "c16": "d"},
}
_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor".split()
_LARGEST = 16 << 30
_PIECE_BYTES = 4 << 20


def _long_double(data: memoryview) -> float:
    """x86-64 has 80 bits, with the leading 1 among them. aarch64 has binary128."""
    is_x87 = os.uname().machine == "x86_64"
    point, width = (63, 64) if is_x87 else (112, 112)
    bits = int.from_bytes(data, "little")
    fraction, exponent = bits % (1 << point), bits >> width & 0x7FFF
    if exponent > 16383 + 1023:
        size = math.nan if exponent == 0x7FFF and fraction else math.inf
    else:
        size = (1 + fraction / (1 << point)) * 2.0 ** (exponent - 16383)
    return -size if bits >> (width + 15) & 1 else size


def pieces_of(layout: ArrayLayout) -> Iterator[ArrayLayout]:
    """Sections that are small enough to pass between nodes, in the language's order."""
    size = layout.size * layout.element.copied.size
    if size <= _PIECE_BYTES:
        yield layout
        return
    slowest = len(layout.axes) - 1 if layout.notation == "fortran" else 0
    length = layout.shape[slowest]
    together = _PIECE_BYTES * length // size
    for at in range(0, length, together or 1):
        yield from pieces_of(layout.along(slowest, slice(at, at + together) if together else at))


class Array:
    """Subscripts count from 0 and slice as in numpy. Axes are in the order of the source's."""

    def __init__(self, layout: ArrayLayout, data: bytearray) -> None:
        """The layout's addresses are offsets into `data`."""
        self.layout, self.data = layout, data

    @classmethod
    def read(cls, layout: ArrayLayout, copy: Callable[[ArrayLayout], bytes]) -> Array:
        """`copy` gives the elements of a section, where its packed() has them."""
        if layout.size * layout.element.copied.size > _LARGEST:
            raise MpidbgError(f"it is past the limit of {_LARGEST >> 30} GiB; take a section")
        if layout.size:  # a wild length fails now, and not after gigabytes
            copy(layout.section([-1] * len(layout.axes)))
        data = bytearray()
        for piece in pieces_of(layout):
            data += copy(piece)
        return cls(layout.packed(), data)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.layout.axes)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def indices(self) -> tuple[range, ...]:
        """Those that the source uses along each axis."""
        return tuple(axis.indices for axis in self.layout.axes)

    def _row(self, address: int, length: int, stride: int) -> list[Any]:
        kind, size = self.layout.element[:2]
        code: Any = _CODES.get(f"{kind}{size}")
        data = memoryview(self.data)

        def every(start: int) -> list[Any]:
            if not code:
                return [_long_double(data[start + at * stride :][:16]) for at in range(length)]
            numbers = data.cast(code)
            return numbers[start // numbers.itemsize :: stride // numbers.itemsize][
                :length
            ].tolist()

        if kind == "c":
            return list(map(complex, every(address), every(address + size // 2)))
        return every(address)

    def values(self) -> list[Any]:
        """As one list, in which the last subscript varies fastest."""
        if not self.size:
            return []
        *outer, last = self.layout.axes
        starts = product(*([at * axis.stride for at in range(len(axis.indices))] for axis in outer))
        address, length = self.layout.address, len(last.indices)
        return [v for start in starts for v in self._row(address + sum(start), length, last.stride)]

    def tolist(self) -> list[Any]:
        return self.values() if self.ndim == 1 else [row.tolist() for row in self]

    def __getitem__(self, key: Any) -> Any:
        subscripts = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(one, (int, slice)) for one in subscripts):
            return self._in_numpy("such a subscript")[key]
        part = Array(self.layout.section(subscripts), self.data)
        return part if part.ndim else part.item()

    def item(self) -> Any:
        """The first element."""
        return self._row(self.layout.address, 1, self.layout.element.size)[0]

    def at(self, *indices: int) -> Any:
        """The element that has these indices in the source."""
        if len(indices) != self.ndim or not all(map(operator.contains, self.indices, indices)):
            raise IndexError(f"there is no element {indices} among {self.indices}")
        return self[tuple(map(range.index, self.indices, indices))]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Array of {' x '.join(map(str, self.shape))} {self.layout.element.name}>"

    def _reduce(self, function: Callable[..., Any], *axis: Any, **options: Any) -> Any:
        if axis or options:
            return getattr(self._in_numpy("an axis"), function.__name__)(*axis, **options)
        values = self.values()
        # Python's own min and max would pass over a NaN or not, depending on its place.
        return next(filter(cmath.isnan, values), None) or function(values)

    def min(self, *axis: Any, **options: Any) -> Any:
        return self._reduce(min, *axis, **options)

    def max(self, *axis: Any, **options: Any) -> Any:
        return self._reduce(max, *axis, **options)

    def sum(self, *axis: Any, **options: Any) -> Any:
        return self._reduce(sum, *axis, **options)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """Lets numpy use the elements where they are."""
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": f"<{self.layout.element.kind}{self.layout.element.size}",
            "strides": tuple(axis.stride for axis in self.layout.axes),
            "data": self.data,
            "offset": self.layout.address if self.size else 0,
        }

    def _in_numpy(self, what: str) -> Any:
        try:
            return importlib.import_module("numpy").asarray(self)
        except ImportError:
            raise MpidbgError(f"{what} needs numpy, which this Python lacks") from None

    def __getattr__(self, name: str) -> Any:
        """Whatever else an ndarray has."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._in_numpy(f"`{name}` of an array"), name)


def _leave_to_numpy(name: str) -> None:
    def method(self: Array, *others: Any) -> Any:
        return getattr(self._in_numpy("arithmetic on whole arrays"), name)(*others)

    setattr(Array, name, method)


for _name in *_OPERATORS, *(f"r{one}" for one in _OPERATORS), *"lt le eq ne ge gt neg abs".split():
    _leave_to_numpy(f"__{_name}__")
