"""The requests that ob1 and the nonblocking collectives have handed out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from ...errors import DamagedError
from ...model.internals import SEQUENCES, Communicator, Message, PendingRequest
from . import layouts
from .comms import Comms, kind
from .envelopes import ANY
from .layouts import Layout
from .library import Library
from .memory import Kind, Record

_FREE, _INACTIVE = 0, 1
_COMPLETE = 1  # anything above that is the address of a waiter
_KINDS: dict[int, Literal["send", "recv", "probe"]] = {1: "send", 2: "recv", 4: "probe", 6: "probe"}
_MODES = {0: "synchronous", 2: "buffered", 3: "ready"}
_NOT_STARTED = 2
_COLLECTIVES = "mca_coll_libnbc_component"


class Requests:
    def __init__(self, library: Library, layout: Layout, comms: Comms) -> None:
        self._library, self._memory, self._layout = library, library.memory, layout
        self._comms = comms
        self._datatypes: dict[int, tuple[str, int] | None] = {}
        classes = tuple(map(library.class_at, ("ompi_datatype_t", "opal_datatype_t")))
        self._datatype = Kind("a datatype", "ompi_datatype_t", classes, layout.datatype_size)
        self._chunk = kind(
            library, "a chunk of requests", "opal_free_list_item_t", layouts.POOL_ITEM_SIZE
        )
        self._send = kind(
            library, "a send request", "mca_pml_ob1_send_request_t", layout.send_deferred + 4
        )

    def pending(self) -> list[PendingRequest]:
        library, layout, memory = self._library, self._layout, self._memory
        receive = kind(
            library, "a receive request", "mca_pml_ob1_recv_request_t", layout.request_size
        )
        records = dict(self._comms.posted)  # a probe's request lies on the stack
        for item, name in (receive, "recv"), (self._send, "send"):
            with memory.part():
                # The size of a pool's first chunk is ob1's second field after the PML's module.
                at = library.address("mca_pml_ob1") + library.exports.find("mca_pml")[1] + 4
                pool = library.address(f"mca_pml_base_{name}_requests")
                for record in memory.pool(item, self._chunk, pool, memory.record(at, 4).integer(0)):
                    if record.integer(layout.request_state) != _FREE:
                        records.setdefault(record.address, record)
        found: list[PendingRequest] = []
        for record in records.values():
            with memory.part():
                found += filter(None, [self._transfer(record)])
        with memory.part():
            found += self._collectives()
        return found

    def _state(self, record: Record) -> Literal["inactive", "active", "done"] | None:
        """None for one that is free, or is still being filled in."""
        layout = self._layout
        state = record.integer(layout.request_state)
        if state in (_FREE, _INACTIVE):
            return "inactive" if state and record.data[layout.request_persistent] else None
        return "done" if record.word(layout.request_completion) == _COMPLETE else "active"

    def _common(self, record: Record, comm_field: int) -> PendingRequest | None:
        layout, state = self._layout, self._state(record)
        comm = self._comms.by_address.get(record.word(comm_field))
        if state == "active" and not comm:
            raise DamagedError("a request's communicator cannot be read")
        if not state or not comm:
            return None
        return PendingRequest(
            record.address,
            "collective",
            state,
            comm.name,
            comm.identity,
            persistent=bool(record.data[layout.request_persistent]),
            awaited=record.word(layout.request_completion) > _COMPLETE,
        )

    def _datatype_of(self, record: Record, is_held: bool) -> tuple[str, int] | None:
        """Unless the request holds it, the pointer may be left from its last use."""
        layout, memory = self._layout, self._memory
        address = record.word(layout.request_datatype)
        if not self._datatypes.get(address):
            found = None
            if is_held:
                found = memory.follow(self._datatype, record, layout.request_datatype)
            elif memory.space.region_at(address) and memory.word(address) in self._datatype.classes:
                found = memory.record(address, self._datatype.size)
            self._datatypes[address] = (
                (found.text(layout.datatype_name), found.word(layout.datatype_bytes))
                if found
                else None
            )
        return self._datatypes[address]

    def _transfer(self, record: Record) -> PendingRequest | None:
        layout = self._layout
        request = self._common(record, layout.request_comm)
        role = _KINDS.get(record.integer(layout.request_kind))
        freed = bool(record.integer(layout.request_freed))
        if not request or not role or (freed and request.state != "active"):
            return None
        comm = self._comms.by_address[record.word(layout.request_comm)]
        peer, tag = record.integer(layout.request_peer), record.integer(layout.request_tag)
        is_send = role == "send"
        if not (0 if is_send else ANY) <= peer < len(comm.peers) or (
            is_send != (record.word(0) in self._send.classes)
        ):
            raise DamagedError("a request's envelope makes no sense")
        elements = record.word(layout.request_count)
        datatype = self._datatype_of(record, request.state != "inactive") if elements else ("", 0)
        is_posted = is_send or record.address in self._comms.posted
        return request._replace(
            kind=role,
            state="matched" if request.state == "active" and not is_posted else request.state,
            peer=None if peer == ANY else comm.peers[peer],
            local_peer=None if peer == ANY else peer,
            tag=None if tag == ANY else tag,
            internal=tag < ANY,
            buffer=record.word(layout.request_buffer),
            elements=elements,
            datatype=datatype[0] if datatype else "",
            bytes=elements * datatype[1] if datatype else None,
            mode=_MODES.get(record.integer(layout.send_mode), "standard") if is_send else "",
            freed=freed,
            sequence=record.word(layout.request_sequence) % (SEQUENCES if is_send else 2**32),
        )

    def _collectives(self) -> Iterator[PendingRequest]:
        library, layout = self._library, self._layout
        if library.has(_COLLECTIVES):
            noun, name = "a collective's request", "ompi_coll_libnbc_request_t"
            item = kind(library, noun, name, layout.request_owner + 8)
            pool = library.address(_COLLECTIVES) + layout.collective_pool
            for record in self._memory.pool(item, self._chunk, pool, 0):
                yield from filter(None, [self._common(record, layout.request_owner)])

    def deferred(self) -> Iterator[Message]:
        """The sends that ob1 could not even begin, for lack of fragments."""
        layout = self._layout
        address = self._library.address("mca_pml_ob1") + layout.pml_deferred_sends
        holder = self._memory.record(address, layouts.LIST_SIZE)
        for record in self._memory.items(self._send, holder, 0):
            comm = self._comms.by_address.get(record.word(layout.request_comm))
            if comm and record.integer(layout.send_deferred) == _NOT_STARTED:
                yield from self._as_message(record, comm)

    def _as_message(self, record: Record, comm: Communicator) -> Iterator[Message]:
        """From the record itself, since a buffered send may be complete and freed by now."""
        layout = self._layout
        peer, tag = record.integer(layout.request_peer), record.integer(layout.request_tag)
        if 0 <= peer < len(comm.peers):
            yield Message(
                source=comm.members[comm.rank],
                target=comm.peers[peer],
                tag=tag,
                comm=comm.name,
                bytes=record.word(layout.send_bytes),
                place="backlog",
                internal=tag < ANY,
                identity=comm.identity,
                comm_id=comm.id,
                context=comm.context,
                sender=comm.rank,
                sequence=record.word(layout.request_sequence) % SEQUENCES,
            )
