"""What the values on both sides of a seam between two blocks say of how the blocks overlap.

An overlap of 2 is one layer of ghost cells on each side. An odd one also has a layer that both
ranks own, as the vertices of a staggered mesh do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from ...model.array import Array
from ...model.placement import Placement

_WIDEST_OVERLAP = 9
_SAMPLED_SEAMS = 8
_SAMPLED_CELLS = 256  # of a layer


class Seam(NamedTuple):
    before: int  # these two are ranks
    after: int
    axis: int  # of the array


def seams_of(placement: Placement, arrays: Mapping[int, Array], place: int) -> Iterator[Seam]:
    """Along one subscript, between the ranks that have an array."""
    for before, after in placement.seams(place):
        if before in arrays and after in arrays and place in arrays[before].layout.places:
            yield Seam(before, after, arrays[before].layout.places.index(place))


def fits(seam: Seam, arrays: Mapping[int, Array]) -> bool:
    pairs = enumerate(zip(arrays[seam.before].shape, arrays[seam.after].shape))
    return all(one == other for axis, (one, other) in pairs if axis != seam.axis)


def _samples(array: Array, axis: int, offsets: range) -> list[list[Any]]:
    """Of these layers, away from their corners."""
    each = round(_SAMPLED_CELLS ** (1 / max(array.ndim - 1, 1)))
    margins = (min(length // 4, _WIDEST_OVERLAP // 2) for length in array.shape)
    parts = [slice(edge, n - edge, -(-n // each)) for edge, n in zip(margins, array.shape)]
    return [
        array[(*parts[:axis], slice(offset, offset + 1), *parts[axis + 1 :])].values()
        for offset in offsets
    ]


def _overlaps_shown(seam: Seam, arrays: Mapping[int, Array]) -> Iterator[int]:
    """A ghost layer shows one if it equals a layer of the neighbour, but not those beside that."""
    before, after = arrays[seam.before], arrays[seam.after]
    length = before.shape[seam.axis]
    depth = min(length, after.shape[seam.axis], _WIDEST_OVERLAP // 2 + 3)
    ends = _samples(before, seam.axis, range(length - 1, length - 1 - depth, -1))
    starts = _samples(after, seam.axis, range(depth))
    for overlap in range(2, _WIDEST_OVERLAP + 1):
        ghost, owned = overlap // 2 - 1, overlap - overlap // 2
        for ours, theirs in ((ends, starts), (starts, ends)) if owned + 1 < depth else ():
            # The layer before the owned one may be a ghost, which may be stale.
            if theirs[owned - 1] != ours[ghost] == theirs[owned] != theirs[owned + 1]:
                yield overlap


def overlaps_shown(placement: Placement, arrays: Mapping[int, Array], place: int) -> Counter[int]:
    seams = (seam for seam in seams_of(placement, arrays, place) if fits(seam, arrays))
    sampled = islice(seams, _SAMPLED_SEAMS)
    return Counter(overlap for seam in sampled for overlap in _overlaps_shown(seam, arrays))
