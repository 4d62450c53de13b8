"""Reads one rank's trace, as far as it is good. cshim/contract/trace.h has the format."""

from __future__ import annotations

import ctypes
import mmap
import os
import stat
import struct
import weakref
import zlib
from enum import IntFlag
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import DamagedError
from ..model.code import Address, Module, PythonFrame
from ..model.contract import CONSTANTS, layout, names_of
from ..phrases import in_units
from ..read.state.file import decode_text

Ending = Literal["finalized", "limit", "disk", "killed", "damaged"]

MOST_RANKS = 1 << 20
_OFFSET_MASK = (1 << CONSTANTS["OFFSET_BITS"]) - 1
_LONGEST_TAIL = 1 << 18  # of zeros, after a kill


class Mark(IntFlag):
    DATA = CONSTANTS["MARK_DATA"]
    SENDS = CONSTANTS["MARK_SENDS"]
    JOINS = CONSTANTS["MARK_JOINS"]
    ANY_SOURCE = CONSTANTS["MARK_ANY_SOURCE"]
    ANY_TAG = CONSTANTS["MARK_ANY_TAG"]
    REQUEST = CONSTANTS["MARK_REQUEST"]
    POLLS = CONSTANTS["MARK_POLLS"]
    WILDCARD = ANY_SOURCE | ANY_TAG


class Stack(NamedTuple):
    addresses: tuple[Address, ...] = ()
    python: tuple[PythonFrame, ...] = ()


class Shape(NamedTuple):
    """What all events of one kind from one stack have in common."""

    step: str = "idle"
    call: str = ""
    stack: Stack = Stack()
    marks: Mark = Mark(0)
    op: str = "none"
    comm_size: int = 0
    content: str = "bytes"
    width: int = 1

    @property
    def is_posting(self) -> bool:
        """A call, or the start of a persistent request that stands for one."""
        return self.step in ("call", "start")


class _Fields:
    """Takes one thing after another out of a chunk."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise ValueError("the chunk is too short")
        self._at += size
        return self._data[self._at - size : self._at]

    def record(self, name: str) -> Any:
        return layout(name).unpack(self.take(layout(name).size))

    def text(self) -> str:
        head = self.record("text")
        return decode_text(self.take(head.bytes), head.unit)

    def rest(self) -> bytes:
        return self._data[self._at :]


def _mapped(path: Path) -> tuple[int, int]:
    """Its address and size. Python's own mmap keeps a descriptor, and ranks come in thousands."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode):
            raise DamagedError("it is not a file")
        if status.st_size < layout("trace_header").size:
            raise DamagedError("it is cut off in its header" if status.st_size else "it is empty")
        size, start = ctypes.c_size_t(status.st_size), ctypes.c_long(0)
        address: int = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_PRIVATE, fd, start)
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return address, status.st_size
    finally:
        os.close(fd)


class RankTrace:
    """Raises DamagedError or OSError if nothing of the file can be used."""

    def __init__(self, path: Path, checks_events: bool = True) -> None:
        self.path = path
        self.address, size = _mapped(path)
        weakref.finalize(
            self, ctypes.CDLL(None).munmap, ctypes.c_void_p(self.address), ctypes.c_size_t(size)
        )
        self._data = memoryview((ctypes.c_ubyte * size).from_address(self.address)).cast("B")
        self.rank, self.size = self._read_header()
        self.shapes = [Shape()]  # by their numbers, which start at 1
        self.has_threads = False
        self.good_bytes = layout("trace_header").size
        self.ending: Ending = "killed"
        self.cause = ""  # of an ending that is neither the program's nor a kill
        self._modules: dict[int, Module] = {}
        self._stacks = {0: Stack()}
        while self._read_chunk(checks_events):
            pass

    def _read_header(self) -> tuple[int, int]:
        header = layout("trace_header")
        head = header.unpack(bytes(self._data[: header.size]))
        if head.magic != CONSTANTS["TRACE_MAGIC"]:
            raise DamagedError("it is not a trace of mpidbg's")
        if head.format > CONSTANTS["TRACE_FORMAT"]:
            raise DamagedError(f"it has format {head.format}, which takes a newer mpidbg")
        is_sound = head.checksum == zlib.adler32(self._data[: header.offsets["checksum"]])
        if not (is_sound and 0 <= head.rank < head.size <= MOST_RANKS):
            raise DamagedError("its header is damaged")
        return head.rank, head.size

    def _give_up(self, cause: str) -> bool:
        self.ending, self.cause = "damaged", f"it is {cause} after {in_units(self.good_bytes)}"
        return False

    def _is_blank_from(self, start: int) -> bool:
        """But for an event that was being written."""
        tail = self._data[start:]
        return len(tail) <= _LONGEST_TAIL and not any(tail[1 << 16 :]) and not any(tail[:8])

    def _read_chunk(self, checks_events: bool) -> bool:
        """Returns whether another may follow."""
        header = layout("chunk")
        start = self.good_bytes + header.size
        if start > len(self._data):
            return self._give_up("cut off")
        chunk = header.unpack(bytes(self._data[self.good_bytes : start]))
        kind, body = names_of("chunk_kind").get(chunk.kind), self._data[start : start + chunk.bytes]
        if kind == "none":
            return not self._is_blank_from(self.good_bytes) and self._give_up("damaged")
        if len(body) < chunk.bytes:
            if kind == "events":
                self.good_bytes = len(self._data)
            return self._give_up("cut off")
        if kind == "events" and not chunk.checksum:
            self.good_bytes = start + chunk.bytes
            return False
        try:
            if (kind != "events" or checks_events) and zlib.adler32(body) != chunk.checksum:
                raise ValueError("its checksum is wrong")
            if kind != "events":
                getattr(self, f"_read_{kind}")(_Fields(bytes(body)))
        except (AttributeError, DamagedError, KeyError, ValueError):
            return self._give_up("damaged")
        self.good_bytes = start + chunk.bytes
        return kind != "end"

    def _read_module(self, fields: _Fields) -> None:
        head = fields.record("trace_module")
        build_id = head.build_id[: head.build_id_bytes].hex()
        self._modules[head.id] = Module(fields.text(), build_id, bool(head.is_python))

    def _read_site(self, fields: _Fields) -> None:
        head = fields.record("trace_site")
        addresses = tuple(
            Address(self._modules.get(word >> CONSTANTS["OFFSET_BITS"]), word & _OFFSET_MASK)
            for (word,) in struct.iter_unpack("<Q", fields.take(8 * head.depth))
        )
        python = []
        for _ in range(head.python_depth):
            (line,) = struct.unpack("<i", fields.take(4))
            python.append(PythonFrame(fields.text(), fields.text(), line))
        self._stacks[head.id] = Stack(addresses, tuple(python))

    def _read_shape(self, fields: _Fields) -> None:
        raw = fields.record("shape")
        content = names_of("content")[raw.content]
        if len(self.shapes) >= CONSTANTS["TRACE_SHAPES"] or (
            raw.content and raw.width not in (4, 8)
        ):
            raise ValueError("no rank writes such a shape")
        step, op = names_of("step")[raw.step], names_of("op")[raw.op]
        call, stack = fields.rest().decode("ascii"), self._stacks[raw.site]
        marks = Mark(raw.marks)
        self.shapes.append(Shape(step, call, stack, marks, op, raw.comm_size, content, raw.width))

    def _read_threads(self, _: _Fields) -> None:
        self.has_threads = True

    def _read_end(self, fields: _Fields) -> None:
        end = fields.record("trace_end")
        self.ending = names_of("trace_ending")[end.ending]
        if self.ending == "limit":
            self.cause = "it reached its limit of size, which --trace-limit sets"
        elif self.ending == "disk":
            self.cause = f"no more of it could be written ({os.strerror(end.error)})"

    @property
    def is_partial(self) -> bool:
        """The rank went on beyond it."""
        return self.ending in ("limit", "disk", "damaged")
