"""Shows gdb a stopped rank of another node, in gdb's remote protocol. It can only be read.

The gdb on that node keeps the rank, so gdbserver could not attach to it.
"""

from __future__ import annotations

import contextlib
import errno
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..errors import MpidbgError

# A stand-in's pid is this plus its rank, so that it cannot be taken for a process of this node.
_FIRST_PID = 1_000_000_000
_BLOCK = 4096
_MOST_BLOCKS = 4096
_FEATURES = (
    b"PacketSize=20000;QStartNoAckMode+;multiprocess+;qXfer:auxv:read+;qXfer:exec-file:read+"
)
_MOVES = b"c", b"C", b"s", b"S"
# By how a packet starts.
_REFUSALS = {
    _MOVES: ", and has not moved: use `mpi continue`, `mpi next`, `mpi step` or `mpi finish`",
    (b"M", b"G"): ": change it with `mpi all -r {rank} ...`",
    (b"qGetTLSAddr",): ": read its thread-local variables with `mpi all -r {rank} ...`",
    (b"vKill",): ", and still lives: end the job through its launcher",
}


def rank_of_stand_in(pid: int) -> int | None:
    return pid - _FIRST_PID if pid >= _FIRST_PID else None


class StoppedRank(NamedTuple):
    """All that gdb needs to know of one, but for its memory."""

    rank: int
    program: bytes
    description: bytes  # of its registers, in gdb's XML; empty for a gdb that cannot read that
    registers: Mapping[int, bytes]  # by thread, as the packet `g` has them
    auxv: bytes
    maps: bytes


def _escaped(data: bytes) -> bytes:
    return re.sub(rb"[#$*}]", lambda found: bytes([ord("}"), found[0][0] ^ 0x20]), data)


def framed(packet: bytes) -> bytes:
    return b"$%b#%02x" % (packet, sum(packet) % 256)


def _numbers(text: bytes) -> list[int]:
    return [int(word, 16) for word in text.split(b",")]


class Stub:
    def __init__(
        self, rank: StoppedRank, read: Callable[[int, int], bytes], tell: Callable[[str], None]
    ) -> None:
        """`tell` gives the user a line, for which the protocol has no place in most replies."""
        self._rank, self._read, self._tell = rank, read, tell
        self._pid, self._tid = _FIRST_PID + rank.rank, next(iter(rank.registers))
        self._block = lru_cache(_MOST_BLOCKS)(lambda start: read(start, _BLOCK))

    def _name(self, tid: int) -> bytes:
        return b"p%x.%x" % (self._pid, tid)

    def _tid_in(self, name: bytes) -> int:
        tid = int(name.rpartition(b".")[2].lstrip(b"p"), 16)
        return tid if tid in self._rank.registers else self._tid

    def _memory(self, address: int, size: int) -> bytes:
        """gdb asks for a few bytes at a time, and asks again for whatever is missing."""
        with contextlib.suppress(MpidbgError):
            if size > _BLOCK:
                return self._read(address, size).hex().encode()
        try:
            offset = address % _BLOCK
            return self._block(address - offset)[offset : offset + size].hex().encode()
        except MpidbgError as error:
            if "cannot be read" not in str(error):
                self._tell(str(error))
            return b"E01"

    def _transfer(self, kind: bytes, span: bytes) -> bytes:
        rank, (offset, size) = self._rank, _numbers(span)
        data = {b"features": rank.description, b"auxv": rank.auxv, b"exec-file": rank.program}[kind]
        return (b"l" if offset + size >= len(data) else b"m") + _escaped(data[offset:][:size])

    def _file(self, operation: bytes, arguments: bytes) -> bytes:
        """Only the list of mappings, in which gdb looks for the kernel's own library."""
        if operation == b"open":
            path = bytes.fromhex(arguments.partition(b",")[0].decode())
            return b"F1" if path.endswith(b"/maps") else b"F-1,%x" % errno.ENOENT
        if operation == b"pread":
            _, size, offset = _numbers(arguments)
            data = self._rank.maps[offset:][: min(size, _BLOCK)]
            return b"F%x;%b" % (len(data), _escaped(data))
        return b"F0" if operation in (b"close", b"setfs") else b""

    def _query(self, name: bytes, words: Sequence[bytes]) -> bytes:
        if name == b"qXfer" and words[0] in (b"features", b"auxv", b"exec-file"):
            return self._transfer(words[0], words[-1])
        if name == b"vFile":
            return self._file(*words)
        return {
            b"qSupported": _FEATURES
            + (b";qXfer:features:read+" if self._rank.description else b""),
            b"QStartNoAckMode": b"OK",
            b"qAttached": b"1",
            b"qC": b"QC" + self._name(self._tid),
            b"qfThreadInfo": b"m" + b",".join(map(self._name, self._rank.registers)),
            b"qsThreadInfo": b"l",
        }.get(name, b"")

    def answer(self, packet: bytes) -> bytes:
        """An empty one tells gdb that we do not know the packet."""
        kind, rest, number = packet[:1], packet[1:], self._rank.rank
        if kind == b"m":
            return self._memory(*_numbers(rest))
        if kind == b"g":
            return self._rank.registers[self._tid]
        if kind == b"H":
            self._tid = self._tid_in(rest[1:])
        if kind in b"HTDZz":  # it never runs, so no breakpoint matters
            return b"OK"
        for starts, advice in _REFUSALS.items():
            if packet.startswith(starts):
                self._tell(f"rank {number} is on another node{advice.format(rank=number)}")
                if starts is not _MOVES:
                    return b"E01"
        if packet.startswith((b"?", *_MOVES)):
            return b"T00thread:%b;" % self._name(self._tid)
        name, *words = packet.split(b":")
        return self._query(name, words)
