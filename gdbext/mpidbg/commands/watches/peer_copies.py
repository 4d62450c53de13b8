"""Sees the end of the kernel's copy of a large message, which sets off no debug register."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import gdb

from ...snapshot.gdb_interface import Target
from ..control.traps import ReturnTrap, Trap


class _CopyEnd(ReturnTrap):
    def __init__(self, target: Target, caller: gdb.Frame, look: Callable[[int], bool]) -> None:
        super().__init__(target, caller)
        self._look = look

    def fires(self, rank: int) -> bool:
        return self._look(rank)


class PeerCopies(Trap):
    """After each such copy into a rank, `look` is asked whether to stop it."""

    def __init__(self, targets: Sequence[Target], look: Callable[[int], bool]) -> None:
        super().__init__("process_vm_readv", targets)
        self._targets, self._look = {target.rank: target for target in targets}, look
        self._followed: set[tuple[int, int]] = set()  # threads, with their return addresses

    def fires(self, rank: int) -> bool:
        if caller := gdb.newest_frame().older():
            key = gdb.selected_thread().global_num, int(caller.pc())
            if key not in self._followed:
                self._followed.add(key)
                _CopyEnd(self._targets[rank], caller, self._look).keep(self.point)
        return False
