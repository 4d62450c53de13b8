"""Where the elements of an array lie in a rank's memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Union

Notation = Literal["c", "fortran", "python"]
Read = Callable[[int, int], bytes]  # so many bytes at an address
Subscript = Union[int, slice]

ROW_SPACING = 1 << 64
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class ElementType(NamedTuple):
    kind: str  # as numpy's dtype.kind: "b" logical, "i", "u", "f" real, "c" complex
    size: int  # in bytes; a real of 16 is the machine's long double, unless `is_quad`
    is_big_endian: bool = False
    is_quad: bool = False  # IEEE's binary128, as in Fortran's real(16)

    @property
    def name(self) -> str:
        return f"{_KINDS[self.kind]}{8 * self.size}" if self.kind in _KINDS else "bool"

    @property
    def copied(self) -> ElementType:
        """The nearest type that numpy has, and for a half a single."""
        if self.kind == "b":
            return ElementType("b", 1)
        if self.kind in "iu" and self.size == 16:
            return ElementType("f", 16)
        return ElementType(self.kind, max(self.size, 4) if self.kind == "f" else self.size)


class Axis(NamedTuple):
    indices: range  # as the source counts them, such as range(-1, 13) for (-1:12)
    stride: int  # bytes from one of those to the next, which may be 0 or negative


class Fixed(NamedTuple):
    """A subscript that a section has fixed, as in a(3,:)."""

    place: int  # among all the subscripts
    value: int
    length: int  # that its axis had


class ArrayLayout(NamedTuple):
    address: int  # of the element that has the first index of each axis
    element: ElementType
    axes: tuple[Axis, ...]  # in the order in which the source writes its subscripts
    notation: Notation  # [1][2], (1,2) or [1, 2]
    fixed: tuple[Fixed, ...] = ()
    # The address of each row, where each has an allocation of its own. `address` and the strides
    # then count as if the rows began at 0 and lay ROW_SPACING apart.
    rows: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.indices) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def places(self) -> list[int]:
        """Of each axis among the subscripts."""
        taken = {one.place for one in self.fixed}
        return [place for place in range(len(self.axes) + len(taken)) if place not in taken]

    @property
    def steps(self) -> list[int]:
        """How far a step along each axis goes in the language's order of elements."""
        shape = self.shape
        if self.notation == "fortran":
            return [math.prod(shape[:axis]) for axis in range(len(shape))]
        return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    def offsets_of(self, position: int) -> list[int]:
        """Along each axis and from 0, for the element at that position in the language's order."""
        return [position // step % length for step, length in zip(self.steps, self.shape)]

    def spell(self, subscripts: Sequence[object]) -> str:
        """One subscript for each axis, with the fixed ones, as the source would write them."""
        by_place = dict(zip(self.places, subscripts)) | {one.place: one.value for one in self.fixed}
        words = [str(by_place[place]) for place in sorted(by_place)]
        if self.notation == "fortran":
            return f"({','.join(words)})"
        return f"[{(', ' if self.notation == 'python' else '][').join(words)}]"

    def spell_offsets(self, offsets: Sequence[int]) -> str:
        return self.spell([axis.indices[offset] for axis, offset in zip(self.axes, offsets)])

    def section(self, subscripts: Sequence[Subscript]) -> ArrayLayout:
        """The subscripts count from 0, as in Python. The result keeps the source's indices."""
        if len(subscripts) > len(self.axes):
            raise IndexError(f"{len(subscripts)} subscripts are too many for {len(self.axes)} axes")
        address, axes, fixed = self.address, [], list(self.fixed)
        for axis, place, subscript in zip(self.axes, self.places, subscripts):
            chosen = range(len(axis.indices))[subscript]
            if isinstance(chosen, range):
                address += chosen.start * axis.stride
                axes.append(Axis(axis.indices[subscript], chosen.step * axis.stride))  # type: ignore[arg-type]
            else:
                address += chosen * axis.stride
                fixed.append(Fixed(place, axis.indices[chosen], len(axis.indices)))
        rest = self.axes[len(subscripts) :]
        return self._replace(address=address, axes=(*axes, *rest), fixed=tuple(fixed))

    def along(self, axis: int, subscript: Subscript) -> ArrayLayout:
        return self.section([*[slice(None)] * axis, subscript])

    def packed(self) -> ArrayLayout:
        """Of a copy that starts at 0, and has its elements in the language's order."""
        element = self.element.copied
        axes = (Axis(one.indices, step * element.size) for one, step in zip(self.axes, self.steps))
        return ArrayLayout(0, element, tuple(axes), self.notation, self.fixed)

    def reader(self, read: Read) -> Read:
        """Takes this layout's addresses, where `read` takes the rank's."""

        def read_row(address: int, size: int) -> bytes:
            row = round(address / ROW_SPACING)  # a pointer may be indexed below 0
            return read(self.rows[row] + address - row * ROW_SPACING, size)

        return read_row if self.rows else read
