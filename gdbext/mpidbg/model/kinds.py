"""The registry of the kinds of finding.

A kind is plain text at run time, which scripts compare and reports save. To mypy it is a type of
its own, and `declare` makes its values. A kind that only one check knows may be declared there.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, NewType

from . import variants
from .coverage import Check
from .variants import Variant

Kind = NewType("Kind", str)
Severity = Literal["error", "warning", "note"]  # the gravest first


class Declaration(NamedTuple):
    check: Check | None  # whose coverage says if it could be found; None if it has none
    help: str  # in Markdown: when it is reported
    variants: tuple[Variant, ...]  # besides the plain one
    severity: Severity  # unless a finding has a reason for a milder one


REGISTRY: dict[Kind, Declaration] = {}


def declare(
    name: str, check: Check | None, help: str, *forms: Variant, severity: Severity = "error"
) -> Kind:
    kind = Kind(name)
    if kind in REGISTRY:
        raise ValueError(f"the kind {name} is declared twice")
    REGISTRY[kind] = Declaration(check, help, forms, severity)
    return kind


BUFFER_FREE = declare(
    "buffer-free",
    "buffers",
    "The heap block that holds a buffer in flight is freed, reallocated or deleted.",
)
BUFFER_SCOPE = declare(
    "buffer-scope",
    "buffers",
    "The function whose local variable is a buffer in flight has returned.",
)
BUFFER_OVERLAP = declare(
    "buffer-overlap",
    "buffers",
    "Two buffers in use share a byte, and at least one of them is being received into.",
)
BUFFER_OVERRUN = declare(
    "buffer-overrun",
    "buffers",
    "A buffer reaches outside its heap block or variable, or its pointer is null. Or a one-sided"
    " operation reaches [outside its target's window](epochs.md#outside-the-targets-window).",
    variants.OUTSIDE_WINDOW,
    variants.NULL_BUFFER,
    variants.OVERSIZED_RECEIVE,
)
VARIABLE_MISMATCH = declare(
    "variable-mismatch",
    "variables",
    "A datatype does not fit the variable, member or numpy array that is its buffer.",
)
BUFFER_WRITE = declare(
    "buffer-write", "buffers", "A buffer in flight is written to.", variants.INSTRUCTION
)
BUFFER_READ = declare(
    "buffer-read", "watch", "A receive buffer in flight is read.", variants.INSTRUCTION
)
INVALID_HANDLE = declare(
    "invalid-handle",
    "handles",
    "A handle is used or freed after it was freed, or a datatype is used before it is committed."
    " See [Handles and arguments](handles.md).",
)
HANDLE_LEAK = declare(
    "handle-leak",
    "handles",
    "The handles that one line makes pile up, or under `--leaks`, any handle is never freed.",
    severity="warning",
)
INVALID_ARGUMENT = declare(
    "invalid-argument",
    "arguments",
    "A count, displacement or tag has overflowed, a receive names a byte twice, a result does not"
    " fit its variable, or a Fortran call lacks its `ierror`.",
)
DEADLOCK = declare(
    "deadlock", "deadlocks", "Ranks wait for each other, and none of them can ever go on."
)
UNSAFE_SEND = declare(
    "unsafe-send",
    "deadlocks",
    "The job deadlocks under `--sync-sends`, so it relies on MPI buffering its sends.",
)
UNSAFE_COLLECTIVE = declare(
    "unsafe-collective",
    "deadlocks",
    "The job deadlocks under `--sync-collectives`, so it relies on a collective returning early.",
)
STALL = declare(
    "stall",
    "deadlocks",
    "Ranks have waited for a long time, but a deadlock is not proven.",
    variants.CUT_SHORT,
    severity="note",
)
EARLY_EXIT = declare(
    "early-exit",
    "deadlocks",
    "A rank left while others wait for it, or without calling `MPI_Finalize`.",
    variants.PYTHON_EXCEPTION,
)
COLLECTIVE_MISMATCH = declare(
    "collective-mismatch",
    "collectives",
    "Ranks disagree about a collective's call, order, root, operation or type signature.",
    variants.CALLS,
    variants.ROOTS,
    variants.OPERATIONS,
    variants.AMOUNTS,
    variants.DATATYPES,
    variants.ORDER,
    variants.PAIRS,
    variants.ABSENCE,
    variants.OWN_BLOCKS,
)
TYPE_MISMATCH = declare(
    "type-mismatch",
    "messages",
    "A message is received with a different type than it was sent with.",
)
TRUNCATION = declare(
    "truncation", "messages", "A message is longer than the receive that matched it."
)
REQUEST_LEAK = declare("request-leak", "requests", "A request is still pending at `MPI_Finalize`.")
UNRECEIVED_MESSAGE = declare(
    "unreceived-message", "messages", "A message was sent and never received."
)
RMA_SYNC = declare(
    "rma-sync",
    "epochs",
    "A one-sided call comes outside its epoch, epochs overlap or stay open, an assertion is false,"
    " or the wrong target is flushed. See [Epochs](epochs.md).",
    variants.OUTSIDE_EPOCH,
    variants.NESTED_EPOCH,
    variants.UNOPENED_EPOCH,
    variants.OPEN_EPOCH,
    variants.ASSERTION,
    variants.INSTRUCTION,
)
THREAD_LEVEL = declare(
    "thread-level",
    "threads",
    "MPI is called from a thread, or from two at once, that the provided thread level does not"
    " allow. See [Threads](threads.md).",
    variants.AT_ONCE,
)
MPI_ERROR = declare(
    "mpi-error",
    "crashes",
    "MPI raised a fatal error or ended a rank by itself, or the program called `MPI_Abort`, or it"
    " called MPI before `MPI_Init` or after `MPI_Finalize`.",
    variants.TRUNCATED_MESSAGE,
    variants.TRUNCATED_COLLECTIVE,
    variants.ABORT,
    variants.OWN_ABORT,
)
CRASH = declare(
    "crash",
    "crashes",
    "A process got a fatal signal or a Fortran runtime error, or a rank was killed.",
    variants.HEAP_CORRUPTION,
    variants.BAD_RETURN,
    variants.STACK_OVERFLOW,
    variants.KILLED,
    variants.PYTHON_EXCEPTION,
)
OUT_OF_MEMORY = declare(
    "out-of-memory",
    "crashes",
    "The kernel killed a rank for want of memory, or a rank failed or hangs because an allocation"
    " did. See [Memory](memory.md).",
    variants.KILLED,
    variants.FLOOD,
)
CORRUPTION = declare(
    "corruption",
    "crashes",
    "A heap block was overrun under `--redzones`, or one of Open MPI's structures is damaged.",
    variants.RED_ZONE,
    variants.INSTRUCTION,
    variants.OPEN_MPI,
)
NAN = declare(
    "nan",
    "nans",
    "Under `--nans`, an operation made a NaN or an infinity that reached MPI or the output.",
    variants.INFINITY,
)
UNINITIALIZED = declare(
    "uninitialized",
    "uninitialized",
    "Under `--uninitialized`, heap memory that was never set is used in floating-point arithmetic"
    " or in a reduction.",
)
DIVERGENCE = declare(
    "divergence",
    None,
    "`mpidbg diff` finds that two runs differ, or a run departs from the trace that it replays.",
    variants.CALLS,
    variants.AMOUNTS,
    variants.CONTENTS,
    variants.MATCH,
    variants.ABSENCE,
    variants.ROUNDING,
    variants.REPLAY,
)
MESSAGE_RACE = declare(
    "message-race",
    None,
    "Under `--shuffle --repeat`, the job fails if a wildcard or a wait makes another legal choice.",
)
VALGRIND = declare(
    "valgrind", None, "valgrind's logs hold an error in the program.", *variants.MEMCHECK.values()
)

# Ranks that wait for each other for ever.
CYCLES = frozenset({DEADLOCK, UNSAFE_SEND, UNSAFE_COLLECTIVE})
# How a job ends.
ENDINGS = frozenset({CRASH, MPI_ERROR, EARLY_EXIT, OUT_OF_MEMORY})
