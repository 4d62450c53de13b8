"""Explains a fault inside MPI by an argument that is no live object of MPI's."""

from __future__ import annotations

from collections.abc import Sequence

from ...model import Call, Crash, Frame, Rank
from ...model.bindings import is_unchecked_binding
from ...model.calls import kind_of

_GONE = "It was freed, perhaps through a copy of its handle, or was never set."
ADVICE = {
    "request": "Check the count, and set the requests that were not posted to MPI_REQUEST_NULL.",
    "datatype": _GONE,
    "communicator": _GONE,
    "argument": "Check that the call has all its arguments, status and ierror included."
    " With `use mpi`, the compiler checks that.",
}
_WITH_COMMUNICATOR = "send", "recv", "sendrecv", "collective"


def unknown_handle(call: Call | None, rank: Rank) -> str | None:
    """Which of the call's handles the shim has not seen made, or has seen freed."""
    if not call or rank.phase != "running" or rank.gaps:
        return None
    arguments = call.arguments
    if arguments.unknown_requests:
        return "request"
    if kind_of(call.name) in _WITH_COMMUNICATOR and not arguments.comm:
        return "communicator"
    operands = filter(None, (arguments.send, arguments.recv))
    return "datatype" if any(o.elements and o.bytes is None for o in operands) else None


def beneath_the_line(crash: Crash, rank: Rank) -> tuple[Sequence[Frame], Call | None]:
    """The frames that the user's line had entered, and the MPI call that its thread was in."""
    stack, where = crash.site.stack, crash.site.where
    call = next((thread.call for thread in rank.threads if thread.tid == crash.tid), None)
    return stack[: stack.index(where)] if where else (), call


def bad_argument(crash: Crash, rank: Rank) -> str | None:
    """Which argument made MPI fault, as a key of ADVICE."""
    inner, call = beneath_the_line(crash, rank)
    if not inner or inner[-1].owner != "mpi":
        return None
    if not call and is_unchecked_binding(inner[-1].function):
        return "argument"
    return unknown_handle(call, rank)
