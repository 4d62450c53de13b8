"""Reads whole records out of a state file that its rank may be writing, or may have damaged."""

from __future__ import annotations

import os
import signal
import struct
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, Protocol

from ...errors import DamagedError
from ...model.contract import CONSTANTS, layout, names_of, record_of

_WORD_BYTES = 8
_LARGEST_FILE = 1 << 31  # twice what the shim's tables can hold
_LONGEST_TEXT = 1 << 16
_CHUNK_RECORDS = 1024
_ATTEMPTS = 20
_CODECS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


def decode_text(data: bytes, unit: int) -> str:
    return data.decode(_CODECS[unit], "replace") if unit in _CODECS else os.fsdecode(data)


def c_string(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def signal_name(number: int) -> str:
    return next((one.name for one in signal.Signals if one == number), f"signal {number}")


class Source(Protocol):
    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes than asked for past the end."""


class StateFile:
    """Open for as long as it is referred to, so it outlives the removal of the job's folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._fd = -1
        self._fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)

    def __del__(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._fd, size, offset)


def _counts(enum: str, array: bytes) -> dict[str, int]:
    counts = memoryview(array).cast("Q")
    return {name: count for name, count in zip(names_of(enum).values(), counts) if count}


@lru_cache(maxsize=256)
def _extents(array: bytes, count: int) -> list[Any]:
    return list(layout("extent").unpack_all(array))[:count]


class NotReadyError(DamagedError):
    """The rank has made its file but not yet filled in the header."""


class State:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._texts: dict[int, str] = {}
        self.refresh()

    def _read_header(self) -> Any:
        data = self._source.read(0, layout("header").size)
        if not any(data[:8]):
            raise NotReadyError("it has no header")
        if len(data) < layout("header").size:
            raise DamagedError("it is cut off")
        header = layout("header").unpack(data)
        if header.magic != CONSTANTS["MAGIC"]:
            raise DamagedError("its header is overwritten")
        if header.layout != CONSTANTS["LAYOUT"]:
            raise DamagedError("another version of mpidbg wrote it; use that version")
        return header

    def refresh(self) -> None:
        """Reads the header again, and with it how far the tables have grown."""
        self.header = self._read_header()
        tables = layout("table").unpack_all(self.header.tables)
        self._tables = dict(zip(names_of("table_id").values(), tables))
        self.control = layout("control").unpack(self.header.control)
        self.watch = layout("watch").unpack(self.header.watch)
        self.fences = layout("fences").unpack(self.header.fences)
        self.trapping = layout("trapping").unpack(self.header.trapping)
        self.constants = layout("constants").unpack(self.header.constants)

    def _read_extents(self, name: str, offset: int, size: int) -> bytes:
        table = self._tables[name]
        data = b""
        for extent in _extents(table.extents, table.extent_count):
            wanted = min(size - len(data), extent.bytes - offset)
            if wanted > 0 and extent.offset + extent.bytes <= _LARGEST_FILE:
                data += self._source.read(extent.offset + offset, wanted)
            offset = max(0, offset - extent.bytes)
        return data

    def _read(self, name: str, offset: int, size: int) -> bytes:
        data = self._read_extents(name, offset, size)
        if len(data) < size:
            self.refresh()  # the table may have grown
            data = self._read_extents(name, offset, size)
        if len(data) < size:
            raise DamagedError(f"its table of {name} is cut off or points outside itself")
        return data

    def used(self, name: str) -> int:
        """One more than the highest index in use."""
        used: int = self._tables[name].used
        if used > self._tables[name].capacity and used > 1:
            raise DamagedError(f"its table of {name} has an impossible size")
        return used

    def capacity(self, name: str) -> int:
        return int(self._tables[name].capacity)

    def record_bytes(self, name: str, first: int, count: int) -> bytes:
        size = layout(record_of(name)).size
        return self._read(name, first * size, count * size)

    def record(self, name: str, index: int) -> Any:
        """For records that never change, or of a rank that is stopped."""
        return layout(record_of(name)).unpack(self.record_bytes(name, index, 1))

    def _settled(
        self, name: str, offset: int, record: str, count: int, attempts: int = _ATTEMPTS
    ) -> list[tuple[int, Any]]:
        """The records that nobody wrote to while we read them, by position."""
        shape = layout(record)
        best: list[tuple[int, Any]] = []
        for _ in range(attempts):
            before, data, after = (self._read(name, offset, count * shape.size) for _ in range(3))
            whole = [
                (position, item)
                for position, item in enumerate(shape.unpack_all(data))
                if not item.sequence & 1
                and (
                    before == after
                    or before[(at := position * shape.size) : at + 4] == after[at : at + 4]
                )
            ]
            best = max(best, whole, key=len)
            if len(whole) == count or before == after:
                return whole
        return best

    def records(self, name: str, attempts: int = _ATTEMPTS) -> Iterator[tuple[int, Any]]:
        """Each whole record of a table whose records have a `sequence`, with its index."""
        record = record_of(name)
        used = self.used(name)
        for first in range(1, used, _CHUNK_RECORDS):
            count = min(_CHUNK_RECORDS, used - first)
            offset = first * layout(record).size
            for position, item in self._settled(name, offset, record, count, attempts):
                yield first + position, item

    def live_requests(self) -> Iterator[Any]:
        """Those in use. After a burst, most of the table is not, and is not worth unpacking."""
        shape, used = layout("request"), self.used("requests")
        for first in range(1, used, _CHUNK_RECORDS):
            count = min(_CHUNK_RECORDS, used - first)
            data = self._read("requests", first * shape.size, count * shape.size)
            if any(data[shape.offsets["state"] :: shape.size]):
                whole = self._settled("requests", first * shape.size, "request", count)
                yield from (self._with_awaiter(one) for _, one in whole if one.state)

    def _with_awaiter(self, request: Any) -> Any:
        if 0 < request.listed_by < self.used("threads") and self._thread_head(request.listed_by)[1]:
            return request._replace(awaited_by=request.listed_by)
        return request

    def _thread_head(self, index: int) -> tuple[int, int, int]:
        """Its id, whether it awaits the requests that it has listed, and its number of calls."""
        thread = layout("thread")
        head = self._read("threads", index * thread.size, thread.offsets["history"])
        return struct.unpack("<iIQ", head)

    def history(self, thread: int) -> list[Any]:
        """A thread's calls, oldest first."""
        offset = thread * layout("thread").size + layout("thread").offsets["history"]
        calls = self._settled("threads", offset, "call", CONSTANTS["HISTORY"])
        latest = self.record("threads", thread).calls  # higher numbers are an ended thread's
        return sorted(
            (call for _, call in calls if 0 < call.number <= latest), key=lambda call: call.number
        )

    def call(self, thread: int, number: int) -> Any:
        """What has its place in the history, quickly, and with no promise that it is whole."""
        shape, call = layout("thread"), layout("call")
        place = shape.offsets["history"] + number % CONSTANTS["HISTORY"] * call.size
        return call.unpack(self._read("threads", thread * shape.size + place, call.size))

    def latest_calls(self) -> Iterator[tuple[int, int, Any]]:
        """Each thread's index, id and latest call()."""
        for index in range(1, self.used("threads")):
            tid, _, calls = self._thread_head(index)
            if tid and calls:
                yield index, tid, self.call(index, calls)

    def words(self, block: int, size: int) -> bytes:
        return self._read("words", block * _WORD_BYTES, size)

    def array(self, block: int, record: str, count: int) -> Iterator[Any]:
        return layout(record).unpack_all(self.words(block, count * layout(record).size))

    def text_bytes(self, block: int) -> tuple[bytes, int]:
        """Also returns the unit that they are encoded in."""
        head = next(self.array(block, "text", 1))
        return self.words(block + 1, min(head.bytes, _LONGEST_TEXT)), head.unit

    def text(self, block: int) -> str:
        if block and block not in self._texts:
            self._texts[block] = decode_text(*self.text_bytes(block))
        return self._texts.get(block, "")

    @cached_property
    def _call_names(self) -> list[str]:
        return self.text(self.header.call_names).split()

    def call_name(self, number: int) -> str:
        if number >= len(self._call_names):
            raise DamagedError(f"{number} is no MPI call")
        return self._call_names[number]

    def signature(self, block: int) -> tuple[int, str]:
        """Its hash and text. The hash is another, or 0, if the block was released meanwhile."""
        if not block:
            return 0, ""
        head = next(self.array(block, "signature", 1))
        size = layout("signature").size
        if not head.hash or head.bytes > _LONGEST_TEXT:
            return 0, ""
        data = self._read_extents("words", block * _WORD_BYTES, size + head.bytes)
        return layout("signature").unpack(data).hash, data[size:].decode("ascii", "replace")

    def sketches(self) -> dict[str, bytes]:
        cells = CONSTANTS["SKETCH_ROWS"] << CONSTANTS["SKETCH_COLUMN_BITS"]
        blocks = zip(names_of("sketch").values(), memoryview(self.header.sketches).cast("Q"))
        return {name: self.words(at, cells * layout("cell").size) for name, at in blocks if at}

    def revision(self) -> int | None:
        """As of the latest refresh(). None while the rank is changing its calls or counts."""
        begun: int = self.header.changes_begun
        return begun if begun == self.header.changes_done else None

    def novelty(self) -> int:
        """Grows when the rank has a new observation or gap, or makes a new kind of call."""
        self.refresh()
        return int(self.header.novelty) + self.used("observations") + len(self.gaps())

    def gaps(self) -> dict[str, int]:
        return _counts("gap", self.header.gaps)

    def lapses(self) -> dict[str, int]:
        return _counts("lapse", self.watch.lapses)

    def breaches(self) -> dict[str, int]:
        return _counts("breach", self.fences.breaches)
