"""Communicators, and the queues that ob1 keeps for each."""

from __future__ import annotations

import hashlib
from array import array
from collections.abc import Iterator

from ...errors import DamagedError
from ...model.internals import FOREIGN, SEQUENCES, Communicator, Message
from . import layouts
from .envelopes import LONGEST_HEADER, context_name, decode, unnamed
from .layouts import Layout
from .library import Library
from .memory import MOST_ITEMS, Kind, Record

_INTER, _NAMED, _HAS_QUEUES = 0x1, 0x2, 0x1000
_MAY_OVERTAKE = 0x8
_RESERVED = 1  # in the slot of a communicator that is being agreed on
_JOB_BITS = 0xFFFF7FFF  # those that fit into a stand-in for a process


def kind(library: Library, noun: str, name: str, size: int) -> Kind:
    return Kind(noun, name, (library.class_at(name),), size)


def own_name(library: Library, layout: Layout) -> tuple[int, int]:
    """The rank's job and its world rank."""
    address = library.memory.word(library.address("ompi_proc_local_proc"))
    process = library.memory.record(address, layout.process_rank + 4)
    if process.word(0) != library.class_at("ompi_proc_t"):
        raise DamagedError("Open MPI's record of the process itself makes no sense")
    return process.integer(layout.process_job) & _JOB_BITS, process.integer(layout.process_rank)


def world_size(library: Library, layout: Layout) -> int:
    memory = library.memory
    world = library.address("ompi_mpi_comm_world")
    group = memory.record(memory.word(world + layout.comm_group), layout.group_count + 4)
    size = group.integer(layout.group_count)
    if group.word(0) != library.class_at("ompi_group_t") or not 0 < size <= MOST_ITEMS:
        raise DamagedError("the group of MPI_COMM_WORLD makes no sense")
    return size


def _identity(key: object, *groups: tuple[int, ...]) -> int:
    """The parts of one split share an id, and a freed id is used again."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=6)
    for group in sorted(groups):
        digest.update(array("i", (len(group), *group)))
    return int.from_bytes(digest.digest(), "little") or 1


class Comms:
    def __init__(self, library: Library, layout: Layout, job: int) -> None:
        self._library, self._memory, self._layout, self._job = library, library.memory, layout, job
        self._groups: dict[int, tuple[int, ...]] = {}
        self._processes: dict[int, int] = {}
        self._comm = kind(library, "a communicator", "ompi_communicator_t", layout.comm_size)
        self._group = kind(library, "a group", "ompi_group_t", layout.group_processes + 8)
        self._process = kind(library, "a peer process", "ompi_proc_t", layout.process_rank + 4)
        self._matching = kind(
            library, "a communicator's queues", "mca_pml_ob1_comm_t", layout.matching_size
        )
        self._peer = kind(library, "a peer's queues", "mca_pml_ob1_comm_proc_t", layout.peer_size)
        self._receive = kind(
            library, "a receive request", "mca_pml_ob1_recv_request_t", layout.request_size
        )
        self._fragment = kind(
            library, "an unexpected message", "mca_pml_ob1_recv_frag_t", layout.fragment_length + 8
        )
        self.by_address: dict[int, Communicator] = {}
        self.posted: dict[int, Record] = {}  # receives and probes, by address
        self.unexpected: list[Message] = []

    def read(self) -> None:
        with self._memory.part():
            for slot, record in self._table():
                with self._memory.part():
                    self._read_comm(slot, record)
        with self._memory.part():
            address = self._library.address("mca_pml_ob1") + self._layout.pml_homeless
            homeless = self._memory.record(address, layouts.LIST_SIZE)
            for fragment in self._memory.items(self._fragment, homeless, 0):
                self.unexpected += (
                    message._replace(held="no such communicator")
                    for message in self._message(fragment)
                )

    def _table(self) -> Iterator[tuple[int, Record]]:
        memory, library = self._memory, self._library
        count, address = memory.unpack(layouts.TABLE, library.address("ompi_mpi_communicators"))
        slots = memory.words(address, count)
        # While it grows it points at freed memory, and malloc's links replace the first slot.
        if slots[:1] != [library.address("ompi_mpi_comm_world")]:
            raise DamagedError("its table of communicators does not start with MPI_COMM_WORLD")
        for slot, pointer in enumerate(slots):
            if pointer > _RESERVED:
                entry = Record(address + 8 * slot, pointer.to_bytes(8, "little"))
                noun = ("MPI_COMM_WORLD", "MPI_COMM_SELF")[slot] if slot < 2 else self._comm.noun
                if record := memory.follow(self._comm._replace(noun=noun), entry, 0):
                    yield slot, record

    def _world_rank(self, holder: Record, offset: int) -> int:
        pointer = holder.word(offset)
        if pointer & 1:  # stands in for a process that the rank has not needed yet
            job = pointer & 0xFFFF0000 | pointer >> 1 & 0x7FFF
            return pointer >> 32 & 0x7FFFFFFF if job == self._job else FOREIGN
        if pointer not in self._processes:
            process = self._memory.follow(self._process, holder, offset)
            if not process:
                raise DamagedError("a communicator's members cannot be read")
            is_ours = process.integer(self._layout.process_job) & _JOB_BITS == self._job
            rank = process.integer(self._layout.process_rank)
            self._processes[pointer] = rank if is_ours and rank >= 0 else FOREIGN
        return self._processes[pointer]

    def _members(self, comm: Record, offset: int) -> tuple[int, ...]:
        address, layout = comm.word(offset), self._layout
        if address not in self._groups:
            group = self._memory.follow(self._group, comm, offset)
            count = group.integer(layout.group_count) if group else 0
            if not group or not 0 < count <= MOST_ITEMS or not group.word(layout.group_processes):
                raise DamagedError("a communicator's members cannot be read")
            pointers = self._memory.record(group.word(layout.group_processes), 8 * count)
            self._groups[address] = tuple(self._world_rank(pointers, 8 * i) for i in range(count))
        return self._groups[address]

    def _name(self, comm: Record) -> str:
        layout = self._layout
        if not comm.integer(layout.comm_flags) & _NAMED:
            return ""
        if layout.comm_name_is_inline:
            return comm.text(layout.comm_name)
        return self._memory.text(comm.word(layout.comm_name))

    def _read_comm(self, slot: int, comm: Record) -> None:
        layout = self._layout
        flags, references = (
            comm.integer(layout.comm_flags),
            layouts.OBJECT.unpack_from(comm.data)[1],
        )
        # A parent holds its child's slot for a while, and one is listed until it is taken apart.
        if comm.integer(layout.comm_id) != slot or references <= 0 or not flags & _HAS_QUEUES:
            return
        members = self._members(comm, layout.comm_group)
        remote = self._members(comm, layout.comm_remote_group) if flags & _INTER else ()
        matching = self._memory.follow(self._matching, comm, layout.comm_matching)
        if not matching:
            return
        rank, peers = comm.integer(layout.comm_rank), len(remote or members)
        if matching.word(layout.matching_peer_count) != peers or not 0 <= rank < len(members):
            raise DamagedError("a communicator's members do not add up")
        at = layout.comm_context
        context = context_name(comm.data[at : at + 16]) if at else ""
        name = self._name(comm) or unnamed(slot, context)
        sent, accepted = self._read_queues(matching, peers)
        self.by_address[comm.address] = Communicator(
            address=comm.address,
            id=slot,
            context=context,
            identity=_identity(context or slot, members, remote),
            name=name,
            rank=rank,
            members=members,
            remote_members=remote,
            ordered=not comm.integer(layout.comm_assertions) & _MAY_OVERTAKE,
            receives=matching.integer(layout.matching_receives) % 2**32,
            sent=tuple(sent),
            accepted=tuple(accepted),
        )

    def _read_queues(self, matching: Record, peers: int) -> tuple[list[int], list[int]]:
        memory, layout = self._memory, self._layout
        sent, accepted = [0] * peers, [0] * peers
        self._read_posted(matching, layout.matching_wildcards)
        pointers = memory.record(matching.word(layout.matching_peers), 8 * peers)
        for i in range(peers):
            peer = memory.follow(self._peer, pointers, 8 * i) if pointers.word(8 * i) else None
            if not peer:
                continue
            sent[i] = peer.integer(layout.peer_sent) % 2**32
            accepted[i] = (peer.short(layout.peer_expected) - 1) % SEQUENCES
            self._read_posted(peer, layout.peer_posted)
            with memory.part():
                for fragment in memory.items(self._fragment, peer, layout.peer_unexpected):
                    self.unexpected += self._message(fragment)
                for fragment in self._out_of_order(peer.word(layout.peer_out_of_order)):
                    early = self._message(fragment)
                    self.unexpected += (message._replace(held="out of order") for message in early)
        return sent, accepted

    def _read_posted(self, holder: Record, offset: int) -> None:
        with self._memory.part():
            for request in self._memory.items(self._receive, holder, offset):
                self.posted[request.address] = request

    def _out_of_order(self, first: int) -> Iterator[Record]:
        """A ring of runs, each with a ring of its own. They are relinked in many steps."""
        waiting, seen = [first], {0}
        while waiting:
            if (address := waiting.pop()) not in seen:
                seen.add(address)
                fragment = self._memory.record(address, self._fragment.size)
                if fragment.word(0) not in self._fragment.classes:
                    raise DamagedError("its messages that came out of order cannot be followed")
                yield fragment
                waiting += map(fragment.word, (layouts.ITEM_NEXT, self._layout.fragment_range))

    def _message(self, fragment: Record) -> Iterator[Message]:
        header = fragment.data[self._layout.fragment_header :][:LONGEST_HEADER]
        length = fragment.word(self._layout.fragment_length)
        return filter(None, [decode(header, length, "unexpected", None)])
