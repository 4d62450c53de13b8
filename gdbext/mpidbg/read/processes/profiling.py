"""Takes the stacks of a thread that runs on.

The kernel copies them for a thread that computes (perf_event_open), and /proc shows where one
sleeps. Neither stops the thread or sends it a signal.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import struct
from collections.abc import Iterator

from ...errors import UnreadableError
from ...model.code import NOWHERE, PythonFrame, Site
from .. import procfs
from ..cpython.frames import python_stacks
from ..memory.space import Space
from ..symbols import Symbols
from ..symbols.unwinding import (
    FRAME_POINTER,
    IS_ARM,
    RETURN_ADDRESS,
    STACK_POINTER,
    StackCopy,
    unwind,
)

_PERF_EVENT_OPEN = 241 if IS_ARM else 298
_SOFTWARE, _TASK_CLOCK, _RECORD_SAMPLE, _CLOSE_ON_EXEC = 1, 1, 9, 8
_REGISTERS_AND_STACK = 1 << 12 | 1 << 13
_USER_CODE_ONLY = 1 << 5 | 1 << 6  # which is what an ordinary user may sample
_DATA_HEAD = 1024
_PERIOD_NANOSECONDS = 17_000_000
_PYTHON_STRIDE = 4
_STACK_BYTES = 8192
_RING_BYTES = 1 << 18  # it is locked in memory, of which a user gets little
# perf numbers these as DWARF does, and the program counter comes next.
_REGISTERS = [FRAME_POINTER, *([RETURN_ADDRESS] if IS_ARM else []), STACK_POINTER]


def _open_ring(tid: int) -> mmap.mmap | None:
    """None where the administrator has turned this off."""
    attributes = struct.pack(
        "<IIQQQ8xQ32xQI4x",
        *(_SOFTWARE, 96, _TASK_CLOCK, _PERIOD_NANOSECONDS, _REGISTERS_AND_STACK, _USER_CODE_ONLY),
        sum(1 << number for number in (*_REGISTERS, STACK_POINTER + 1)),
        _STACK_BYTES,
    )
    numbers = map(ctypes.c_long, (tid, -1, -1, _CLOSE_ON_EXEC))
    buffer = ctypes.create_string_buffer(attributes)
    fd = ctypes.CDLL(None).syscall(ctypes.c_long(_PERF_EVENT_OPEN), buffer, *numbers)
    if fd < 0:
        return None
    try:
        return mmap.mmap(fd, mmap.PAGESIZE + _RING_BYTES)
    except OSError:
        return None
    finally:
        os.close(fd)


def _stacks_in(ring: mmap.mmap) -> Iterator[StackCopy]:
    """We free no room in it, so the kernel stops writing where it would wrap around."""
    (written,) = struct.unpack_from("<Q", ring, _DATA_HEAD)
    data, at = ring[mmap.PAGESIZE : mmap.PAGESIZE + written], 0
    head = struct.Struct(f"<8x8x{len(_REGISTERS) + 1}Q8x")
    while at < len(data):
        kind, size = struct.unpack_from("<I2xH", data, at)
        if kind == _RECORD_SAMPLE and size > head.size:
            *values, pc = head.unpack_from(data, at)
            (valid,) = struct.unpack_from("<Q", data, at + size - 8)
            stack = data[at + head.size : at + head.size + valid]
            yield StackCopy(pc, dict(zip(_REGISTERS, values)), stack)
        at += size or len(data)


def _is_in_mpi_call(site: Site) -> bool:
    """MPI_Wtime and its kin do not pass through the shim, and count as the program's own work."""
    in_shim = {"libmpidbg" in (frame.module or "") for frame in site if frame.owner == "mpi"}
    return in_shim == {True, False}


class Profiler:
    """Each of its sites has a weight: the samples that it stands for."""

    def __init__(self, pid: int, tid: int, space: Space) -> None:
        self._pid, self._tid, self._space = pid, tid, space
        self._ring = _open_ring(tid)
        self._asleep: list[StackCopy] = []
        self._awake = 0

    def note_computing(self) -> None:
        """For each sample that finds the thread outside MPI."""
        call = procfs.system_call(self._pid, self._tid)
        if not call:
            self._awake += 1
        elif region := self._space.region_at(sp := call[-2]):
            with contextlib.suppress(UnreadableError):
                stack = self._space.read(sp, min(_STACK_BYTES, region.end - sp))
                if procfs.system_call(self._pid, self._tid) == call:
                    self._asleep.append(StackCopy(call[-1], {STACK_POINTER: sp}, stack))

    def sites(self, symbols: Symbols) -> list[tuple[Site, float]]:
        running = list(_stacks_in(self._ring)) if self._ring else []
        sites = [*map(symbols.site, unwind(self._asleep + running, self._space.locate))]
        symbols.resolve()
        asleep, awake = sites[: len(self._asleep)], sites[len(self._asleep) :]
        awake = [site for site in awake if not _is_in_mpi_call(site)] or [NOWHERE]
        return [(site, 1.0) for site in asleep] + [(s, self._awake / len(awake)) for s in awake]


class PythonProfiler:
    """The interpreter runs on while its frames are read, so now and then a stack is cut short."""

    def __init__(self, tid: int, space: Space) -> None:
        self._tid, self._space = tid, space
        self._stacks: list[tuple[PythonFrame, ...]] = []
        self._samples = 0

    def note_computing(self) -> None:
        self._samples += 1
        if self._samples % _PYTHON_STRIDE == 1:
            self._stacks.append(python_stacks(self._space).get(self._tid, ()))

    def sites(self, symbols: Symbols) -> list[tuple[Site, float]]:
        sites = [symbols.site((), stack) for stack in self._stacks]
        symbols.resolve()
        return [(site, self._samples / len(sites)) for site in sites]
