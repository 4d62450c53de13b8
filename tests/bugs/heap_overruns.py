"""Marked as in heap_overruns.c."""

import ctypes

import numpy
from mpi4py import MPI
from numpy.lib.stride_tricks import as_strided

# A block from the shim must be fit for the C library's own free().
libc = ctypes.CDLL("libc.so.6")
libc.strdup.restype = ctypes.c_void_p
libc.free(ctypes.c_void_p(libc.strdup(b"temperature")))

for _ in range(100):
    numpy.ones(1000).sum()
field = numpy.zeros(1001)  # field_block
as_strided(field, shape=(1002,))[:] += 1  # field 8008 8008
MPI.COMM_WORLD.Bcast(field)
