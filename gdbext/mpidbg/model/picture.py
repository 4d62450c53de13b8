"""What gdb hands to the process that draws an array."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .array import Array
from .placement import Placement


class Scale(NamedTuple):
    is_log: bool = False
    limits: tuple[float, float] | None = None  # or else the extremes of all ranks


class Ghosts(NamedTuple):
    widths: Sequence[int]  # along each axis
    stale: Mapping[int, Sequence[Sequence[int]]]  # by rank, the offsets of each such cell


class Picture(NamedTuple):
    title: str
    arrays: dict[int, Array]  # by rank; all have one axis, or all two
    placement: Placement
    scale: Scale = Scale()
    ghosts: Ghosts | None = None
