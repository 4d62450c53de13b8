"""Rank 1 skips a reduction, on a line that does not spell its method's name."""

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce
total(1)
if world.rank != 1:
    total(2)
world.barrier()
