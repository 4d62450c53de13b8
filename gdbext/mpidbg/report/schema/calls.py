"""MPI calls, requests and communicators."""

from __future__ import annotations

from typing import Any

from ...errors import DamagedError
from ...model import Arguments, Call, Comm, Datatype, Operand, Request, Thread
from ...read.rank.objects import MOST_RANKS
from .json_types import (
    BOOLEAN,
    INTEGER,
    TEXT,
    Choice,
    Context,
    Converted,
    IntegerOr,
    Key,
    List,
    Nullable,
    Object,
    Omitted,
    inline,
)
from .places import SITE, STACK, place_keys

_PEER = IntegerOr("any", "null", "root", "unknown")


def _identity(digits: str, _: Context) -> int:
    try:
        return int(digits, 16)
    except ValueError:
        raise DamagedError("'identity' is not a hexadecimal number") from None


def _members(runs: list[list[int]], _: Context) -> tuple[range, ...]:
    if not all(len(run) == 3 and run[1] for run in runs):
        raise DamagedError("a communicator's members are not runs of ranks")
    if sum(abs(count) for _, _, count in runs) > MOST_RANKS:
        raise DamagedError("a communicator has too many ranks")
    return tuple(range(first, first + step * count, step) for first, step, count in runs)


def _comm(name: str, **fields: Any) -> Comm:
    return Comm(given_name=name, **fields)


_IDENTITY = Converted(
    TEXT, lambda identity, _: f"{identity:016x}", _identity, {"pattern": "^[0-9a-f]{16}$"}
)
_MEMBERS = Converted(
    List(List(INTEGER)), lambda runs, _: [(run.start, run.step, len(run)) for run in runs], _members
)

COMM = Object(
    "Communicator",
    _comm,
    "A communicator, window or file that the rank has not freed.",
    Key("name", "name", TEXT, "The name that the program gave it, or one that mpidbg made up."),
    Key("kind", "kind", Choice("intra", "inter", "window", "file"), "What it is."),
    Key(
        "identity",
        "identity",
        Nullable(_IDENTITY, null=0),
        "16 hexadecimal digits that are the same on all its members.",
    ),
    Key("rank", "rank", INTEGER, "This rank's number in it.", default=0),
    Key("members", "members", _MEMBERS, "Its ranks in order, as runs of `[first, step, count]`."),
    Key(
        "remote_members",
        "remote_members",
        _MEMBERS,
        "An intercommunicator's remote group, in the same form.",
    ),
    Key("call", "call", Nullable(TEXT, null=""), "The MPI function that made it."),
    *place_keys("made it"),
)


def _keep_comms(comms: list[Comm], context: Context) -> list[Comm]:
    context.comms = {comm.name: comm for comm in comms}
    return comms


def _comm_named(name: str, context: Context) -> Comm:
    if name not in context.comms:  # it has been freed
        context.comms[name] = Comm("intra", 0, (), given_name=name, freed=True)
    return context.comms[name]


COMMS = Converted(List(COMM), read=_keep_comms)
_COMM_NAME = Converted(TEXT, lambda comm, _: comm.name, _comm_named)


def _operand(
    datatype: str | None,
    elements: int | None,
    bytes: int | None,
    address: int | None,
    **fields: Any,
) -> Operand:
    """A report has only the datatype's name, but its size follows from the totals."""
    size = bytes // elements if bytes and elements else 0
    return Operand(
        address=None if elements is None else address or 0,
        elements=elements,
        datatype=Datatype(size, size, None, given_name=datatype) if datatype else None,
        bytes=bytes,
        **fields,
    )


OPERAND = Object(
    "Operand",
    _operand,
    "One direction of a call. What the call does not have is null.",
    Key(
        "peer",
        "peer",
        Nullable(_PEER),
        "The other rank. The words stand for `MPI_ANY_SOURCE`, `MPI_PROC_NULL`, `MPI_ROOT` and a "
        "process of another world.",
    ),
    Key("local_peer", "local_peer", Nullable(INTEGER), "The peer as the program wrote it."),
    Key("tag", "tag", Nullable(IntegerOr("any")), "The tag, where `any` is `MPI_ANY_TAG`."),
    Key("bytes", "bytes", Nullable(INTEGER), "The size of the data, over all peers."),
    Key("count", "elements", Nullable(INTEGER), "The number of elements."),
    Key(
        "datatype",
        "datatype",
        Nullable(Converted(TEXT, write=lambda datatype, _: datatype.name)),
        "The name of their datatype.",
    ),
    Key("buffer", "address", Nullable(INTEGER), "The buffer's address."),
)


def _direction(arguments: Arguments) -> str | None:
    return "send" if arguments.send else "recv" if arguments.recv else None


def _second_half(arguments: Arguments) -> Operand | None:
    return arguments.recv if arguments.send else None


def _arguments(
    main: Operand, direction: str | None, second: Operand | None, **fields: Any
) -> Arguments:
    return Arguments(
        send=main if direction == "send" else None,
        recv=main if direction == "recv" else second,
        **fields,
    )


ARGUMENTS = Object(
    "Arguments",
    _arguments,
    "What a call or request was given.",
    inline("main", OPERAND),
    Key(
        "direction",
        "direction",
        Nullable(Choice("send", "recv")),
        "The direction that `peer` to `buffer` describe. A call that does both has `send`.",
        get=_direction,
    ),
    Key("comm", "comm", Nullable(_COMM_NAME), "The name of the communicator, window or file."),
    Key(
        "recv",
        "second",
        Omitted(OPERAND),
        "The receiving half. Only a call that both sends and receives has this key.",
        get=_second_half,
    ),
    Key("root", "root", Omitted(_PEER), "The root. Only a collective with one has this key."),
    Key("op", "op", Omitted(TEXT), "The operation. Only a call that takes one has this key."),
)

CALL = Object(
    "Call",
    Call,
    "A call of an MPI function.",
    Key("number", "number", INTEGER, "Its place among its thread's calls, from 1.", default=0),
    Key("call", "name", TEXT, "The function's name."),
    inline("arguments", ARGUMENTS),
    Key(
        "state",
        "state",
        Choice("running", "returned", "empty", "failed", "abandoned"),
        "An `empty` call is a test or probe that found nothing. An `abandoned` one was left by "
        "`longjmp` or an exception.",
    ),
    Key("repeats", "repeats", INTEGER, "How many further empty polls it stands for.", default=0),
    Key(
        "request",
        "request",
        Nullable(INTEGER, null=0),
        "The `number` of the request that it made, or of the first that it was given.",
    ),
    Key(
        "request_count",
        "request_count",
        INTEGER,
        "How many pending requests it was given.",
        default=0,
    ),
    *place_keys("made the call"),
)

REQUEST = Object(
    "Request",
    Request,
    "A request that the program has neither completed nor freed.",
    Key("number", "number", INTEGER, "A number that the rank never uses again.", default=0),
    Key("call", "call", TEXT, "The MPI function that made it."),
    inline("arguments", ARGUMENTS),
    Key(
        "state",
        "state",
        Choice("active", "inactive", "done", "matched"),
        "A persistent request is `inactive` between its starts. A `done` one is complete but has "
        "not been waited for. A `matched` one is a message from a matched probe.",
        default="active",
    ),
    Key("persistent", "persistent", BOOLEAN, "Whether it is persistent.", default=False),
    Key("cancelled", "cancelled", BOOLEAN, "Whether the program has cancelled it.", default=False),
    Key(
        "awaited_by",
        "awaited_by",
        Nullable(INTEGER),
        "The `tid` of the thread that waits for it or tests it.",
    ),
    *place_keys("made it"),
    Key("start_site", "start_site", SITE, "The position in `sites` of its latest `MPI_Start`."),
)

THREAD = Object(
    "Thread",
    Thread,
    "A thread of a rank.",
    Key("tid", "tid", INTEGER, "The kernel's id for it."),
    Key("stack", "stack", STACK, "Its stack. It is empty unless a debugger took it."),
    Key("history", "history", List(CALL), "Its latest MPI calls, oldest first."),
)
