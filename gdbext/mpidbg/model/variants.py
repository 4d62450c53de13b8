"""The forms that a kind of finding takes, so that no decision has to read a message."""

from __future__ import annotations

from typing import Literal, NewType, get_args

Variant = NewType("Variant", str)

PLAIN = Variant("")

# Of buffers.
NULL_BUFFER = Variant("null-buffer")
OUTSIDE_WINDOW = Variant("outside-window")  # at the target of a one-sided operation
OVERSIZED_RECEIVE = Variant("oversized-receive")  # its count is too large, but its message may fit
INSTRUCTION = Variant("instruction")  # caught in the act, so the rank can be held there

# What ranks disagree about in a collective.
CALLS = Variant("calls")
ROOTS = Variant("roots")
OPERATIONS = Variant("operations")
AMOUNTS = Variant("amounts")
DATATYPES = Variant("datatypes")
ORDER = Variant("order")
PAIRS = Variant("pairs")  # the counts that each rank gives for each other
ABSENCE = Variant("absence")
OWN_BLOCKS = Variant("own-blocks")  # one rank's send and receive arguments

# Of the epochs of windows.
OUTSIDE_EPOCH = Variant("outside-epoch")
NESTED_EPOCH = Variant("nested-epoch")
UNOPENED_EPOCH = Variant("unopened-epoch")
OPEN_EPOCH = Variant("open-epoch")
ASSERTION = Variant("assertion")


# What two runs differ in, besides CALLS, AMOUNTS and ABSENCE.
CONTENTS = Variant("contents")
MATCH = Variant("match")
ROUNDING = Variant("rounding")
REPLAY = Variant("replay")  # a run cannot follow its trace

# Of thread levels.
AT_ONCE = Variant("at-once")  # calls have overlapped, which may have damaged MPI's own data

# Of MPI errors.
TRUNCATED_MESSAGE = Variant("truncated-message")
TRUNCATED_COLLECTIVE = Variant("truncated-collective")
ABORT = Variant("abort")
OWN_ABORT = Variant("own-abort")  # the library's, as for a failed assertion

# Of crashes, damage and exits.
HEAP_CORRUPTION = Variant("heap-corruption")
BAD_RETURN = Variant("bad-return")
STACK_OVERFLOW = Variant("stack-overflow")
KILLED = Variant("killed")
PYTHON_EXCEPTION = Variant("python-exception")
RED_ZONE = Variant("red-zone")
OPEN_MPI = Variant("open-mpi")

# Of running out of memory, beside KILLED.
FLOOD = Variant("unexpected-messages")

# Of numbers.
INFINITY = Variant("infinity")

# Of stalls.
CUT_SHORT = Variant("cut-short")  # where the ranks stood when the job was ended

MemcheckError = Literal[
    "read",
    "write",
    "jump",
    "unaddressable",  # bytes given to a system call, or checked by MPI or libmpiwrap
    "free",
    "overlap",
    "argument",
    "use",  # of an uninitialised value
    "syscall",  # with uninitialised bytes
    "check",  # by MPI or libmpiwrap, which found uninitialised bytes
    "leak",
    "signal",
]
MEMCHECK: dict[MemcheckError, Variant] = {name: Variant(name) for name in get_args(MemcheckError)}
