"""Compares each block's ghost cells with the cells of its neighbours that they copy."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from ...errors import MpidbgError
from ...model.array import Array
from ...model.placement import Placement
from .placing import MOST_COMPONENTS
from .seams import Seam, fits, overlaps_shown, seams_of


class Layer(NamedTuple):
    """One layer of ghost cells on one side of a block, without its corners."""

    rank: int
    ghosts: Array
    owner: int
    owned: Array
    depth: int  # 1 is next to the rank's own cells


class Difference(NamedTuple):
    cells: int
    offsets: list[int]  # of the cell that is furthest off


def _gaps(layer: Layer) -> dict[int, float]:
    """By position among the layer's values()."""

    def distance(ghost: Any, owned: Any) -> float:
        gap: float = abs(ghost - owned)
        return gap if gap == gap else float("inf")

    pairs = enumerate(zip(layer.ghosts.values(), layer.owned.values()))
    # A NaN that was copied is no stale one.
    return {at: distance(a, b) for at, (a, b) in pairs if a != b and (a == a or b == b)}


def stale_cells(layer: Layer, block: Array) -> list[tuple[int, ...]]:
    """Their offsets in the block that the layer was cut from."""
    axes = zip(block.indices, layer.ghosts.indices)
    cells = [*product(*(map(whole.index, part) for whole, part in axes))]
    return [cells[at] for at in _gaps(layer)]


def differences_in(layer: Layer) -> Difference:
    gaps = _gaps(layer)
    worst = max(gaps, key=gaps.__getitem__, default=0)
    return Difference(len(gaps), layer.ghosts.layout._replace(notation="c").offsets_of(worst))


def _layers_at(
    seam: Seam, arrays: Mapping[int, Array], overlaps: Sequence[int], depth: int
) -> Iterator[Layer]:
    overlap = overlaps[seam.axis]

    def cut(rank: int, offset: int) -> Array:
        array = arrays[rank]
        inner = [slice(one // 2, n - one // 2) for one, n in zip(overlaps, array.shape)]
        at = offset % array.shape[seam.axis]
        inner[seam.axis] = slice(at, at + 1)
        layer: Array = array[tuple(inner)]
        return layer

    ghost, owned = overlap // 2 - depth, overlap - 1 - (overlap // 2 - depth)
    before, after = seam.before, seam.after
    yield Layer(before, cut(before, -1 - ghost), after, cut(after, owned), depth)
    yield Layer(after, cut(after, ghost), before, cut(before, -1 - owned), depth)


def _has_room(seam: Seam, arrays: Mapping[int, Array], overlap: int) -> bool:
    return all(arrays[rank].shape[seam.axis] > overlap for rank in (seam.before, seam.after))


def _is_staggered(
    seams: Sequence[Seam], arrays: Mapping[int, Array], overlaps: Sequence[int], axis: int
) -> bool:
    """Whether the ghost cells are all right if a layer is shared, and only then."""
    odd = [overlap + (at == axis) for at, overlap in enumerate(overlaps)]

    def agree(tried: Sequence[int], depth: int) -> bool:
        layers = (layer for seam in seams for layer in _layers_at(seam, arrays, tried, depth))
        return not any(differences_in(layer).cells for layer in layers)

    has_room = all(_has_room(seam, arrays, odd[axis]) for seam in seams)
    return has_room and not agree(overlaps, 1) and agree(odd, 0) and agree(odd, 1)


def find_overlaps(
    placement: Placement, arrays: Mapping[int, Array], width: int | None, staggered: Collection[int]
) -> list[int]:
    """For each axis, how many layers of a block its neighbour has too.

    Without a `width`, it goes by the ghost cells that are up to date, or else by Fortran's bounds.
    `staggered` has the axes that are known to have a shared layer.
    """
    layout = next(iter(arrays.values())).layout
    shown = [overlaps_shown(placement, arrays, place) for place in layout.places]
    usual = [some.most_common(1)[0][0] // 2 if some else 0 for some in shown]
    is_fortran = layout.notation == "fortran"
    bounds = [max(1 - axis.indices.start, 0) if is_fortran else 0 for axis in layout.axes]
    seams = [[s for s in seams_of(placement, arrays, p) if fits(s, arrays)] for p in layout.places]
    even = []
    for axis, length in enumerate(layout.shape):
        layers = width or usual[axis] or bounds[axis] or max(usual) or 1
        if not seams[axis] and length <= max(MOST_COMPONENTS, 2 * layers):
            layers = min(layers, bounds[axis], (length - 1) // 2)
        even.append(2 * layers)

    def is_odd(axis: int) -> bool:
        if axis in staggered or shown[axis][even[axis] + 1] > shown[axis][even[axis]]:
            return True
        return not shown[axis] and _is_staggered(seams[axis], arrays, even, axis)

    return [overlap + is_odd(axis) for axis, overlap in enumerate(even)]


def ghost_layers(
    placement: Placement, arrays: Mapping[int, Array], overlaps: Sequence[int], most: int | None
) -> Iterator[Layer]:
    """Up to `most` layers of each side that has a neighbour."""
    for place in next(iter(arrays.values())).layout.places:
        for seam in seams_of(placement, arrays, place):
            overlap, pair = overlaps[seam.axis], f"ranks {seam.before} and {seam.after}"
            if not fits(seam, arrays):
                raise MpidbgError(f"the blocks of {pair} do not fit together; try --grid")
            if not _has_room(seam, arrays, overlap):
                raise MpidbgError(f"the blocks of {pair} are too small for such ghost cells")
            for depth in range(1, overlap // 2 + 1)[:most]:
                yield from _layers_at(seam, arrays, overlaps, depth)
