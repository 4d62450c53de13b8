"""Applies a subscript by the rules of the array's language."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import MpidbgError
from .array_layout import ArrayLayout, Axis

ENDLESS = 1 << 56  # the length of the axis of a pointer, or of Fortran's a(*)


def is_endless(axis: Axis) -> bool:
    return len(axis.indices) == ENDLESS


def _by_source_indices(layout: ArrayLayout, axis: int, chosen: range) -> ArrayLayout:
    old = layout.axes[axis]
    for index in [*chosen[:1], *chosen[-1:]]:
        if index not in old.indices and not is_endless(old):
            bounds = f"{old.indices.start} to {old.indices.stop - 1}"
            raise MpidbgError(f"the subscript {index} is outside its bounds, {bounds}")
    if old.indices.step != 1 or (not old.stride and chosen != old.indices[:1]):
        raise MpidbgError("its strides are not known here; give its shape after an @")
    axes = list(layout.axes)
    axes[axis] = Axis(chosen, chosen.step * old.stride)
    address = layout.address + (chosen.start - old.indices.start) * old.stride
    return layout._replace(address=address, axes=tuple(axes))


def subscripted(layout: ArrayLayout, axis: int, parts: Sequence[int | None]) -> ArrayLayout:
    """`parts` are an index, or the start, end and step of a range, with None for one left out.

    Fortran's ranges include their end. Those of C are Python's, except that a pointer has no end
    to count back from.
    """
    old, is_fortran = layout.axes[axis], layout.notation == "fortran"
    start, stop, step = (*parts, None, None)[:3]
    if step == 0:
        raise MpidbgError("a range cannot have a step of 0")
    if not is_fortran and not is_endless(old):
        try:
            return layout.along(axis, slice(*parts) if len(parts) > 1 else start or 0)
        except IndexError:
            length = len(old.indices)
            raise MpidbgError(f"the subscript {start} is outside its {length} elements") from None
    start, step = old.indices.start if start is None else start, step or 1
    if len(parts) == 1:
        one = _by_source_indices(layout, axis, range(start, start + 1)).along(axis, 0)
        return one._replace(fixed=(*layout.fixed, one.fixed[-1]._replace(length=len(old.indices))))
    if stop is None:
        if is_endless(old):
            advice = ", or give its shape, as in @(nx,ny)" if is_fortran else ""
            raise MpidbgError(f"its length is not known; give the range an end{advice}")
        stop = old.indices.stop - 1
    if is_fortran:
        stop += 1 if step > 0 else -1
    return _by_source_indices(layout, axis, range(start, stop, step))
