"""Reads a state out of the memory of its rank, live or in a core."""

from __future__ import annotations

from ..memory.space import Space


class MappedState:
    """The state file, pieced together from the places where the rank had mapped it."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.regions = [
            region
            for region in space.regions
            if (region.file or "").endswith(".state") and "/mpidbg-" in region.path
        ]

    def read(self, offset: int, size: int) -> bytes:
        data = b""
        for region in sorted(self.regions, key=lambda region: region.offset):
            start = region.start + offset + len(data) - region.offset
            if region.start <= start < region.end:
                data += self._space.read(start, min(size - len(data), region.end - start))
        return data
