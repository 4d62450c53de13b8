"""A row of the table of calls."""

from __future__ import annotations

from typing import NamedTuple


class Row(NamedTuple):
    kind: str
    names: str
    parameters: str = ""  # our names for the leading parameters, since each mpi.h has its own
    describe: str = ""  # C, before the real call
    after: str = ""  # C, once it has succeeded
    prepare: str = ""  # C, like `describe` but without the lock
    first: str = ""  # C, before all else, even within another call
    found: str = ""  # C, for a poll: whether it found something
    makes: str = ""  # the kind of object that it makes; most are in the parameter `created`
    frees: str = ""  # the kind of object that its first parameter frees
    any_length: bool = False  # its count is only an upper bound on what it receives
    by_hand: bool = False  # the shim has its WRAPPER(NAME, ...)
    nonblocking: bool = False  # already under these names
    mode: str = ""  # of a send: "standard", "buffered", "synchronous" or "ready"
    family: str = ""  # the call that its names match as on other ranks, if not each as itself
    varying: bool = False  # it has a count for each peer
    has_blocks: bool = False  # a buffer of it has a block for each peer
    flow: str = ""  # whose part a result needs: "everyone", "from_root" or "to_root"; else some
    is_whole: bool = False  # its result is all of the data, not this rank's part of it
    needs_everyone: bool = False  # it cannot end before all have joined, unless it has no data
    moves_epoch: bool = False  # it opens or closes an epoch of its window
