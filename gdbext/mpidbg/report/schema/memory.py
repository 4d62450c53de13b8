"""A rank's memory."""

from __future__ import annotations

from ...model.memory import Allocation, Memory, Refusal
from .json_types import BOOLEAN, INTEGER, NUMBER, Key, Nullable, Object
from .open_mpi import tuple_of
from .places import place_keys

_BY_MPI = Key(
    "by_mpi",
    "by_mpi",
    BOOLEAN,
    "Whether MPI itself asked. The place is then that of your MPI call, if there is one.",
    default=False,
)

_ALLOCATION = Object(
    "Allocation",
    Allocation,
    "The heap blocks from one stack that are not yet freed, as estimated from samples.",
    Key("bytes", "bytes", INTEGER, "Their size together."),
    Key("blocks", "blocks", INTEGER, "Their number."),
    _BY_MPI,
    *place_keys("allocated them"),
)

_REFUSAL = Object(
    "Refusal",
    Refusal,
    "An allocation that found no memory.",
    Key("bytes", "bytes", INTEGER, "What it asked for."),
    _BY_MPI,
    Key(
        "recovered",
        "recovered",
        BOOLEAN,
        "Whether as much was allocated later, or the same code later got a block.",
        default=False,
    ),
    Key("time", "time", NUMBER, "When, in seconds since 1970.", default=0.0),
    Key("address_limit", "address_limit", Nullable(INTEGER), "`ulimit -v`, in bytes."),
    Key("data_limit", "data_limit", Nullable(INTEGER), "`ulimit -d`, in bytes."),
    *place_keys("asked"),
)

MEMORY = Object(
    "Memory",
    Memory,
    "How large a rank is. All sizes are in bytes.",
    Key("resident", "resident", Nullable(INTEGER), "Its resident set."),
    Key(
        "current",
        "is_current",
        BOOLEAN,
        "Whether that was measured as the rank was read. Otherwise it is the last known size.",
        default=False,
    ),
    Key(
        "allocated",
        "heap",
        Nullable(INTEGER),
        "Its heap blocks that are not yet freed. It is null if allocations were not sampled.",
    ),
    Key("by_mpi", "heap_of_mpi", INTEGER, "The part of those that MPI allocated.", default=0),
    Key(
        "allocations",
        "allocations",
        tuple_of(_ALLOCATION),
        "The largest, largest first. Only the few largest ranks and those that failed have them.",
    ),
    Key("refusal", "refusal", Nullable(_REFUSAL), "Its latest allocation that failed."),
    Key(
        "cgroup_limit",
        "cgroup_limit",
        Nullable(INTEGER),
        "The limit of its cgroup, if the kernel killed it for want of memory.",
    ),
)
