"""Where each rank's block of an array lies among the others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


class Placement(NamedTuple):
    """It has an axis for each of the array's subscripts, and more if the grid of ranks has more."""

    lengths: tuple[int, ...]
    periodic: tuple[bool, ...]
    cells: dict[int, tuple[int, ...]]  # by rank
    reason: str  # such as "by the Cartesian communicator"
    is_known: bool = True  # or else it is only a way to show the ranks

    def seams(self, axis: int) -> Iterator[tuple[int, int]]:
        """Each rank, with the one that follows it along that axis."""
        ranks = {cell: rank for rank, cell in self.cells.items()}
        for rank, cell in self.cells.items():
            after = (cell[axis] + 1) % self.lengths[axis] if self.periodic[axis] else cell[axis] + 1
            if (other := ranks.get((*cell[:axis], after, *cell[axis + 1 :]))) is not None:
                yield rank, other

    def __str__(self) -> str:
        return f"{' x '.join(map(str, self.lengths))} ranks, {self.reason}"
