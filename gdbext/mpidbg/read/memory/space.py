"""A process's address space: its memory, and which file each address comes from."""

from __future__ import annotations

import contextlib
import os
import re
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...errors import DamagedError, UnreadableError
from ...model.code import Address, Module
from .. import procfs
from ..symbols.elf import Elf, shared_elf

LONGEST_READ = 1 << 30

_MOST_KEPT_SPACES = 256
_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) (\S+) ([0-9a-f]+) \S+ \d+ *(.*)", re.MULTILINE)


class Region(NamedTuple):
    start: int
    end: int
    permissions: str  # as /proc spells them, like rw-p
    offset: int = 0  # in the file
    path: str = ""  # or a name such as [stack]; ends in " (deleted)" if the file does not exist

    @property
    def file(self) -> str | None:
        return self.path.removesuffix(" (deleted)") if self.path.startswith("/") else None


class Image(NamedTuple):
    """A program or library in a process."""

    module: Module
    elf: Elf | None  # None if its file is gone, or is not the one that was loaded
    bias: int


def parse_maps(text: bytes) -> Iterator[Region]:
    """Of /proc/PID/maps, or a copy whose end may be missing."""
    for start, end, permissions, offset, path in _MAPPING.findall(os.fsdecode(text)):
        yield Region(int(start, 16), int(end, 16), permissions, int(offset, 16), path)


class Space:
    def __init__(self, regions: Iterable[Region]) -> None:
        self.regions = sorted(regions)
        self._images: dict[Region, Image] = {}

    def read(self, address: int, size: int) -> bytes:
        """All of the bytes, or an UnreadableError."""
        data = b""
        if 0 <= size <= LONGEST_READ and 0 <= address < (1 << 63) - size:
            data = self._read(address, size)
        if len(data) != size:
            raise UnreadableError(f"the memory at {address + len(data):#x} cannot be read")
        return data

    def _read(self, address: int, size: int) -> bytes:
        """As many of the bytes as can be had."""
        raise NotImplementedError

    def _identify(self, first: Region) -> tuple[Module, Elf | None]:
        raise NotImplementedError

    def region_at(self, address: int) -> Region | None:
        position = bisect_right(self.regions, (address + 1,))
        region = self.regions[position - 1] if position else None
        return region if region and address < region.end else None

    @cached_property
    def paths(self) -> set[str]:
        return {region.path for region in self.regions if region.file}

    @cached_property
    def has_mpi(self) -> bool:
        names = map(os.path.basename, self.paths)
        return any(name.startswith(("libmpi.", "libmpich", "libmpi_")) for name in names)

    @cached_property
    def _firsts(self) -> dict[Region, Region]:
        """For each region of a file, the one where that file begins."""
        firsts: dict[Region, Region] = {}
        latest: dict[str, Region] = {}
        previous = ""
        for region in self.regions:
            if region.file:
                # The segments of a small file can all start in its first page.
                if region.offset == 0 and previous != region.path:
                    latest[region.path] = region
                firsts[region] = latest.get(region.path, region)
                previous = region.path
        return firsts

    def _image(self, first: Region) -> Image:
        if first not in self._images:
            module, elf = self._identify(first)
            self._images[first] = Image(
                module, elf, first.start - (elf.first_address if elf else 0)
            )
        return self._images[first]

    def images(self) -> Iterator[Image]:
        """The files that have code mapped, by address."""
        firsts = (first for region, first in self._firsts.items() if "x" in region.permissions)
        # A backtrace's printer maps bits of a library again, to read its symbols.
        return (self._image(first) for first in dict.fromkeys(firsts) if first.offset == 0)

    def locate(self, pc: int, exact: bool) -> Address:
        image = self.image_at(pc)
        if not image:
            return Address(None, pc, exact)
        return Address(image.module, pc - image.bias, exact)

    def image_at(self, address: int) -> Image | None:
        region = self.region_at(address)
        return self._image(self._firsts[region]) if region in self._firsts else None


class _OpenMemory:
    def __init__(self, pid: int) -> None:
        self.descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)


@lru_cache(maxsize=1)
def _open_memory(space: LiveSpace) -> _OpenMemory:
    """Opening costs more than a read, but a file for each rank could use up the descriptors."""
    return _OpenMemory(space.pid)


class LiveSpace(Space):
    """Reads without stopping the process, which takes the right to trace it."""

    def __init__(self, pid: int, maps: bytes | None = None) -> None:
        super().__init__(parse_maps(procfs.maps(pid) if maps is None else maps))
        self.pid, self._program = pid, procfs.executable(pid)

    def _read(self, address: int, size: int) -> bytes:
        try:
            memory = _open_memory(self)
            return os.pread(memory.descriptor, size, address)
        except PermissionError as error:
            raise UnreadableError("its memory is closed to us; see `mpidbg doctor`") from error
        except OSError:
            return b""

    def _identify(self, first: Region) -> tuple[Module, Elf | None]:
        path = first.file or ""
        # The link outlives a rebuild, and the path outlives the process.
        is_program = self._program == first.path
        ways = [f"/proc/{self.pid}/exe", first.path] if is_program else [first.path]
        for way in ways:
            with contextlib.suppress(OSError, ValueError, DamagedError):
                elf = shared_elf(way)
                return Module(path, elf.build_id), elf
        return Module(path, "unknown"), None


_space_with = lru_cache(maxsize=_MOST_KEPT_SPACES)(LiveSpace)


def live_space(pid: int) -> LiveSpace:
    """The same one while the mappings are the same, with all that is known of its files."""
    return _space_with(pid, procfs.maps(pid))


def bare_space(pid: int) -> LiveSpace:
    """Only for read(), since listing the mappings costs a hundred times as much."""
    return _space_with(pid, b"")
