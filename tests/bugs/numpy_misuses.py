"""Misuses a numpy array in flight, in the way that the argument names."""

import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank


def collected():
    world.Isend(np.zeros(20000), other)  # collected
    world.Barrier()


def freed_by_hand():
    memory = MPI.Alloc_mem(4096)
    request = world.Irecv(memory, other)
    MPI.Free_mem(memory)
    request.Cancel()
    request.Wait()


def written():
    values = np.zeros(20000)
    request = world.Isend(values, other)  # posted
    values[10000] = 1  # written
    world.Recv(np.empty(20000), other)
    request.Wait()


def correct():
    grid = np.ones((200, 200))
    for _ in range(5):
        requests = [world.Irecv(grid[0], other), world.Isend(grid[1], other)]
        grid[2:] = grid[2:] @ grid[1:].T[:, :1] * 0 + 1
        MPI.Request.Waitall(requests)
        assert world.sendrecv({"rank": world.rank}, other) == {"rank": other}


globals()[sys.argv[1]]()
