"""A thread pool calls MPI, at the level that the argument names."""

import sys
from concurrent.futures import ThreadPoolExecutor

import mpi4py

mpi4py.rc.thread_level = sys.argv[1]
from mpi4py import MPI  # level  # noqa: E402


def total():
    return MPI.COMM_WORLD.allreduce(1)  # worker


with ThreadPoolExecutor(1) as pool:
    assert pool.submit(total).result() == MPI.COMM_WORLD.size
