"""Where the elements of an array lie in a rank's memory."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

Notation = Literal["c", "fortran", "python"]


class ElementType(NamedTuple):
    kind: str  # as numpy's dtype.kind: "b" logical, "i", "u", "f" real, "c" complex
    size: int  # in bytes; a real of 16 is the machine's long double, unless `is_quad`
    is_big_endian: bool = False
    is_quad: bool = False  # IEEE's binary128, as in Fortran's real(16)


class Axis(NamedTuple):
    indices: range  # as the source counts them, such as range(-1, 13) for (-1:12)
    stride: int  # bytes from one of those to the next, which may be 0 or negative


class ArrayLayout(NamedTuple):
    address: int  # of the element that has the first index of each axis
    element: ElementType
    axes: tuple[Axis, ...]  # in the order in which the source writes its subscripts
    notation: Notation  # [1][2], (1,2) or [1, 2]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.indices) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)
