"""Turns the records of one rank's state into the model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ..errors import DamagedError
from ..model import (
    Arguments,
    Buffer,
    Call,
    CallCounter,
    ChannelEnd,
    Comm,
    Datatype,
    Operand,
    Peer,
    Rank,
    Request,
    Run,
    Site,
    Thread,
    Watching,
)
from ..model.calls import kind_of
from ..model.code import NOWHERE, Address, Module, PythonFrame
from ..model.contract import CONSTANTS, details_of, layout, names_of
from ..model.elements import parts_of
from ..model.mpi import USER_OP
from ..model.observations import RawObservation
from .state import State, c_string, signal_name
from .symbols import SiteMaker

MOST_RANKS = 1 << 24

_PLAIN_MESSAGES = "send", "recv", "matched_recv"
_OFFSET_MASK = (1 << CONSTANTS["OFFSET_BITS"]) - 1
_HAS_DATA, _HAS_PEER, _HAS_TAG = (CONSTANTS[f"HAS_{name}"] for name in ("DATA", "PEER", "TAG"))
_FOLDED = CONSTANTS["COUNTER_FOLDED"]
_PERSISTENT, _CANCELLED, _NO_HANDLE = (
    CONSTANTS[f"REQUEST_{name}"] for name in ("PERSISTENT", "CANCELLED", "NO_HANDLE")
)


def _name(enum: str, value: int) -> Any:
    if value not in names_of(enum):
        raise DamagedError(f"{value} is no {enum.replace('_', ' ')}")
    return names_of(enum)[value]


def _op(code: int) -> str | None:
    name = _name("op", code)
    return {"none": None, "user": USER_OP}.get(name, f"MPI_{name.upper()}")


def _ending(code: int) -> str | None:
    words = {0: None, CONSTANTS["ENDED_ITSELF"]: "itself", CONSTANTS["ENDED_BY_MPI"]: "mpi"}
    return words.get(code, signal_name(code))


def _channel_end(raw: Any, earlier: Any) -> ChannelEnd:
    is_same = earlier is not None and earlier.sequence == raw.sequence
    return ChannelEnd(
        raw.latest,
        raw.base,
        raw.folded,
        bool(raw.unordered),
        earlier.latest if is_same else 0,
        earlier.last_posted if is_same else 0,
        raw.previous_member,
        raw.next_member,
    )


class _Counts(NamedTuple):
    """Raw records, by index."""

    histories: dict[int, list[Any]]
    requests: list[Any]
    counters: dict[int, Any]
    channels: dict[int, Any]
    ends: dict[int, ChannelEnd]


class RankReader:
    """Reads each part when it is first asked for, so make a new one after the rank has run."""

    def __init__(self, state: State, make_site: SiteMaker) -> None:
        state.refresh()
        self.state = state
        self._make_site = make_site
        self._sites: dict[int, Site] = {0: NOWHERE}
        self._modules: dict[int, Module | None] = {0: None}
        self._signatures: dict[int, tuple[int, str]] = {}
        self._call_names = state.text(state.header.call_names).split()

    def call_name(self, number: int) -> str:
        if number >= len(self._call_names):
            raise DamagedError(f"{number} is no MPI call")
        return self._call_names[number]

    def _module(self, index: int) -> Module | None:
        if index not in self._modules:
            raw = self.state.record("modules", index)
            is_python = index == self.state.header.python_module
            build_id = raw.build_id[: raw.build_id_bytes].hex()
            self._modules[index] = Module(self.state.text(raw.path), build_id, is_python)
        return self._modules[index]

    def _addresses(self, raw: Any) -> tuple[Address, ...]:
        depth = min(raw.depth, CONSTANTS["STACK_DEPTH"])
        words = memoryview(self.state.words(raw.frames, 8 * depth)).cast("Q")
        return tuple(
            Address(
                self._module(word >> CONSTANTS["OFFSET_BITS"]),
                word & _OFFSET_MASK,
                exact=bool(raw.exact) and position == 0,
            )
            for position, word in enumerate(words)
        )

    def site(self, index: int) -> Site:
        if index not in self._sites:
            raw = self.state.record("sites", index)
            python: tuple[PythonFrame, ...] = ()
            if raw.is_python:
                depth = min(raw.depth, CONSTANTS["STACK_DEPTH"])
                python = tuple(
                    PythonFrame(
                        self.state.text(frame.file), self.state.text(frame.function), frame.line
                    )
                    for frame in self.state.array(raw.frames, "python_frame", depth)
                )
                raw = raw.native and self.state.record("sites", raw.native)
            self._sites[index] = self._make_site(self._addresses(raw) if raw else (), python)
        return self._sites[index]

    def _comm(self, raw: Any) -> Comm:
        groups: tuple[list[range], list[range]] = [], []
        for run in self.state.array(raw.members, "members", min(raw.member_runs, MOST_RANKS)):
            step = run.step or -1  # only processes of another world repeat, and they are negative
            groups[bool(run.remote)].append(range(run.first, run.first + step * run.count, step))
        sizes = [sum(map(len, group)) for group in groups]
        if sizes != [raw.size, raw.remote_size] or max(sizes) > MOST_RANKS:
            raise DamagedError("a communicator's members do not add up")
        return Comm(
            kind=_name("comm_kind", raw.kind),
            identity=raw.identity,
            members=tuple(groups[0]),
            remote_members=tuple(groups[1]),
            rank=raw.rank,
            given_name=c_string(raw.name),
            call=self.call_name(raw.call) if raw.call else "",
            site=self.site(raw.site),
            handle=raw.handle,
            fortran=raw.fortran,
            freed=bool(raw.freed),
            collectives=raw.collectives,
            open_access=raw.open_access,
            folded_tags=range(raw.first_folded_tag, raw.last_folded_tag + 1),
        )

    @cached_property
    def comms(self) -> dict[int, Comm]:
        comms = {}
        for index, raw in self.state.records("comms"):
            try:
                if raw.kind:
                    comms[raw.id] = self._comm(raw)
            except DamagedError:
                # A running rank may have freed it since, and reused the room of its members.
                if self.state.record("comms", index).sequence == raw.sequence:
                    raise
        return comms

    def _signature(self, block: int) -> tuple[int, str]:
        if block not in self._signatures:
            self._signatures[block] = self.state.signature(block)
        return self._signatures[block]

    def _datatype(self, index: int, raw: Any) -> Datatype:
        runs = tuple(Run(*run[:4]) for run in self.state.array(raw.runs, "run", raw.run_count))
        signature = self.state.signature(raw.signature)[1]
        # Only a derived one can have been freed since, and its blocks overwritten.
        latest = self.state.record("datatypes", index) if raw.constructor[0] else raw
        known = raw.runs and latest.sequence == raw.sequence
        signature = signature if latest.sequence == raw.sequence else ""
        parts = parts_of(signature)
        return Datatype(
            size=raw.size,
            extent=raw.extent,
            runs=runs if known else None,
            given_name=c_string(raw.name),
            constructor=c_string(raw.constructor),
            element=parts[0].name if len(parts) == 1 else None,
            signature=signature,
            site=self.site(raw.site),
            handle=raw.handle,
            fortran=raw.fortran,
            freed=bool(raw.freed),
            ascending=not raw.shuffled,
        )

    @cached_property
    def datatypes(self) -> dict[int, Datatype]:
        records = self.state.records("datatypes")
        return {raw.id: self._datatype(index, raw) for index, raw in records if raw.id}

    @cached_property
    def _counts(self) -> _Counts:
        """In an order that lets some of it be proven even of a rank that runs on.

        A receive that the first reading of its channel has not counted is then found among the
        calls or the requests, or else has left its mark on the second.
        """
        state = self.state
        earlier = dict(state.records("channels", attempts=1))
        state.refresh()
        histories = {index: state.history(index) for index in self.tids}
        state.refresh()
        requests = list(state.live_requests())
        state.refresh()
        counters = {i: raw for i, raw in state.records("counters", attempts=1) if raw.kind}
        state.refresh()
        channels = dict(state.records("channels", attempts=1))
        ends = {i: _channel_end(raw, earlier.get(i)) for i, raw in channels.items() if raw.kind}
        return _Counts(histories, requests, counters, channels, ends)

    def _end_of(self, raw: Any) -> ChannelEnd | None:
        channel = self._counts.channels.get(raw.channel)
        if not channel or (channel.kind, channel.identity) != (raw.kind, raw.identity):
            return None
        is_message = raw.kind != CONSTANTS["COUNTER_COLLECTIVE"]
        if is_message and (channel.peer, channel.tag) != (raw.peer, raw.tag):
            return None
        return self._counts.ends[raw.channel]

    def _counter(self, raw: Any) -> CallCounter:
        kind, comm = _name("counter_kind", raw.kind), self.comms.get(raw.comm)
        signature_hash, signature = self._signature(raw.signature)
        return CallCounter(
            kind=kind,
            identity=raw.identity,
            peer=raw.peer,
            tag=None if raw.flags & CONSTANTS["COUNTER_ANY_TAG"] else raw.tag,
            times=raw.count,
            site=self.site(raw.site),
            call=self.call_name(raw.call),
            signature=signature if signature_hash == raw.signature_hash else "",
            first=raw.first,
            last=raw.last,
            ordinal_sum=raw.ordinal_sum,
            least_bytes=raw.least_bytes,
            most_bytes=raw.most_bytes,
            first_bytes=raw.first_bytes,
            last_bytes=raw.last_bytes,
            op=_op(raw.tag) if kind == "collective" else None,
            balance=raw.balance,
            first_balance=raw.first_balance,
            surplus=(raw.surplus, raw.surplus_pair, raw.surplus_check),
            unsized=bool(raw.flags & CONSTANTS["COUNTER_UNSIZED"]),
            comm=comm if comm and comm.identity == raw.identity else None,
            comm_size=raw.comm_size,
            end=self._end_of(raw),
            tag_stride=raw.tag_stride,
            cause=_name("cause", raw.cause),
            signature_hash=raw.signature_hash,
            family=raw.family,
        )

    @cached_property
    def counters(self) -> dict[int, CallCounter]:
        """Without those that a running rank has folded while they were read."""
        return {
            index: self._counter(raw)
            for index, raw in self._counts.counters.items()
            if not raw.flags & _FOLDED and (not raw.channel or self._end_of(raw))
        }

    def _folded_lines(self) -> list[CallCounter]:
        lines = self._counts.counters.values()
        return [self._counter(raw) for raw in lines if raw.flags & _FOLDED and raw.count]

    def _collective_counter(self, raw: Any, comm: Comm | None) -> CallCounter | None:
        """Its place in the table may have gone to a later one."""
        counter = self.counters.get(raw.counter) if raw.counter and comm else None
        is_own = (
            counter and comm and counter.kind == "collective" and counter.identity == comm.identity
        )
        return (
            counter if counter and is_own and counter.first <= raw.ordinal <= counter.last else None
        )

    def _peer(self, comm: Comm | None, rank: int) -> Peer:
        constants = self.state.constants
        if rank >= 0:
            return comm.world_rank_of(rank) if comm else "unknown"
        special: dict[int, Peer] = {
            constants.any_source: "any",
            constants.proc_null: "null",
            constants.root: "root",
        }
        return special.get(rank, "unknown")

    def _operand(self, data: bytes, comm: Comm | None) -> Operand | None:
        address, count, size, datatype, peer, tag, has = layout("operand").unpack(data)
        if not has:
            return None
        has_peer, has_data = has & _HAS_PEER, has & _HAS_DATA
        known_tag: int | Literal["any"] = "any" if tag == self.state.constants.any_tag else tag
        return Operand(
            self._peer(comm, peer) if has_peer else None,
            peer if has_peer else None,
            known_tag if has & _HAS_TAG else None,
            address if has_data else None,
            count if has_data else None,
            self.datatypes.get(datatype) if has_data else None,
            size if has_data and size >= 0 else None,
        )

    def arguments(self, data: bytes) -> Arguments:
        raw = layout("arguments").unpack(data)
        comm = self.comms.get(raw.comm)
        return Arguments(
            comm,
            self._operand(raw.send, comm),
            self._operand(raw.recv, comm),
            self._peer(comm, raw.root) if raw.has_root else None,
            _op(raw.op),
            self._collective_counter(raw, comm),
            raw.ordinal,
            bool(raw.unknown_requests),
        )

    def _call(self, raw: Any) -> Call:
        return Call(
            self.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            _name("call_state", raw.state),
            raw.number,
            raw.repeats,
            raw.request,
            raw.request_count,
        )

    @cached_property
    def tids(self) -> dict[int, int]:
        """Of the threads that have called MPI and not ended, by index."""
        indices = range(1, self.state.used("threads"))
        return {i: tid for i in indices if (tid := self.state.record("threads", i).tid)}

    def threads(self) -> list[Thread]:
        return [
            Thread(tid, [self._call(raw) for raw in self._counts.histories[index]])
            for index, tid in self.tids.items()
        ]

    def request(self, raw: Any) -> Request:
        return Request(
            raw.number,
            self.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            _name("request_state", raw.state),
            bool(raw.flags & _PERSISTENT),
            bool(raw.flags & _CANCELLED),
            self.site(raw.start_site) if raw.start_site else None,
            self.tids.get(raw.awaited_by),
            None if raw.flags & _NO_HANDLE else raw.handle,
            raw.fortran if raw.has_fortran else None,
            raw.started,
            raw.starts,
        )

    @cached_property
    def raw_requests(self) -> list[Any]:
        """Oldest first."""
        return sorted(self._counts.requests, key=lambda raw: raw.number)

    def buffers(self, raw_request: Any) -> Iterator[Buffer]:
        """Those whose bytes are known. For a rank that is stopped."""
        index = raw_request.buffers
        if not index and kind_of(self.call_name(raw_request.call)) in _PLAIN_MESSAGES:
            arguments = self.arguments(raw_request.arguments)
            data = arguments.main
            if data.elements and data.datatype and data.datatype.runs and data.peer != "null":
                yield Buffer(
                    "send" if arguments.send else "recv",
                    data.address or 0,
                    data.elements,
                    data.datatype,
                )
        for _ in range(self.state.used("buffers")):
            if not index:
                return
            raw = self.state.record("buffers", index)
            datatype = self.datatypes.get(raw.datatype)
            if datatype and datatype.runs:
                yield Buffer(_name("role", raw.role), raw.address, raw.count, datatype)
            index = raw.next
        raise DamagedError("a list of buffers goes round in a circle")

    def _operation(self, data: bytes) -> tuple[Request, Any]:
        raw = layout("operation").unpack(data)
        return Request(
            raw.request,
            self.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            persistent=bool(raw.request_flags & _PERSISTENT),
            cancelled=bool(raw.request_flags & _CANCELLED),
            handle=None if raw.request_flags & _NO_HANDLE else 0,
        ), _name("role", raw.role)

    def observation(self, raw: Any) -> RawObservation:
        posted, role = self._operation(raw.posted)
        current, current_role = self._operation(raw.current)
        kind = _name("observation_kind", raw.kind)
        return RawObservation(
            site=self.site(raw.site),
            posted=posted,
            role=role,
            times=raw.count,
            symbol=self.state.text(raw.symbol),
            message=self.state.text(raw.message),
            current=current,
            current_role=current_role,
            kind=kind,
            details=details_of(kind, raw.details),
        )

    def rank(self) -> Rank:
        header = self.state.header
        if not 0 <= header.size <= MOST_RANKS:
            raise DamagedError(f"it claims {header.size} ranks")
        # What changes fastest is read first, and close together.
        observed = list(self.state.records("observations"))
        requests = self.raw_requests
        return Rank(
            rank=max(header.rank, 0),
            pid=header.pid,
            host=self.state.text(header.host),
            phase=_name("phase", header.phase),
            exited=bool(header.exited),
            fifo_heads=list(
                memoryview(self.state.words(header.fifos, 8 * header.fifo_count)).cast("Q")
            ),
            ending=_ending(header.ending),
            failed_at=header.failed_at / 1e9,
            outlived=header.outlived,
            level=_name("level", header.level),
            library=" ".join(re.split("[,\n]", self.state.text(header.library))[0].split()),
            world_size=header.size,
            thread_multiple=bool(header.thread_multiple),
            threads=self.threads(),
            requests=[self.request(raw) for raw in requests],
            comms=[comm for comm in self.comms.values() if not comm.freed],
            datatypes=[datatype for datatype in self.datatypes.values() if not datatype.freed],
            observations=[self.observation(raw) for _, raw in observed if raw.kind and raw.count],
            gaps=self.state.gaps(),
            bypasser=self.state.text(header.bypasser),
            counters=list(self.counters.values()),
            folded_lines=self._folded_lines(),
            sketches=self.state.sketches(),
            freed_comms=[comm for comm in self.comms.values() if comm.freed],
            sync_sends=bool(header.sync_sends),
            watching=Watching(
                self.state.watch.buffers,
                tuple(self.state.lapses().items()),
                bool(self.state.watch.means & CONSTANTS["MEANS_KEYS"]),
                bool(self.state.watch.held),
            ),
        )
