"""What Open MPI's own structures hold. Ranks are world ranks unless a comment says otherwise."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .pointers import pointer_as_text

Place = Literal["unexpected", "fifo", "fastbox", "backlog"]
Phase = Literal["unknown", "starting", "running", "finalizing", "finalized"]

NO_LINK = -2  # an empty FIFO's head and tail, and the link of its last fragment
FOREIGN = -1  # stands for the world rank of a process of another job
SEQUENCES = 1 << 16  # the numbers of messages wrap here


def describe_word(value: int) -> str:
    text = pointer_as_text(value)
    return f'the text "{text}"' if text else f"{value % 2**64:#x}"


class Fifo(NamedTuple):
    """A rank's inbox in shared memory. A link is a local rank << 32, plus an offset."""

    address: int
    head: int
    tail: int
    depth: int | None  # in fragments, not all of which are messages; None if it cannot be followed
    problem: str | None = None
    torn: bool = False  # its links end short of its tail, as they do during a write


class Message(NamedTuple):
    """One that was sent, and that no receive has taken."""

    source: int | None  # None, like `target`, where it takes a rank that was not read to tell
    target: int | None
    tag: int
    comm: str
    bytes: int
    place: Place
    internal: bool  # a collective's own traffic
    # Why an unexpected one is kept from the receives.
    held: Literal["out of order", "no such communicator"] | None = None
    identity: int = 0  # of its communicator, once that is known
    # As the message itself has them:
    comm_id: int = 0
    context: str = ""
    sender: int = 0  # in the communicator
    sequence: int = 0
    neighbour: int | None = None  # the local rank at the other end of its way through shared memory

    @property
    def has_arrived(self) -> bool:
        return self.place == "unexpected" and self.held != "out of order"


class Unseen(NamedTuple):
    """Messages that their sender has counted, and that lie where we cannot look, as in a socket."""

    source: int
    comm: str
    messages: int


class PendingRequest(NamedTuple):
    address: int  # which is its handle
    kind: Literal["send", "recv", "probe", "collective"]
    # An active receive is posted, and has no message yet.
    state: Literal["inactive", "active", "matched", "done"]
    comm: str
    identity: int
    persistent: bool = False
    awaited: bool = False  # Open MPI notes this only in Waitall, Waitany, Waitsome and with threads
    # A nonblocking collective has none of the rest.
    peer: int | None = None  # None for MPI_ANY_SOURCE
    local_peer: int | None = None
    tag: int | None = None  # None for MPI_ANY_TAG
    internal: bool = False
    buffer: int = 0
    elements: int = 0
    datatype: str = ""
    bytes: int | None = None  # None if its datatype is damaged
    mode: str = ""  # of a send: standard, synchronous, buffered or ready
    freed: bool = False
    sequence: int = 0  # among the receives of its communicator, or the sends to its peer there


class Communicator(NamedTuple):
    address: int  # which is its handle
    id: int  # equal on all its members, unless it has a `context`
    context: str  # what names one that was made from a group, as Open MPI 5 can
    identity: int  # equal on all its members
    name: str
    rank: int  # in it
    members: tuple[int, ...]
    remote_members: tuple[int, ...]
    ordered: bool  # False if its messages may overtake, and so are not numbered
    receives: int  # ever posted on it
    sent: tuple[int, ...]  # messages ever sent to each of `peers`
    accepted: tuple[int, ...]  # and those that have arrived from each, modulo SEQUENCES

    @property
    def peers(self) -> tuple[int, ...]:
        return self.remote_members or self.members

    def on_their_way(self, peer: int, theirs: Communicator) -> int:
        """From that one of `peers`, whose own record of the communicator is given."""
        return (theirs.sent[self.rank] - self.accepted[peer]) % SEQUENCES


class Damage(NamedTuple):
    """A word that no correct run can leave so, at whatever instruction it is stopped."""

    kind: Literal["segment", "link", "cycle", "class"]
    what: str  # the link, or the object whose class pointer it is
    address: int
    value: int
    expected: str = ""  # the name of the class
    is_shared: bool | None = None  # it lies in memory that other ranks write to


class Internals(NamedTuple):
    """One rank's. With a `problem`, it holds what could still be read."""

    problem: str | None = None
    version: str = ""
    phase: Phase = "unknown"
    rank: int | None = None
    size: int = 0
    stopped: bool = False
    thread_multiple: bool = False
    node: str = ""  # equal for the ranks that share memory
    local_rank: int | None = None
    fifo: Fifo | None = None
    comms: tuple[Communicator, ...] = ()
    requests: tuple[PendingRequest, ...] = ()
    other_requests: tuple[str, ...] = ()  # classes of requests that it has used and we cannot read
    messages: tuple[Message, ...] = ()  # to it
    backlog: tuple[Message, ...] = ()  # from it; joining moves these to their targets
    unseen: tuple[Unseen, ...] = ()  # to it; known only by joining
    damage: tuple[Damage, ...] = ()


class Stillness(NamedTuple):
    """A rank's internals, after which each of its threads had its turns for `seconds`."""

    internals: Internals
    seconds: float


class ClassInfo(NamedTuple):
    address: int
    name: str
    parents: tuple[str, ...]  # nearest first
    size: int
    used: bool  # an object of just this class has been made


class ObjectInfo(NamedTuple):
    address: int
    state: Literal["alive", "released", "damaged"]
    why: str = ""  # unless it is alive
    class_name: str | None = None
    parents: tuple[str, ...] = ()
    references: int | None = None
