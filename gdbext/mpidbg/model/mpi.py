"""MPI's objects and calls, as one rank saw them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Union

from .code import NOWHERE, Site

# A world rank, or: MPI_ANY_SOURCE, MPI_PROC_NULL, MPI_ROOT, and a process that has no world rank.
Peer = Union[int, Literal["any", "null", "root", "unknown"]]

USER_OP = "a user-defined operation"
_NO_TAGS = range(0)


class Grid(NamedTuple):
    """A Cartesian topology. The rank number grows fastest along the last axis."""

    lengths: tuple[int, ...]
    periodic: tuple[bool, ...]


@dataclass(eq=False)
class Comm:
    """A communicator, window or file."""

    kind: Literal["intra", "inter", "window", "file"]
    identity: int  # equal on all its members; 0 where that cannot be known
    members: tuple[range, ...]  # world ranks, in order; negative for another world's
    remote_members: tuple[range, ...] = ()
    rank: int = 0
    given_name: str = ""
    call: str = ""
    site: Site = NOWHERE
    handle: int = 0
    fortran: int = -1
    freed: bool = False
    collectives: int = 0  # that this rank has started on it
    open_access: int = 0  # the number of the MPI_Win_start that is not yet complete
    folded_tags: range = _NO_TAGS  # around those of its channels that have left their table
    grid: Grid | None = None
    object: int = 0  # what races call a file

    @property
    def name(self) -> str:
        noun = self.kind if self.kind in ("window", "file") else "comm"
        mark = f"{self.identity >> 36:06x}" if self.identity else "external"
        return self.given_name or f"{noun}-{mark}"

    @property
    def size(self) -> int:
        return sum(map(len, self.members))

    def world_ranks(self, remote: bool = False) -> Iterator[int]:
        for run in self.remote_members if remote else self.members:
            yield from run

    def local_rank_of(self, world_rank: int) -> int | None:
        before = 0
        for run in self.members:
            if world_rank in run:
                return before + run.index(world_rank)
            before += len(run)
        return None

    def world_rank_of(self, peer: int) -> Peer:
        for run in self.remote_members or self.members:
            if 0 <= peer < len(run):
                return run[peer] if run[peer] >= 0 else "unknown"
            peer -= len(run)
        return "unknown"


class Run(NamedTuple):
    """`blocks` stretches of `length` bytes, `stride` apart."""

    offset: int
    length: int
    stride: int = 0
    blocks: int = 1


class Field(NamedTuple):
    """Elements of one predefined type that lie side by side in a datatype."""

    offset: int
    bytes: int
    element: str
    size: int  # of one


@dataclass(eq=False)
class Datatype:
    size: int
    extent: int
    runs: tuple[Run, ...] | None  # None if the layout is not known
    given_name: str = ""
    constructor: str = ""  # empty for a predefined type
    element: str | None = None  # the one predefined type that it is made of, if there is just one
    signature: str = ""
    site: Site = NOWHERE
    handle: int = 0
    fortran: int = -1
    freed: bool = False
    ascending: bool = True  # its signature lists its parts by address
    scattered: bool = False  # its displacements might lead into other variables
    fields: tuple[Field, ...] = ()  # the first few, if it mixes types
    made: Site = NOWHERE  # where it was given displacements in bytes, if it was

    @property
    def name(self) -> str:
        if self.given_name or not self.constructor:
            return self.given_name or f"a {self.size}-byte type"
        return f"{self.constructor} of {self.element}" if self.element else self.constructor


class Buffer(NamedTuple):
    """Memory that a request hands to MPI. Its datatype's layout is known."""

    role: Literal["send", "recv"]
    address: int
    elements: int
    datatype: Datatype

    @property
    def bytes(self) -> int:
        return self.elements * self.datatype.size

    @property
    def is_dense(self) -> bool:
        runs = self.datatype.runs or ()
        return len(runs) == 1 and runs[0].blocks == 1 and runs[0].length == self.datatype.extent

    @property
    def bounds(self) -> tuple[int, int]:
        """Its lowest address, and one past its highest."""
        runs = self.datatype.runs or (Run(0, 0),)
        span = (self.elements - 1) * self.datatype.extent
        end = max(run.offset + (run.blocks - 1) * run.stride + run.length for run in runs)
        return self.address + min(span, 0) + runs[0].offset, self.address + max(span, 0) + end

    def stretches(self) -> Iterator[tuple[int, int]]:
        """The start and end of each run of bytes."""
        if self.is_dense:
            yield self.last_stretch()
            return
        for element in range(self.elements):
            for run in self.datatype.runs or ():
                first = self.address + element * self.datatype.extent + run.offset
                for block in range(run.blocks):
                    yield first + block * run.stride, first + block * run.stride + run.length

    def last_stretch(self) -> tuple[int, int]:
        run = (self.datatype.runs or (Run(0, 0),))[-1]
        start = self.address + run.offset + (run.blocks - 1) * run.stride
        last = start + (self.elements - 1) * self.datatype.extent
        return start if self.is_dense else last, last + run.length


class Operand(NamedTuple):
    """One direction of a call. What the call does not have is None."""

    peer: Peer | None = None
    local_peer: int | None = None  # as the program wrote it
    tag: int | Literal["any"] | None = None
    address: int | None = None
    elements: int | None = None
    datatype: Datatype | None = None
    bytes: int | None = None


class ChannelEnd(NamedTuple):
    """One rank's side of a channel. The details are in contract/counts.h."""

    latest: int
    base: int = 0
    folded: int = 0
    unordered: bool = False
    # The counters were read after this ordinal was counted, and with this request as the latest.
    horizon: int = 0
    last_posted: int = 0
    previous_member: int = 0
    next_member: int = 0


class CallCounter(NamedTuple):
    """The calls of one site and signature on one channel. The details are in contract/counts.h."""

    kind: str
    identity: int  # 0 stands for any, or several
    peer: int
    tag: int | None  # None likewise
    times: int = 1
    site: Site = NOWHERE
    call: str = ""
    signature: str = ""
    first: int = 1
    last: int = 1
    ordinal_sum: int = 1
    least_bytes: int = 0
    most_bytes: int = 0
    first_bytes: int = 0
    last_bytes: int = 0
    op: str | None = None
    balance: int = 0
    first_balance: int = 0
    surplus: tuple[int, int, int] = (0, 0, 0)
    unsized: bool = False
    comm: Comm | None = None  # if the rank still knows it
    comm_size: int = 0
    end: ChannelEnd | None = None
    tag_stride: int = 0  # of a folded line
    cause: str = "none"  # of a doubt
    # As the keys of sketches have them:
    signature_hash: int = 0
    family: int = 0

    @property
    def bytes(self) -> int | None:
        """If all were of one size."""
        return self.most_bytes if self.least_bytes == self.most_bytes >= 0 else None

    def bytes_at(self, ordinal: int) -> int | None:
        return {self.first: self.first_bytes, self.last: self.last_bytes}.get(ordinal, self.bytes)


class Arguments(NamedTuple):
    comm: Comm | None = None
    send: Operand | None = None
    recv: Operand | None = None
    root: Peer | None = None
    op: str | None = None
    counter: CallCounter | None = None  # of a collective, unless it is folded
    ordinal: int = 0  # among the messages of its channel, or the collectives of its communicator
    unknown_requests: bool = False  # a wait was also given requests that were not recorded

    @property
    def main(self) -> Operand:
        return self.send or self.recv or Operand()


class Call(NamedTuple):
    name: str
    arguments: Arguments
    site: Site = NOWHERE
    state: Literal["running", "returned", "empty", "failed", "abandoned"] = "returned"
    number: int = 0  # its place among its thread's calls
    repeats: int = 0  # further empty polls folded into it
    request: int = 0  # the number of the request that it made, or of the first it was given
    request_count: int = 0


class Request(NamedTuple):
    number: int
    call: str
    arguments: Arguments
    site: Site = NOWHERE
    state: Literal["active", "inactive", "done", "matched"] = "active"
    persistent: bool = False
    cancelled: bool = False
    start_site: Site | None = None
    awaited_by: int | None = None  # the id of the thread that is waiting for it or testing it
    handle: int | None = None
    fortran: int | None = None
    started: int = 0  # a persistent one's place among the numbers, since its latest start
    starts: int = 0  # how often a persistent one has been started
    taken: tuple[int, int] | None = None  # a wildcard's source and tag, where MPI's memory tells

    @property
    def order(self) -> int:
        return self.started or self.number

    @property
    def peer(self) -> Peer | None:
        return self.arguments.main.peer

    @property
    def tag(self) -> int | str | None:
        return self.arguments.main.tag

    @property
    def bytes(self) -> int | None:
        return self.arguments.main.bytes
