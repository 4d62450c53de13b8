"""Keeps an array of each step, until numpy raises MemoryError."""

import resource
from pathlib import Path

import numpy

mesh = numpy.ones(5 << 20)  # EARLY
cells = [(step, step / 2) for step in range(250_000)]  # OBJECTS

from mpi4py import MPI  # noqa: E402

pages = int(Path("/proc/self/statm").read_text().split()[0])
limit = pages * resource.getpagesize() + (64 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
frames = []
while MPI.COMM_WORLD.rank == 0:
    frames.append(numpy.ones(1 << 19))  # GROW
