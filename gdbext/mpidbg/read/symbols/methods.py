"""Names mpi4py's methods in its compiled module, by the table through which Python calls them."""

from __future__ import annotations

from collections.abc import Iterable

from ...model.bindings import MPI4PY
from .elf import Elf
from .unwind_info import UnwindInfo

_LONGEST_NAME = 64


def method_names(elf: Elf, offsets: Iterable[int]) -> dict[int, str]:
    """For those offsets that lie in a method. A PyMethodDef has a name and then a function."""
    unwinding = UnwindInfo(elf)
    starts = {offset: start for offset in offsets if (start := unwinding.function_start(offset))}
    wanted, pointers = set(starts.values()), elf.pointers()
    names = {}
    for address, target in pointers.items():
        if target in wanted and (text := pointers.get(address - 8)):
            name = elf.code(text, _LONGEST_NAME).partition(b"\0")[0].decode("latin-1")
            if name.isascii() and name.isidentifier() and not unwinding.function_start(text):
                names[target] = MPI4PY + name
    return {offset: names[start] for offset, start in starts.items() if start in names}
