"""Turns the records of one rank's state into the model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ...errors import DamagedError
from ...model import (
    Arguments,
    Buffer,
    Call,
    CallCounter,
    Comm,
    Datatype,
    Operand,
    Peer,
    Rank,
    Request,
    Thread,
    Watching,
)
from ...model.calls import kind_of
from ...model.contract import CONSTANTS, details_of, layout
from ...model.observations import RawObservation
from ..races.log import log_counts
from ..state.file import State, signal_name
from ..state.raw import blocks_in_details
from ..symbols import SiteMaker
from .counters import CounterReader, RawCounts, read_counts
from .memory import read_memory
from .names import enum_name, op_name
from .numbers import number_details, read_trapping
from .objects import MOST_RANKS, read_comms, read_datatypes
from .sites import SiteReader

_LARGEST_BLOCK = 1 << 16
_PLAIN_MESSAGES = "send", "recv", "matched_recv"
_HAS_DATA, _HAS_PEER, _HAS_TAG = (CONSTANTS[f"HAS_{name}"] for name in ("DATA", "PEER", "TAG"))
_PERSISTENT, _CANCELLED, _NO_HANDLE = (
    CONSTANTS[f"REQUEST_{name}"] for name in ("PERSISTENT", "CANCELLED", "NO_HANDLE")
)


def _ending(code: int) -> str | None:
    words = {0: None, CONSTANTS["ENDED_ITSELF"]: "itself", CONSTANTS["ENDED_BY_MPI"]: "mpi"}
    return words.get(code, signal_name(code))


class _Moment(NamedTuple):
    """Raw records that were read close together."""

    histories: dict[int, list[Any]]  # by thread
    requests: list[Any]
    counts: RawCounts


class RankReader:
    """Reads each part when it is first asked for, so make a new one after the rank has run."""

    def __init__(self, state: State, make_site: SiteMaker, counters: bool = True) -> None:
        state.refresh()
        self.state, self._with_counters = state, counters
        self.site = SiteReader(state, make_site).site

    @cached_property
    def comms(self) -> dict[int, Comm]:
        return read_comms(self.state, self.site)

    @cached_property
    def datatypes(self) -> dict[int, Datatype]:
        return read_datatypes(self.state, self.site)

    @cached_property
    def _moment(self) -> _Moment:
        """In an order that lets some of it be proven even of a rank that runs on.

        A receive that the first reading of its channel has not counted is then found among the
        calls or the requests, or else has left its mark on the second.
        """
        state = self.state
        earlier = dict(state.records("channels", attempts=1)) if self._with_counters else {}
        state.refresh()
        histories = {index: state.history(index) for index in self.tids}
        state.refresh()
        requests = list(state.live_requests())
        state.refresh()
        counts = read_counts(state, earlier) if self._with_counters else RawCounts({}, {}, {})
        return _Moment(histories, requests, counts)

    @cached_property
    def _counts(self) -> CounterReader:
        return CounterReader(self.state, self._moment.counts, self.comms, self.site)

    def _collective_counter(self, raw: Any, comm: Comm | None) -> CallCounter | None:
        """Its place in the table may have gone to a later one."""
        counter = self._counts.live.get(raw.counter) if raw.counter and comm else None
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
            op_name(raw.op),
            self._collective_counter(raw, comm),
            raw.ordinal,
            bool(raw.unknown_requests),
        )

    def _call(self, raw: Any) -> Call:
        return Call(
            self.state.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            enum_name("call_state", raw.state),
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
            Thread(tid, [self._call(raw) for raw in self._moment.histories[index]])
            for index, tid in self.tids.items()
        ]

    def request(self, raw: Any) -> Request:
        return Request(
            raw.number,
            self.state.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            enum_name("request_state", raw.state),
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
        return sorted(self._moment.requests, key=lambda raw: raw.number)

    def buffers(self, raw_request: Any) -> Iterator[Buffer]:
        """Those whose bytes are known. For a rank that is stopped."""
        index = raw_request.buffers
        if not index and kind_of(self.state.call_name(raw_request.call)) in _PLAIN_MESSAGES:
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
                yield Buffer(enum_name("role", raw.role), raw.address, raw.count, datatype)
            index = raw.next
        raise DamagedError("a list of buffers goes round in a circle")

    def _operation(self, data: bytes) -> tuple[Request, Any]:
        raw = layout("operation").unpack(data)
        return Request(
            raw.request,
            self.state.call_name(raw.call),
            self.arguments(raw.arguments),
            self.site(raw.site),
            persistent=bool(raw.request_flags & _PERSISTENT),
            cancelled=bool(raw.request_flags & _CANCELLED),
            handle=None if raw.request_flags & _NO_HANDLE else 0,
        ), enum_name("role", raw.role)

    def _details(self, kind: str, data: bytes) -> dict[str, Any]:
        """With the bytes of each block of words that they name."""
        details: dict[str, Any] = details_of(kind, data)
        for name, count, item_bytes in blocks_in_details(kind):
            size = min(details[count] * item_bytes, _LARGEST_BLOCK)
            details[name] = self.state.words(details[name], size) if details[name] else b""
        return details

    def observation(self, raw: Any) -> RawObservation:
        posted, role = self._operation(raw.posted)
        current, current_role = self._operation(raw.current)
        kind = enum_name("observation_kind", raw.kind)
        details = self._details(kind, raw.details)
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
            details=number_details(self.state, details) if "oddity" in details else details,
        )

    def rank(self) -> Rank:
        header = self.state.header
        if not 0 <= header.size <= MOST_RANKS:
            raise DamagedError(f"it claims {header.size} ranks")
        if header.rank >= MOST_RANKS:
            raise DamagedError(f"it claims to be rank {header.rank}")
        # What changes fastest is read first, and close together.
        observed = list(self.state.records("observations"))
        requests = self.raw_requests
        return Rank(
            rank=max(header.rank, 0),
            pid=header.pid,
            host=self.state.text(header.host),
            phase=enum_name("phase", header.phase),
            exited=bool(header.exited),
            fifo_heads=list(
                memoryview(self.state.words(header.fifos, 8 * header.fifo_count)).cast("Q")
            ),
            ending=_ending(header.ending),
            failed_at=header.failed_at / 1e9,
            outlived=header.outlived,
            level=enum_name("level", header.level),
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
            counters=list(self._counts.live.values()),
            folded_lines=self._counts.folded_lines(),
            sketches=self.state.sketches(),
            freed_comms=[comm for comm in self.comms.values() if comm.freed],
            sync_sends=bool(header.sync_sends),
            sync_collectives=bool(header.steering & CONSTANTS["STEERING_SYNC_COLLECTIVES"]),
            is_held_to_trace=bool(header.forced_waits),
            memory=read_memory(self.state, self.site),
            trapping=read_trapping(self.state, self.site),
            log=log_counts(self.state),
            watching=Watching(
                self.state.watch.buffers,
                tuple(self.state.lapses().items()),
                bool(self.state.watch.means & CONSTANTS["MEANS_KEYS"]),
                bool(self.state.watch.held),
                self.state.fences.blocks,
                tuple(self.state.breaches().items()),
            ),
        )
