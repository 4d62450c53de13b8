"""What gdb hands to the process that draws an array."""

from __future__ import annotations

from typing import NamedTuple

from .array import Array
from .placement import Placement


class Picture(NamedTuple):
    title: str
    arrays: dict[int, Array]  # by rank; all have one axis, or all two
    placement: Placement
    file_format: str
