"""Which message a wildcard receive has taken. MPI tells the program only when it asks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from ...errors import DamagedError
from ..memory.space import Space
from . import layouts
from .library import Library

_COMPLETED = 1


def taken_messages(space: Space, handles: Iterable[int]) -> dict[int, tuple[int, int]]:
    """For the complete ones: the sender's rank in the communicator, and the tag. With any PML."""
    taken = {}
    with contextlib.suppress(DamagedError):
        layout = Library(space).base_layout()
        for handle in handles:
            word = space.read(handle + layout.request_completion, 8)
            if int.from_bytes(word, "little") == _COMPLETED:
                source, tag, cancelled = layouts.STATUS.unpack(
                    space.read(handle, layouts.STATUS.size)
                )
                if min(source, tag) >= 0 and not cancelled:
                    taken[handle] = source, tag
    return taken
