"""Arrays that stay where they are, since fresh memory for a whole copy costs more than reading."""

from __future__ import annotations

from collections.abc import Callable

from ...model.array import Array
from ...model.array_layout import ArrayLayout
from .elements import copy_of

Slices = tuple[slice, ...]
_BAND = 16  # layers


class LazyArray(Array):
    """It has no elements of its own. A tuple of slices fetches that section."""

    def __init__(self, layout: ArrayLayout, fetch: Callable[[Slices], Array]) -> None:
        self.layout, self._fetch = layout, fetch

    @classmethod
    def copying(cls, layout: ArrayLayout, copy: Callable[[ArrayLayout], bytes]) -> LazyArray:
        return cls(layout, lambda slices: Array.read(layout.section(slices), copy))

    @classmethod
    def of(cls, array: Array) -> LazyArray:
        """Its sections have only their own elements, where those of an Array share them all."""
        if isinstance(array, LazyArray):
            return array

        def read(start: int, size: int) -> bytes:
            return bytes(array.data[start : start + size])

        return cls.copying(array.layout, lambda piece: copy_of(piece, read))

    def __getitem__(self, slices: Slices) -> Array:
        return self._fetch(slices)

    def in_bands(self) -> LazyArray:
        """For going through neighbouring layers, each of which would take a read for every cell."""
        bands: dict[str, Array] = {}  # slices have no hash

        def fetch(slices: Slices) -> Array:
            band, inside = list(slices), [slice(None)] * len(slices)
            for axis, one in enumerate(slices):
                if len(chosen := range(self.shape[axis])[one]) == 1:
                    at = chosen[0] % _BAND
                    band[axis] = slice(chosen[0] - at, chosen[0] - at + _BAND)
                    inside[axis] = slice(at, at + 1)
            if (key := repr(band)) not in bands:
                bands[key] = self[tuple(band)]
            return Array(bands[key].layout.section(inside), bands[key].data)

        return LazyArray(self.layout, fetch)
