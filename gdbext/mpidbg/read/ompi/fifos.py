"""Shared memory: a rank's FIFO, the fast boxes that its peers write to it, and its own backlog."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...errors import DamagedError, UnreadableError
from ...model.internals import NO_LINK, SEQUENCES, Damage, Fifo, Message, Place
from . import layouts
from .comms import kind
from .envelopes import LONGEST_HEADER, MESSAGE_TYPES, decode
from .layouts import BOX_ALIGNMENT, BOX_RECORD, FRAGMENT, Layout
from .library import Library
from .memory import MOST_ITEMS, Record

_KEPT_ELSEWHERE, _RETURNING, _ANNOUNCES_BOX = 1, 2, 4
_BOX_LINK = 254
_BOX_OFFSET = 0x7FFFFFFF
_BOX_BATCH = 32  # records that a reader takes before it moves its start
_LARGEST_BOX = 1 << 24
_LAST_ENDPOINT = 0xFFFF
_NOT_DUMPED = (
    "its shared memory is not in the core, so messages on their way are missing;"
    " before mpirun, run `echo 0x3b > /proc/self/coredump_filter`"
)


class SharedMemory:
    def __init__(self, library: Library, layout: Layout) -> None:
        self._library, self._memory, self._layout = library, library.memory, layout
        self._prefix = f"mca_btl_{layout.transport}"
        self._endpoints: dict[int, Record] = {}  # by local rank
        self._segments: dict[int, int] = {}  # where each starts
        self._announced: dict[int, int] = {}  # fast boxes that the rank has yet to hear of
        self._segment_size = self._box_size = 0
        self.node = ""
        self.local_rank: int | None = None
        self.fifo: Fifo | None = None
        self.incoming: list[Message] = []
        self.backlog: list[Message] = []

    def read(self) -> None:
        with self._memory.part():
            self._read_endpoints()
        if self.local_rank is None:
            return
        with self._shared_part():
            self._read_fifo(self._segments[self.local_rank])
        for neighbour in self._segments:
            with self._shared_part():
                self._read_box(neighbour)
            with self._shared_part():
                self._read_backlog(neighbour)

    @contextlib.contextmanager
    def _shared_part(self) -> Iterator[None]:
        with self._memory.part():
            try:
                yield
            except UnreadableError as error:
                if self.fifo:
                    raise
                raise UnreadableError(_NOT_DUMPED) from error

    def _read_endpoints(self) -> None:
        library, layout, memory = self._library, self._layout, self._memory
        if not library.has(f"{self._prefix}_component"):
            return
        name = f"{self._prefix}_endpoint_t"
        component = library.address(f"{self._prefix}_component")
        own, array, fifo = (
            memory.word(component + field)
            for field in (
                layout.transport_segment,
                layout.transport_endpoints,
                layout.transport_fifo,
            )
        )
        if not library.is_used(name):
            return
        size = library.class_size(name)
        if size != layout.endpoint_size or not own or own != fifo:
            raise DamagedError(f"this build's {layout.transport} transport has an unknown layout")
        self._segment_size = memory.word(component + layout.transport_segment_size)
        self._box_size = memory.record(component + layout.transport_box_size, 4).integer(0)
        expected = kind(library, "a shared-memory endpoint", name, size)
        for neighbour in range(_LAST_ENDPOINT):
            endpoint = memory.record(array + neighbour * size, size)
            number = endpoint.short(layout.endpoint_local_rank)
            if number == _LAST_ENDPOINT:
                break
            if number not in (0, neighbour):
                raise DamagedError("its shared-memory endpoints make no sense")
            if endpoint.word(layout.endpoint_segment) and memory.is_of(expected, endpoint):
                self._add_endpoint(neighbour, endpoint)
        self.local_rank = next((n for n, start in self._segments.items() if start == own), None)
        first = memory.space.region_at(self._segments.get(0, 0))
        self.node = first.file or "" if first else ""

    def _add_endpoint(self, neighbour: int, endpoint: Record) -> None:
        layout = self._layout
        start, fifo = endpoint.word(layout.endpoint_segment), endpoint.word(layout.endpoint_fifo)
        self._endpoints[neighbour], self._segments[neighbour] = endpoint, start
        if fifo not in (0, start):  # it is set second
            what = f"the pointer to the FIFO of local rank {neighbour}"
            self._memory.note(
                Damage("segment", what, endpoint.address + layout.endpoint_fifo, fifo)
            )

    def _resolve(self, link: int, size: int, where: int, what: str) -> int | None:
        """The address that a link stands for. It lies at `where`."""
        start, offset = self._segments.get(link >> 32), link & 0xFFFFFFFF
        if start and layouts.FIFO_SIZE <= offset <= self._segment_size - size and offset % 8 == 0:
            return start + offset
        self._memory.note(Damage("segment", what, where, link % 2**64, is_shared=True))
        return None

    def _fragment(self, address: int, place: Place, neighbour: int) -> tuple[int, Message | None]:
        """Its link, and its message if it is one."""
        link, tag, flags, length, elsewhere, box = self._memory.unpack(FRAGMENT, address)
        if flags & _RETURNING:
            return link, None
        if flags & _ANNOUNCES_BOX and place == "fifo":
            where, what = address + FRAGMENT.size - 8, "a fragment's link to a new fast box"
            if start := self._resolve(box, self._box_size, where, what):
                self._announced[neighbour] = start
        if tag not in MESSAGE_TYPES:
            return link, None
        with self._memory.part():
            header = self._memory.read(address + FRAGMENT.size, max(0, min(length, LONGEST_HEADER)))
            length += elsewhere if flags & _KEPT_ELSEWHERE else 0
            return link, decode(header, length, place, neighbour)
        return link, None

    def _read_fifo(self, start: int) -> None:
        head, tail = self._memory.unpack(layouts.FIFO, start)
        self.fifo = Fifo(start, head, tail, None, "its links cannot be followed")
        is_whole = tail == NO_LINK or self._resolve(
            tail, FRAGMENT.size, start + 8, "the tail of its FIFO"
        )
        link, where, what = head, start, "the head of its FIFO"
        seen: set[int] = set()
        while link != NO_LINK:
            if link in seen:
                self._memory.note(Damage("cycle", what, where, link, is_shared=True))
                return
            address = self._resolve(link, FRAGMENT.size, where, what)
            if not address or len(seen) == MOST_ITEMS:
                return
            seen.add(link)
            link, message = self._fragment(address, "fifo", link >> 32)
            self.incoming += filter(None, [message])
            where, what = address, f"the link after fragment {len(seen)} of its FIFO"
        # A writer moves the tail first, and a reader clears the head for a moment.
        if is_whole and tail != NO_LINK and tail not in seen:
            self.fifo = self.fifo._replace(problem="it is in the middle of a change", torn=True)
            raise DamagedError("its FIFO is in the middle of a change")
        self.fifo = Fifo(start, head, tail, len(seen), None if is_whole else "its tail is damaged")

    def _read_box(self, neighbour: int) -> None:
        layout, endpoint = self._layout, self._endpoints[neighbour]
        start = endpoint.word(layout.endpoint_box)
        at = endpoint.integer(layout.endpoint_box_start) & _BOX_OFFSET
        expected = endpoint.short(layout.endpoint_box_sequence)
        if not start:
            start, at, expected = self._announced.get(neighbour, 0), BOX_ALIGNMENT, 0
        elif not 0 < start - self._segments[neighbour] <= self._segment_size - self._box_size:
            what = f"the pointer to the fast box from local rank {neighbour}"
            self._memory.note(
                Damage("segment", what, endpoint.address + layout.endpoint_box, start)
            )
            return
        if start:
            if not BOX_ALIGNMENT <= at <= self._box_size - BOX_ALIGNMENT <= _LARGEST_BOX:
                raise DamagedError("one of its fast boxes makes no sense")
            box = self._memory.record(start, self._box_size)
            for tag, record in _box_records(box, at, expected):
                self._take(tag, record, neighbour)

    def _take(self, tag: int, record: Record, neighbour: int) -> None:
        message = None
        if tag in MESSAGE_TYPES:
            message = decode(record.data[:LONGEST_HEADER], len(record.data), "fastbox", neighbour)
        elif tag == _BOX_LINK and len(record.data) == 8:
            what = "a fast box's link to a fragment"
            if address := self._resolve(record.word(0), FRAGMENT.size, record.address, what):
                message = self._fragment(address, "fastbox", neighbour)[1]
        self.incoming += filter(None, [message])

    def _read_backlog(self, neighbour: int) -> None:
        name = f"{self._prefix}_frag_t"
        expected = kind(self._library, "an unsent fragment", name, layouts.POOL_ITEM_SIZE)
        endpoint = self._endpoints[neighbour]
        for item in self._memory.items(expected, endpoint, self._layout.endpoint_backlog):
            _, message = self._fragment(item.word(layouts.ITEM_PAYLOAD), "backlog", neighbour)
            self.backlog += filter(None, [message])


def _box_records(box: Record, at: int, expected: int) -> Iterator[tuple[int, Record]]:
    """The tag and content of each that its reader has not taken. The box is a ring."""
    for _ in range(len(box.data) // BOX_ALIGNMENT):
        if at + BOX_RECORD.size > len(box.data):
            return
        size, tag, sequence = BOX_RECORD.unpack_from(box.data, at)
        behind, content = (expected - sequence) % SEQUENCES, at + BOX_RECORD.size
        if not tag or behind > _BOX_BATCH:
            return
        if not behind:
            if content + size > len(box.data):
                raise DamagedError("a record runs past the end of its fast box")
            yield tag, Record(box.address + content, box.data[content : content + size])
            expected += 1
        at = -(-(content + size) // BOX_ALIGNMENT) * BOX_ALIGNMENT
        at = BOX_ALIGNMENT if at == len(box.data) else at
