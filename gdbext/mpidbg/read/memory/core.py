"""Core files, from the kernel or from gdb. Any of one may be missing or wrong."""

from __future__ import annotations

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ...errors import DamagedError, UnreadableError
from ...model.code import Module
from ..state.file import StateFile
from ..symbols.elf import Elf, build_id_in, notes_in
from .space import Region, Space

_ET_CORE, _PT_LOAD, _PT_NOTE = 4, 1, 4
_NT_PRSTATUS, _NT_PRPSINFO, _NT_AUXV = 1, 3, 6
_NT_SIGINFO, _NT_FILE = 0x53494749, 0x46494C45
_AT_PHDR, _AT_EXECFN = 3, 31
MACHINES = {62: "x86_64", 183: "aarch64"}
_MOST_SEGMENTS = 1 << 20
_LARGEST_NOTES = 1 << 28
_LONGEST_ENVIRONMENT = 2 << 20
_HEADER_PAGE = 4096


class _Segment(NamedTuple):
    address: int
    size: int
    offset: int
    stored: int  # bytes of it that were dumped
    flags: int


class CoreThread(NamedTuple):
    tid: int
    registers: bytes  # as the kernel lists them for that machine


def is_core(head: bytes) -> bool:
    return head.startswith(b"\x7fELF") and head[16:18] == bytes([_ET_CORE, 0])


class Core(Space):
    def __init__(self, path: str) -> None:
        self.path = path
        self._file = StateFile(os.path.realpath(path))
        self._bytes = os.path.getsize(path)
        self._notes: dict[int, list[bytes]] = {}
        self._segments: list[_Segment] = []
        self.expected_bytes = 0
        try:
            self._read_headers()
            self.pid: int = struct.unpack_from("<24xi", self._notes[_NT_PRPSINFO][0])[0]
            self.threads = [
                CoreThread(struct.unpack_from("<32xi", note)[0], note[112:])
                for note in self._notes[_NT_PRSTATUS]
            ]
            super().__init__(self._regions())
        except (struct.error, KeyError) as error:
            raise DamagedError(self.cut_off or f"{path} is a damaged core") from error

    @property
    def cut_off(self) -> str | None:
        """A sentence, if it is."""
        if self._bytes >= self.expected_bytes:
            return None
        return (
            f"{self.path} is cut off at {self._bytes:,} of {self.expected_bytes:,} bytes;"
            " check `ulimit -c` and your quota"
        )

    def _at(self, offset: int, size: int) -> bytes:
        self.expected_bytes = max(self.expected_bytes, offset + size)
        return self._file.read(offset, size) if offset < self._bytes else b""

    def _read_headers(self) -> None:
        head = self._at(0, 64)
        machine, table, sections, count = struct.unpack("<18xH12xQQ8xH6x", head)
        if not is_core(head) or head[4:6] != b"\x02\x01" or machine not in MACHINES:
            raise DamagedError(f"{self.path} is not a core of x86-64 or aarch64")
        self.machine = MACHINES[machine]
        if count == 0xFFFF:  # the real count is in the first section
            (count,) = struct.unpack("<44xI", self._at(sections, 48))
        if count > _MOST_SEGMENTS:
            raise DamagedError(f"{self.path} claims {count:,} segments, which is past the limit")
        entries = struct.iter_unpack("<IIQQ8xQQ8x", self._at(table, 56 * count))
        for kind, flags, offset, address, stored, size in entries:
            self.expected_bytes = max(self.expected_bytes, offset + stored if stored else 0)
            if kind == _PT_LOAD:
                self._segments.append(_Segment(address, size, offset, min(stored, size), flags))
            elif kind == _PT_NOTE and not self._notes:
                for owner, type_, content in notes_in(
                    self._at(offset, min(stored, _LARGEST_NOTES))
                ):
                    if owner == b"CORE":
                        self._notes.setdefault(type_, []).append(content)
        self._segments.sort()

    def _segment_at(self, address: int) -> _Segment | None:
        position = bisect_right(self._segments, (address + 1,))
        segment = self._segments[position - 1] if position else None
        return segment if segment and address < segment.address + segment.size else None

    def _regions(self) -> Iterator[Region]:
        def permissions(address: int) -> str:
            # gdb leaves out the segments that it can get from their files, which is mostly code.
            flags = segment.flags if (segment := self._segment_at(address)) else 5
            return "".join(c if flags & bit else "-" for c, bit in zip("rwx", (4, 2, 1))) + "?"

        note = self._notes.get(_NT_FILE, [bytes(16)])[0]
        count, page = struct.unpack_from("<QQ", note)
        spans = list(struct.iter_unpack("<QQQ", note[16 : 16 + 24 * count]))
        for (start, end, pages), name in zip(spans, note[16 + 24 * count :].split(b"\0")):
            yield Region(start, end, permissions(start), pages * page, os.fsdecode(name))
        named = {start for start, _, _ in spans}
        for address, size, *_ in self._segments:
            if address not in named:
                yield Region(address, address + size, permissions(address))

    def _dumped(self, address: int, size: int) -> bytes:
        segment = self._segment_at(address)
        into = address - segment.address if segment else 0
        if not segment or into >= segment.stored or segment.offset + into >= self._bytes:
            return b""
        return self._file.read(segment.offset + into, min(size, segment.stored - into))

    def _from_its_file(self, address: int, size: int) -> bytes:
        """Only code and constants. A shared file that was not dumped has changed since."""
        region = self.region_at(address)
        if region not in self._firsts or "w" in region.permissions:
            return b""
        elf = self._image(self._firsts[region]).elf
        offset = region.offset + address - region.start
        return elf.read(offset, min(size, region.end - address)) if elf else b""

    def _read(self, address: int, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            rest = address + len(data), size - len(data)
            piece = self._dumped(*rest) or self._from_its_file(*rest)
            if not piece:
                break
            data += piece
        return bytes(data)

    def _identify(self, first: Region) -> tuple[Module, Elf | None]:
        module = Module(first.file or "", build_id_in(self._dumped(first.start, _HEADER_PAGE)))
        try:
            elf = Elf(module.path)
        except (OSError, ValueError, DamagedError):
            return module, None
        return module, elf if module.build_id in ("", elf.build_id) else None

    @cached_property
    def _auxiliary(self) -> dict[int, int]:
        note = self._notes.get(_NT_AUXV, [b""])[0]
        return dict(struct.iter_unpack("<QQ", note[: len(note) // 16 * 16]))

    @property
    def program(self) -> Module | None:
        return self.locate(self._auxiliary.get(_AT_PHDR, 0), True).module

    @property
    def signal_info(self) -> bytes:
        """The siginfo_t of its first thread, which is the one that took the signal."""
        return self._notes.get(_NT_SIGINFO, [b""])[0]

    @cached_property
    def environment(self) -> dict[str, str]:
        """As the process got it, which lies just under its name at the top of its stack."""
        end = self._auxiliary.get(_AT_EXECFN, 0)
        stack = self.region_at(end)
        start = max(stack.start, end - _LONGEST_ENVIRONMENT) if stack else end
        try:
            strings = self.read(start, end - start).rpartition(bytes(8))[2]
        except UnreadableError:
            return {}
        entries = (entry.partition("=") for entry in os.fsdecode(strings).split("\0"))
        return {name: value for name, equals, value in entries if name and equals}
