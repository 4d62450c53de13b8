"""What the elements of one rank's array come to."""

from __future__ import annotations

from typing import NamedTuple, Union

Number = Union[int, float, complex]


class Extreme(NamedTuple):
    value: Number
    position: int  # in the language's order of elements; the first of equals


class Occurrences(NamedTuple):
    times: int = 0
    first: int = 0  # a position


class ArraySummary(NamedTuple):
    """The extremes and the sum are of the finite elements. Complex ones go by their modulus."""

    least: Extreme | None
    greatest: Extreme | None
    total: Number
    nans: Occurrences
    infinities: Occurrences
