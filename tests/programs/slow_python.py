"""Rank 1 computes, and the others poll for it, until the job is ended."""

import time

from mpi4py import MPI


def work():
    return sum(range(3_000_000))  # computes


print("ready", flush=True)
while True:
    if MPI.COMM_WORLD.rank == 1:
        work()
    request = MPI.COMM_WORLD.Ibarrier()
    while not request.Test():
        time.sleep(0.001)
