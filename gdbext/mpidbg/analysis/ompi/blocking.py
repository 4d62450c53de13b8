"""Which call a thread without the shim is in, and which of Open MPI's requests it may wait for."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from ...model import Frame, Site, Thread
from ...model.bindings import public_call
from ...model.calls import kind_of, traits_of
from ...model.internals import SEQUENCES, Internals, PendingRequest

_TAIL_CALLED = {"ompi_mpi_finalize": "MPI_Finalize"}
# The engine ends by yielding, in a tail call that leaves no frame of its own.
PROGRESS = "opal_progress", "sched_yield", "__sched_yield"
_AGREEMENTS = {"ompi_comm_nextcid", "ompi_comm_activate"}
# From the return address of a wait loop's call: the call itself, and the test after it.
_LOOP_BYTES = range(-5, 17)
_BLOCKING_TAGS = range(-26, -9)
_FIRST_NEIGHBOURHOOD_TAG = -(1 << 30) + 1

Spot = tuple[object, int]  # a module and an offset in it


class Inside(NamedTuple):
    """A thread in an MPI call."""

    name: str
    frames: Sequence[Frame]  # innermost first, up to the program's own
    site: Site  # from the call outwards

    @property
    def blocks(self) -> bool:
        return traits_of(self.name).blocks

    def has_frame(self, *functions: str) -> bool:
        return any(frame.function in functions for frame in self.frames)


def inside(thread: Thread) -> Inside | None:
    """The MPI call that a thread is in, unless MPI has called back into the program."""
    stack = thread.stack.stack if thread.stack else ()
    frames = list(takewhile(lambda frame: frame.owner in ("mpi", "runtime"), stack))
    names = (_TAIL_CALLED.get(name := frame.function or "", name) for frame in frames)
    calls = {i: call for i, call in enumerate(map(public_call, names)) if call}
    return Inside(calls[max(calls)], frames, Site(stack[max(calls) :])) if calls else None


def is_mpis_own(thread: Thread) -> bool:
    owners = {frame.owner for frame in thread.stack.stack} if thread.stack else set()
    return "mpi" in owners and owners <= {"mpi", "runtime"} and not inside(thread)


def wait_loops(calls: Iterable[Inside]) -> set[Spot]:
    """The instructions around those that were seen to call the progress engine."""
    return {
        (caller.module, caller.offset + distance)
        for call in calls
        for frame, caller in zip(call.frames, call.frames[1:])
        if frame.function in PROGRESS and caller.function not in PROGRESS
        for distance in _LOOP_BYTES
    }


def is_waiting(call: Inside, loops: Container[Spot]) -> bool:
    """Rather than computing, or on its way in or out.

    In a large job some rank is always between two calls of the progress engine. For MPI_Wait that
    will not do, as it passes the loop's test with a null request too.
    """
    in_loop = any((frame.module, frame.offset) in loops for frame in call.frames[:2])
    return call.has_frame(*PROGRESS) or (in_loop and call.name != "MPI_Wait")


def is_pending(request: PendingRequest) -> bool:
    return request.state in ("active", "matched")


def is_background(request: PendingRequest) -> bool:
    """Part of a nonblocking collective, which moves on in any MPI call."""
    tag = request.tag or 0
    return request.internal and tag not in _BLOCKING_TAGS and tag > _FIRST_NEIGHBOURHOOD_TAG


def age(request: PendingRequest, found: Internals) -> int:
    """How many were posted after it: receives on its communicator, or sends to its peer there."""
    comm = next(comm for comm in found.comms if comm.identity == request.identity)
    if request.kind == "send":
        return (comm.sent[request.local_peer or 0] - request.sequence) % SEQUENCES
    return (comm.receives - request.sequence) % 2**32


def _latest(found: Internals, kind: str) -> list[PendingRequest]:
    """A blocking call's own request is the newest, but no count spans several queues."""
    queues: dict[object, list[tuple[int, PendingRequest]]] = {}
    for request in found.requests:
        if request.kind == kind and not request.internal and request.state != "inactive":
            queue = request.identity, request.local_peer if kind == "send" else None
            queues.setdefault(queue, []).append((age(request, found), request))
    return [
        request
        for aged in queues.values()
        for youngest in [min(age for age, _ in aged)]
        for age, request in aged
        if age == youngest and is_pending(request) and not (request.persistent or request.freed)
    ]


def candidates(call: Inside, found: Internals) -> list[PendingRequest]:
    """The requests that the call may wait for: all for MPI_Waitall, else at least one."""
    kind, pending = kind_of(call.name), list(filter(is_pending, found.requests))
    own = [r for r in pending if not r.internal and not r.freed]
    marked = [request for request in own if request.awaited]
    collectives = [request for request in own if request.kind == "collective"]
    if kind == "collective":
        blocking = [r for r in pending if r.internal and not is_background(r)]
        agrees = call.has_frame(*_AGREEMENTS) and not found.other_requests
        return blocking or (collectives if agrees else [])
    if kind == "probe":
        return [request for request in own if request.kind == "probe"]
    if call.name == "MPI_Waitall" or (marked and kind != "wait_any"):
        return marked
    if kind == "send" or (kind == "sendrecv" and call.has_frame("mca_pml_ob1_send")):
        return _latest(found, "send")
    if kind == "recv" or call.name == "MPI_Sendrecv":
        return _latest(found, "recv")
    if found.other_requests or kind not in ("wait_all", "wait_any", "sendrecv"):
        return []
    # MPI_Comm_idup's request is not in any pool, but it waits for a collective that is.
    return [r for r in own if r.awaited or r in collectives] if kind == "wait_any" else own
