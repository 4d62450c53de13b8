"""Arrays that do not fit. Each comment gives a finding's severity and words."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD


def main():
    ids, sums, table = np.arange(8), np.zeros(4, np.float32), np.zeros((2, 3))
    world.Bcast([ids, 8, MPI.INT])  # error: the array holds int64, but is passed as MPI_INT
    world.Allreduce(MPI.IN_PLACE, (sums, MPI.INT))  # error: the array holds float32
    world.Bcast([ids, MPI.INT])  # warning: the array holds int64
    world.Allgather([ids, MPI.INT], np.zeros(32, np.int32))  # error: the array holds int64
    world.Bcast(table.T if world.rank else np.zeros((3, 2)))  # error: a row-major array is received
    if world.rank == 0:
        world.Isend(table.T, 1, tag=1).Wait()
        world.Send(np.zeros((3, 3), order="F"), 1, tag=2)
    else:
        world.Recv(np.empty((3, 2)))  # error: a column-major array is received into a row-major
        world.Recv(np.empty((3, 3)), 0, 2)  # note: a column-major array is received


main()
