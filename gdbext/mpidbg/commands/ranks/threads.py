"""Finds a rank's threads by the numbers that `mpi bt` shows."""

from __future__ import annotations

from collections.abc import Iterator

import gdb

from ...model import Frame
from ...model.threads import creation_order, is_programs
from ...read.symbols.owners import frame_owner
from .inferiors import frames, keeping_selection


def _stack_of(thread: gdb.InferiorThread) -> Iterator[Frame]:
    thread.switch()
    for frame in frames():
        module = gdb.solib_name(int(frame.pc())) or thread.inferior.progspace.filename
        name = frame.name()
        yield Frame(name, module=module, owner=frame_owner(module, None, name))


def numbered_threads(inferior: gdb.Inferior) -> list[gdb.InferiorThread]:
    """The main thread, and then the program's others as they were created. MPI's are left out."""
    pid = inferior.pid
    threads = sorted(inferior.threads(), key=lambda one: creation_order(pid, one.ptid[1] or pid))
    with keeping_selection():
        return threads[:1] + [one for one in threads[1:] if is_programs([*_stack_of(one)])]
