"""Gives the ranks of a job without the shim the records that the shim would have kept.

Only the present is known. So the counters count just the messages that are still undelivered, and
each waiting collective is the first on a communicator of its own, of the rank and whom it needs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, groupby

from ...model import Arguments, Call, CallCounter, Comm, Datatype, Job, Operand, Peer, Rank, Request
from ...model.calls import kind_of
from ...model.internals import Communicator, Internals, PendingRequest, Stillness
from .blocking import Inside, age, candidates, inside, is_mpis_own, is_waiting, wait_loops
from .transit import Transit

_SENDS = {"synchronous": "Ssend", "buffered": "Bsend", "ready": "Rsend", "standard": "Send"}
_FIRST_PRIVATE_IDENTITY = 1 << 48  # above those of real communicators


def _runs(ranks: Iterable[int]) -> tuple[range, ...]:
    groups = groupby(enumerate(ranks), lambda pair: (pair[1] - pair[0], pair[1] < 0))
    runs = ([rank for _, rank in group] for _, group in groups)
    return tuple(range(run[0], run[-1] + 1) for run in runs)


def _comm(comm: Communicator) -> Comm:
    return Comm(
        kind="inter" if comm.remote_members else "intra",
        identity=comm.identity,
        members=_runs(comm.members),
        remote_members=_runs(comm.remote_members),
        rank=comm.rank,
        given_name=comm.name,
        call="a call" if comm.id > 1 else "",
        handle=comm.address,
    )


def _call_name(request: PendingRequest) -> str:
    """Open MPI does not keep it, so a blocking call's request is named like the others."""
    if request.kind == "collective":
        return "a nonblocking collective"
    if request.kind == "probe":
        return "MPI_Probe" if request.state == "active" else "MPI_Mprobe"
    verb = _SENDS.get(request.mode, "Recv")
    return f"MPI_{verb}_init" if request.persistent else f"MPI_I{verb.lower()}"


def _operand(request: PendingRequest) -> Operand:
    peer: Peer = "any" if request.peer is None else request.peer if request.peer >= 0 else "unknown"
    envelope = Operand(peer, request.local_peer, "any" if request.tag is None else request.tag)
    if request.kind == "probe":
        return envelope
    size = (request.bytes or 0) // (request.elements or 1)
    return envelope._replace(
        address=request.buffer,
        elements=request.elements,
        datatype=Datatype(size, size, None, request.datatype) if size else None,
        bytes=request.bytes,
    )


class _Records:
    def __init__(
        self, ranks: Sequence[Rank], internals: Mapping[int, Internals], transit: Transit
    ) -> None:
        self._internals, self._transit = internals, transit
        self._identities = count(_FIRST_PRIVATE_IDENTITY)
        self._comms = {key: _comm(comm) for key, comm in transit.comms.items()}
        self._ordinals: dict[tuple[object, ...], int] = {}
        self._counters: dict[int, list[CallCounter]] = {rank.rank: [] for rank in ranks}
        for target, found in internals.items():
            self._count_messages(target, found)

    def _count_messages(self, target: int, found: Internals) -> None:
        counts: Counter[tuple[int, int, int]] = Counter()
        for m in found.messages:
            if (
                m.source is not None
                and m.source in self._counters
                and m.identity
                and not m.internal
            ):
                route = m.source, m.identity, m.tag
                counts[route] += 1
                self._ordinals[m.source, target, m.identity, m.sequence] = counts[route]
        for (source, identity, tag), times in counts.items():
            comm = self._comms.get((source, identity)) or self._comms.get((target, identity))
            counter = CallCounter("send", identity, target, tag, times, last=times, comm=comm)
            self._counters[source].append(counter)

    def _collective(self, rank: int, comm: Comm, parts: Iterable[PendingRequest]) -> Arguments:
        late = self._transit.latecomers(rank, parts)
        if not late:
            return Arguments(comm)
        members = _runs(sorted({rank, *late}))
        private = Comm("intra", next(self._identities), members, given_name=comm.name)
        counter = CallCounter("collective", private.identity, -1, None, comm=private)
        self._counters[rank].append(counter)
        return Arguments(private, counter=counter, ordinal=1)

    def _arguments(self, rank: int, request: PendingRequest) -> Arguments:
        comm = self._comms[rank, request.identity]
        if request.kind == "collective":
            parts = self._transit.background(rank) if request.state == "active" else ()
            return self._collective(rank, comm, parts)
        if request.kind != "send":
            return Arguments(comm, recv=_operand(request))
        # A send whose message is nowhere to be seen has no ordinal, and so may complete.
        key = rank, request.peer, request.identity, request.sequence
        is_numbered = self._transit.comms[rank, request.identity].ordered
        ordinal = self._ordinals.get(key, 0) if is_numbered else 0
        return Arguments(comm, _operand(request), ordinal=ordinal)

    def _request(self, rank: int, number: int, request: PendingRequest) -> Request:
        is_taken = request.kind == "probe" and request.state == "done"
        return Request(
            number,
            _call_name(request),
            self._arguments(rank, request),
            state="matched" if is_taken else request.state,
            persistent=request.persistent,
            handle=None if request.freed else request.address,
        )

    def fill(self, rank: Rank, tid: int, call: Inside | None) -> None:
        """`call` is that of the one thread that is known to wait."""
        found = self._internals[rank.rank]
        rank.comms = [self._comms[rank.rank, comm.identity] for comm in found.comms]
        rank.counters = self._counters[rank.rank]
        awaited = candidates(call, found) if call else []
        kind = kind_of(call.name) if call else ""
        own = [request for request in found.requests if not request.internal]
        arguments = Arguments()
        if awaited and kind == "collective":
            parts = awaited if awaited[0].internal else self._transit.background(rank.rank)
            comm = self._comms[rank.rank, awaited[0].identity]
            arguments, awaited = self._collective(rank.rank, comm, parts), []
        elif len(awaited) == 1 and not kind.startswith("wait") and awaited[0].state == "active":
            own.remove(awaited[0])
            arguments, awaited = self._arguments(rank.rank, awaited[0]), []
        own.sort(key=lambda request: (request.kind, request.comm, -age(request, found)))
        addresses = {request.address for request in awaited}
        rank.requests = [
            self._request(rank.rank, number, request)._replace(
                awaited_by=tid if request.address in addresses else None
            )
            for number, request in enumerate(own, 1)
        ]
        for thread in rank.threads:
            if call and thread.tid == tid:
                numbers = [request.number for request in rank.requests if request.awaited_by]
                thread.history = [_given(thread.history[-1], arguments, numbers)]


def _given(call: Call, arguments: Arguments, requests: Sequence[int]) -> Call:
    is_wait = kind_of(call.name).startswith("wait")
    if requests and is_wait and (call.name != "MPI_Wait" or len(requests) == 1):
        return call._replace(request=requests[0], request_count=len(requests))
    # With requests but no count, it waits for one of them, and nobody knows which.
    return call._replace(arguments=arguments._replace(unknown_requests=bool(requests)))


def _name_calls(rank: Rank, found: Internals) -> dict[int, Inside]:
    """Gives each thread the call that its stack shows, which works with any MPI."""
    calls = {}
    for thread in rank.threads:
        call = inside(thread)
        # Early in MPI_Finalize, a callback of the program's may yet communicate.
        if call and not (call.name == "MPI_Finalize" and found.phase == "running"):
            calls[thread.tid] = call
            thread.history = [Call(call.name, Arguments(), call.site, "running")]
    return calls


def _quiet(found: Internals, before: Stillness | None) -> float:
    was = before.internals if before else Internals()
    is_same = (was.comms, was.requests) == (found.comms, found.requests)
    return before.seconds if before and is_same else 0


def fill_unrecorded(
    job: Job, internals: Mapping[int, Internals], stillness: Mapping[int, Stillness] | None = None
) -> bool:
    """Whether any rank could be filled in. Call it once the stacks are there, before `analyse`.

    Both mappings are by rank, and `internals` are joined. Where a proof would be unsafe,
    the job is marked as not consistent, which leaves the `stall` note.
    """
    if any(rank.phase != "unrecorded" for rank in job.ranks):
        return False  # the shim's counters and ours cannot be held against each other
    calls = {r.rank: _name_calls(r, internals.get(r.rank, Internals())) for r in job.ranks}
    read = {r.rank: found for r in job.ranks if (found := internals.get(r.rank)) and found.comms}
    loops = wait_loops(call for some in calls.values() for call in some.values())
    blocked = {n for n in read if any(call.blocks for call in calls[n].values())}
    transit = Transit(read, blocked)
    records = _Records(job.ranks, read, transit)
    for rank in (rank for rank in job.ranks if rank.rank in read):
        found, own = read[rank.rank], calls[rank.rank]
        rank.phase, rank.level, rank.world_size = "running", "record", found.size
        rank.library, rank.thread_multiple = f"Open MPI v{found.version}", found.thread_multiple
        rank.free_threads = any(t.tid not in own and not is_mpis_own(t) for t in rank.threads)
        rank.quiet = _quiet(found, (stillness or {}).get(rank.rank))
        tid, call = next(iter(own.items()), (0, None))
        is_known = len(own) == 1 and call and call.blocks and is_waiting(call, loops)
        records.fill(rank, tid, call if is_known else None)
        is_settled = rank.rank not in blocked or (rank.quiet and transit.is_at_rest(rank.rank))
        job.consistent &= bool(found.stopped and not found.problem and is_settled)
    return bool(read)
