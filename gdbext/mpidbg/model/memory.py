"""How large a rank is, and which lines allocated that."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .code import NOWHERE, Site

SOON_SECONDS = 5  # after a failed allocation, in which a failure of the rank may be its effect


class Allocation(NamedTuple):
    """The heap blocks from one stack that are not yet freed, as estimated from samples."""

    site: Site
    bytes: int
    blocks: int
    by_mpi: bool = False  # then the site is that of the program's MPI call, if there is one


class Refusal(NamedTuple):
    """The latest allocation that found no memory. The details are in contract/memory.h."""

    bytes: int
    site: Site = NOWHERE
    by_mpi: bool = False
    tid: int = 0
    recovered: bool = False
    calls: int = 0
    time: float = 0  # seconds since 1970
    times: int = 1  # in a row
    seconds: float = 0  # that the row has lasted
    address_limit: int | None = None
    data_limit: int | None = None


class Memory(NamedTuple):
    """All in bytes, and None where it is not known."""

    resident: int | None = None
    is_current: bool = False  # otherwise it is the last that anybody measured
    heap: int | None = None
    heap_of_mpi: int = 0  # a part of that
    allocations: tuple[Allocation, ...] = ()  # the largest, if they were read; largest first
    refusal: Refusal | None = None
    is_at_refusal: bool = False  # the sizes are of that moment, as it has freed much since
    room: int | None = None  # that `ulimit -v` leaves it; only of a rank that lives
    cgroup_limit: int | None = None  # only of a rank that the kernel killed

    @property
    def size(self) -> int:
        """A block is resident only once it is used, and not all that is resident is heap."""
        return max(self.resident or 0, self.heap or 0)


class Backlog(NamedTuple):
    """The messages from one line that a rank has not received yet."""

    site: Site
    target: int
    sources: list[int]
    messages: int
    bytes: int  # of their contents


def line_of(allocation: Allocation) -> object:
    return allocation.site.place, allocation.by_mpi


def by_line(allocations: Iterable[Allocation]) -> list[Allocation]:
    """Largest first. Each has the site of the first of its line."""
    lines: dict[object, Allocation] = {}
    for one in allocations:
        so_far = lines.get(line_of(one), one._replace(bytes=0, blocks=0))
        lines[line_of(one)] = so_far._replace(
            bytes=so_far.bytes + one.bytes, blocks=so_far.blocks + one.blocks
        )
    return sorted(lines.values(), key=lambda line: -line.bytes)
