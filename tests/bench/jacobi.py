"""Relaxes a strip on each of two ranks, with numpy's temporary arrays. Rank 0 prints figures."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank
grid = numpy.zeros((101, 203))
grid[:, 0] = 1
edge, ghost = (-2, -1) if peer else (1, 0)
began = MPI.Wtime()
for _ in range(20_000):
    world.Sendrecv(grid[edge], peer, recvbuf=grid[ghost], source=peer)
    grid[1:-1, 1:-1] = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4
total = world.allreduce(grid.sum())
if world.rank == 0:
    print(f"seconds {MPI.Wtime() - began}\ntotal {total}")
