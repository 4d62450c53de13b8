"""A rank, and how it crashed."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...model import Call, Crash, Rank, Site, Watching
from ...model.internals import Internals, Message
from .calls import CALL, COMMS, REQUEST, THREAD
from .json_types import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    TEXT,
    Choice,
    Converted,
    Key,
    List,
    Nullable,
    Object,
    Table,
)
from .memory import MEMORY
from .open_mpi import MESSAGE, OPEN_MPI, tuple_of
from .places import RANK_STACK, STACK, WHERE


class _SourceLine(NamedTuple):
    line: int
    text: str


_SOURCE_LINE = Object(
    "SourceLine",
    _SourceLine,
    "A line of a source file.",
    Key("line", "line", INTEGER, "Its number."),
    Key("text", "text", TEXT, "Its text."),
)
_SOURCE = Converted(
    List(_SOURCE_LINE),
    write=lambda source, _: [_SourceLine(*pair) for pair in source.items()],
    read=lambda lines, _: dict(lines),
)

_CRASH = Object(
    "Crash",
    Crash,
    "A fatal signal, or an error for which Fortran's runtime ends the process.",
    Key("signal", "signal", TEXT, "The signal's name. It is empty for a Fortran runtime error."),
    Key(
        "code",
        "code",
        INTEGER,
        "The signal's `si_code`, or the exit status of a Fortran runtime error.",
        default=0,
    ),
    Key("tid", "tid", INTEGER, "The thread that crashed.", default=0),
    Key("time", "time", NUMBER, "When, in seconds since 1970. It is 0 if unknown.", default=0.0),
    Key("address", "address", Nullable(INTEGER), "The address that could not be used."),
    Key("sender", "sender", Nullable(INTEGER), "The pid that sent the signal, if one did."),
    Key(
        "message",
        "message",
        TEXT,
        "What libc or Fortran's runtime printed before it gave up.",
        default="",
    ),
    Key("instruction", "instruction", TEXT, "The machine instruction.", default=""),
    Key("registers", "registers", Table(INTEGER), "The registers by name, with `pc` and `sp`."),
    Key("locals", "locals", Table(TEXT), "The variables of `where` by name, as gdb prints them."),
    Key(
        "python_locals",
        "python_locals",
        Table(TEXT),
        "The variables of your innermost Python frame, if that has called `where`.",
        always=False,
        default={},
    ),
    Key("stack_limit", "stack_limit", Nullable(INTEGER), "The limit of the stack, in bytes."),
    Key(
        "frame_sizes",
        "frame_sizes",
        List(INTEGER),
        "The bytes of each frame of the stack that is not inlined.",
    ),
    Key("where", "site", WHERE, "The innermost frame of your own code."),
    Key("source", "source", _SOURCE, "The lines around it."),
    Key("stack", "site", STACK, "The stack, from the instruction outwards."),
)

_WATCHED = Object(
    "Watched",
    Watching,
    "How well the rank's buffers were watched.",
    Key("buffers", "buffers", INTEGER, "How many buffers were to be watched.", default=0),
    Key(
        "lapses",
        "lapses",
        Converted(Table(INTEGER), read=lambda counts, _: tuple(counts.items())),
        "How many of them were not watched in full, by cause.",
    ),
    Key(
        "held", "held", BOOLEAN, "Whether a thread is held at a guilty instruction.", default=False
    ),
    Key(
        "blocks",
        "blocks",
        INTEGER,
        "How many heap blocks were to get a fence, under `--redzones`.",
        always=False,
        default=0,
    ),
    Key(
        "breaches",
        "breaches",
        Converted(Table(INTEGER), read=lambda counts, _: tuple(counts.items())),
        "How many of them were not fenced in full, by cause.",
        always=False,
        default={},
    ),
)


def _current_call(rank: Rank) -> Call | None:
    thread = rank.lead_thread
    return thread.call if thread else None


def _rank(
    stack: Site | None, undelivered: tuple[Message, ...], internals: Internals | None, **fields: Any
) -> Rank:
    rank = Rank(internals=internals and internals._replace(messages=undelivered), **fields)
    if stack and (lead := rank.lead_thread) and lead.call and not lead.stack:
        lead.history[-1] = lead.call._replace(site=stack)
    return rank


RANK = Object(
    "Rank",
    _rank,
    "A process of the job.",
    Key("rank", "rank", INTEGER, "Its number in `MPI_COMM_WORLD`."),
    Key("host", "host", TEXT, "The name of its node.", default=""),
    Key("pid", "pid", INTEGER, "Its process id.", default=0),
    Key("alive", "alive", BOOLEAN, "Whether the process still existed.", default=True),
    Key(
        "phase",
        "phase",
        Choice("starting", "running", "finalized", "unrecorded"),
        "How far it had come with MPI. An `unrecorded` rank ran without the shim, or its state "
        "could not be read.",
        default="running",
    ),
    Key(
        "exited",
        "exited",
        BOOLEAN,
        "Whether it called `exit` or returned from `main`.",
        default=False,
    ),
    Key(
        "ending",
        "ending",
        Nullable(TEXT),
        "The name of the signal that ended it, or `itself`. It is `mpi` if MPI ended it, as MPI "
        "does when the launcher is gone.",
    ),
    Key("crash", "crash", Nullable(_CRASH), "Its crash."),
    Key("world_size", "world_size", INTEGER, "The size of its `MPI_COMM_WORLD`.", default=0),
    Key("level", "level", TEXT, "The `--level` that it ran at.", default="check"),
    Key("library", "library", TEXT, "The name and version of its MPI.", default=""),
    Key("call", None, Nullable(CALL), "The MPI call that it is in.", get=_current_call),
    Key(
        "stack",
        "stack",
        RANK_STACK,
        "The stack of the thread that crashed, is in MPI, or else is the main one.",
    ),
    Key("threads", "threads", List(THREAD), "Its threads."),
    Key("requests", "requests", List(REQUEST), "Its requests, oldest first."),
    Key("comms", "comms", COMMS, "Its communicators, windows and files."),
    Key("dropped", "gaps", Table(INTEGER), "How often something was past a limit, by cause."),
    Key("watched", "watching", _WATCHED, "How well its buffers were watched.", default={}),
    Key(
        "fifo_heads",
        "fifo_heads",
        List(INTEGER),
        "The addresses in this rank of the heads of Open MPI's FIFOs, one for each rank on its "
        "node.",
    ),
    Key(
        "undelivered",
        "undelivered",
        tuple_of(MESSAGE),
        "The messages to it that no receive has taken. It is filled along with `open_mpi`.",
    ),
    Key(
        "open_mpi",
        "internals",
        Nullable(OPEN_MPI),
        "Open MPI's own view. It is read at a crash, at a hang and by `mpidbg inspect`.",
    ),
    Key(
        "memory",
        "memory",
        MEMORY,
        "Its size, and what allocated that. Older reports lack this key.",
        default={},
        always=False,
    ),
)
