"""What Open MPI's own structures hold."""

from __future__ import annotations

from ...model.internals import (
    Communicator,
    Damage,
    Fifo,
    Internals,
    Message,
    PendingRequest,
    Unseen,
)
from .json_types import BOOLEAN, INTEGER, TEXT, Choice, Converted, Key, List, Nullable, Object


def tuple_of(record: Object) -> Converted:
    return Converted(List(record), read=lambda records, _: tuple(records))


_COMM_KEY = Key("comm", "comm", TEXT, "The name of the communicator.")
_IDENTITY_KEY = Key("identity", "identity", INTEGER, "The communicator's `identity` in Open MPI.")
_INTERNAL_KEY = Key("internal", "internal", BOOLEAN, "Whether it is part of a collective.")

MESSAGE = Object(
    "Message",
    Message,
    "A message that was sent, and that no receive has taken.",
    Key("source", "source", Nullable(INTEGER), "The rank that sent it."),
    Key("target", "target", Nullable(INTEGER), "The rank that it is for."),
    Key("tag", "tag", INTEGER, "Its tag."),
    _COMM_KEY,
    Key("bytes", "bytes", INTEGER, "Its length."),
    Key(
        "place",
        "place",
        Choice("unexpected", "fifo", "fastbox", "backlog"),
        "Where it is, in the words of `mpi fifos`.",
    ),
    _INTERNAL_KEY,
    Key(
        "held",
        "held",
        Nullable(Choice("out of order", "no such communicator")),
        "Why Open MPI keeps an unexpected message from the receives, if it does.",
    ),
    _IDENTITY_KEY,
    Key("comm_id", "comm_id", INTEGER, "The communicator's id, as the message has it."),
    Key(
        "context",
        "context",
        TEXT,
        "The context of a communicator that Open MPI 5 made from a group.",
    ),
    Key("sender", "sender", INTEGER, "The sender's rank in the communicator."),
    Key("sequence", "sequence", INTEGER, "Open MPI's sequence number for it."),
    Key(
        "neighbour",
        "neighbour",
        Nullable(INTEGER),
        "The number on this node of the rank at the other end of its way through shared memory.",
    ),
)

_FIFO = Object(
    "Fifo",
    Fifo,
    "A rank's inbox in shared memory. A link is a rank's number on its node times 2^32, plus an "
    "offset in that rank's segment. The link -2 leads nowhere.",
    Key("address", "address", INTEGER, "Its address."),
    Key("head", "head", INTEGER, "The link to its first fragment."),
    Key("tail", "tail", INTEGER, "The link to its last fragment."),
    Key("depth", "depth", Nullable(INTEGER), "The number of fragments, if it can be followed."),
    Key("problem", "problem", Nullable(TEXT), "Why it cannot be followed."),
    Key("torn", "torn", BOOLEAN, "Whether its links end before its tail, as during a write."),
)


def _communicator(name: str, identity: int) -> Communicator:
    return Communicator(0, 0, "", 0, "", 0, (), (), True, 0, (), ())._replace(
        name=name, identity=identity
    )


_COMMUNICATOR = Object(
    "OpenMpiCommunicator",
    _communicator,
    "A communicator in Open MPI's own table.",
    Key("name", "name", TEXT, "Its name."),
    Key("identity", "identity", INTEGER, "A number that is the same on all its members."),
)

_REQUEST = Object(
    "OpenMpiRequest",
    PendingRequest,
    "A request that Open MPI holds. For a nonblocking collective, the keys from `peer` on mean "
    "nothing.",
    Key("address", "address", INTEGER, "Its address, which is also its handle."),
    Key("kind", "kind", Choice("send", "recv", "probe", "collective"), "What it does."),
    Key(
        "state",
        "state",
        Choice("inactive", "active", "matched", "done"),
        "An `active` receive has no message yet, and a `matched` one is taking one.",
    ),
    _COMM_KEY,
    _IDENTITY_KEY,
    Key("persistent", "persistent", BOOLEAN, "Whether it is persistent."),
    Key(
        "awaited",
        "awaited",
        BOOLEAN,
        "Whether a thread waits for it. Open MPI notes this only in `MPI_Waitall`, `MPI_Waitany` "
        "and `MPI_Waitsome`, and with threads.",
    ),
    Key("peer", "peer", Nullable(INTEGER), "The other rank. It is null for `MPI_ANY_SOURCE`."),
    Key("local_peer", "local_peer", Nullable(INTEGER), "The peer's rank in the communicator."),
    Key("tag", "tag", Nullable(INTEGER), "The tag. It is null for `MPI_ANY_TAG`."),
    _INTERNAL_KEY,
    Key("buffer", "buffer", INTEGER, "The buffer's address."),
    Key("elements", "elements", INTEGER, "The number of elements."),
    Key("datatype", "datatype", TEXT, "The name of their datatype."),
    Key("bytes", "bytes", Nullable(INTEGER), "Their size. It is null if the datatype is damaged."),
    Key("mode", "mode", TEXT, "A send is `standard`, `synchronous`, `buffered` or `ready`."),
    Key("freed", "freed", BOOLEAN, "Whether the program has freed it."),
    Key(
        "sequence",
        "sequence",
        INTEGER,
        "Its place among the receives of its communicator, or among the sends to its peer there.",
    ),
)

_UNSEEN = Object(
    "Unseen",
    Unseen,
    "Messages that their sender has counted, but that lie where mpidbg cannot look, as in a "
    "socket.",
    Key("source", "source", INTEGER, "The rank that sent them."),
    _COMM_KEY,
    Key("messages", "messages", INTEGER, "How many there are."),
)

_DAMAGE = Object(
    "Damage",
    Damage,
    "A word in Open MPI's memory that has a value which no correct run can give it.",
    Key(
        "kind",
        "kind",
        Choice("segment", "link", "cycle", "class"),
        "The word should point into a shared `segment`, is a `link` that leads astray or closes a "
        "`cycle`, or is an object's pointer to its `class`.",
    ),
    Key("what", "what", TEXT, "The link or object that is damaged."),
    Key("address", "address", INTEGER, "The word's address."),
    Key("value", "value", INTEGER, "What it holds."),
    Key("expected", "expected", TEXT, "The name of the class that it should point to."),
    Key("is_shared", "is_shared", Nullable(BOOLEAN), "Whether other ranks write to that memory."),
)

OPEN_MPI = Object(
    "OpenMpi",
    Internals,
    "Open MPI's own view of a rank.",
    Key("version", "version", TEXT, "Open MPI's version.", default=""),
    Key("problem", "problem", Nullable(TEXT), "Why not all of it could be read."),
    Key("fifo", "fifo", Nullable(_FIFO), "The rank's FIFO."),
    Key("comms", "comms", tuple_of(_COMMUNICATOR), "Its communicators."),
    Key("requests", "requests", tuple_of(_REQUEST), "Its pending requests."),
    Key(
        "backlog",
        "backlog",
        tuple_of(MESSAGE),
        "Messages that it had no room to send, to ranks that were not read.",
    ),
    Key("unseen", "unseen", tuple_of(_UNSEEN), "Messages to it that cannot be read."),
    Key("damage", "damage", tuple_of(_DAMAGE), "What was found overwritten."),
)
