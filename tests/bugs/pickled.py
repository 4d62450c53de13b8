"""Rank 1 skips the second reduction, which mpi4py makes of messages on a private communicator."""

from mpi4py import MPI

world = MPI.COMM_WORLD
world.allreduce(1)
if world.rank != 1:
    world.allreduce(2)  # BUG
world.barrier()
