"""Starts jobs, and reads Open MPI's structures out of them."""

import contextlib
from bisect import bisect_right
from collections import Counter
from pathlib import Path

from mpidbg.read.memory.space import Space
from mpidbg.read.ompi import (
    join_internals,
    read_internals,
)
from mpidbg.read.processes.discovery import find_job
from tests.support.commands import Background
from tests.support.debugger import GDB
from tests.support.mpi import mpirun
from tests.support.processes import run

TCP = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}


def shared_memory(**settings):
    return {f"OMPI_MCA_btl_vader_{name}": str(value) for name, value in settings.items()}


def start(build, ranks, program, scenario, shim=False, env=None):
    """The job once it is ready, and its pids by rank."""
    job = Background(mpirun(ranks, build(program), scenario), shim=shim, env=env).ready(ranks)
    return job, [rank.pid for rank in find_job(job.pid).ranks]


def read_all(spaces, stopped=True):
    return join_internals({i: read_internals(space, stopped) for i, space in enumerate(spaces)})


class Captured(Space):
    """Just the bytes that were read of a process, which the test can then change."""

    def __init__(self, live, reader):
        super().__init__(live.regions)
        self._live, self._images = live, list(live.images())
        self._touched = None
        reader(self)  # the search for classes is done once, and reads far more than matters
        self._touched = set()
        reader(self)
        spans, self._live = [], None
        for address, size in sorted(self._touched):
            if spans and address <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], address + size)
            else:
                spans.append([address, address + size])
        self.reads = sorted(self._touched)
        self._starts = [start for start, _ in spans]
        self._pieces = [bytearray(live.read(start, end - start)) for start, end in spans]

    def images(self):
        return iter(self._images)

    def _read(self, address, size):
        if self._live:
            data = self._live.read(address, size)
            if self._touched is not None:
                self._touched.add((address, size))
            return data
        position = bisect_right(self._starts, address) - 1
        at = address - self._starts[position]
        return bytes(self._pieces[position][at : at + size]) if position >= 0 else b""

    @contextlib.contextmanager
    def changed(self, address, data):
        position = bisect_right(self._starts, address) - 1
        piece, at = self._pieces[position], address - self._starts[position]
        before = piece[at : at + len(data)]
        piece[at : at + len(before)] = data[: len(before)]
        try:
            yield
        finally:
            piece[at : at + len(before)] = before


WORLD = "MPI_COMM_WORLD"


def dump(pids, mask):
    commands = []
    for pid in pids:
        Path(f"/proc/{pid}/coredump_filter").write_text(mask)
        commands += [f"attach {pid}", f"gcore core.{mask}.{pid}", "detach"]
    options = [word for command in commands for word in ("-ex", command)]
    run([GDB, "-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off", *options])
    return [f"core.{mask}.{pid}" for pid in pids]


THREE_SENDERS = Counter(
    (source, 0, tag, (WORLD, "reversed")[tag % 2], (8, 0, 40, 70000, 1000)[tag % 5])
    for source, count in ((1, 8), (2, 200), (3, 800))
    for tag in range(count)
)
