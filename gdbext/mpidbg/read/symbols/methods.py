"""Names mpi4py's methods in its compiled module, by the table through which Python calls them."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Iterable

from ...model.bindings import MPI4PY
from .elf import Elf

_LONGEST_NAME = 64
# Version 1, with the encodings that every linker uses: 32 bits each, relative to the index.
_INDEX_HEAD = b"\x01\x1b\x03\x3b"
_FDE_CODE_SIZE = 12  # where an entry of .eh_frame has the size of its function


class _Functions:
    """By the index of the unwind tables, which needs neither symbols nor libdw."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        base, index = elf.section(".eh_frame_hdr")
        rows = index[12 : 12 + (len(index) - 12) // 8 * 8] if index.startswith(_INDEX_HEAD) else b""
        self._rows = [(base + code, base + fde) for code, fde in struct.iter_unpack("<ii", rows)]

    def start_of(self, address: int) -> int | None:
        position = bisect_right(self._rows, (address + 1,))
        if not position:
            return None
        start, fde = self._rows[position - 1]
        size = int.from_bytes(self._elf.code(fde + _FDE_CODE_SIZE, 4), "little")
        return start if address < start + size else None


def method_names(elf: Elf, offsets: Iterable[int]) -> dict[int, str]:
    """For those offsets that lie in a method. A PyMethodDef has a name and then a function."""
    functions = _Functions(elf)
    starts = {offset: start for offset in offsets if (start := functions.start_of(offset))}
    wanted, pointers = set(starts.values()), elf.pointers()
    names = {}
    for address, target in pointers.items():
        if target in wanted and (text := pointers.get(address - 8)):
            name = elf.code(text, _LONGEST_NAME).partition(b"\0")[0].decode("latin-1")
            if name.isascii() and name.isidentifier() and not functions.start_of(text):
                names[target] = MPI4PY + name
    return {offset: names[start] for offset, start in starts.items() if start in names}
