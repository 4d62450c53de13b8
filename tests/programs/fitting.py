"""Correct: each array has another dtype or order than a careless checker would want."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
values, table = np.arange(6.0), np.arange(6.0).reshape(2, 3)


def receive(array):
    world.Recv(array, 0, 4)


world.Bcast([values, MPI.BYTE])
world.Bcast([memoryview(values).cast("B"), MPI.INT])
world.Bcast([values.view(np.int32)[:3], MPI.INT])
world.Bcast([np.zeros(3, complex), 4, MPI.DOUBLE])
world.Bcast([np.zeros(64, np.uint8), 3, MPI.DOUBLE])
world.Allreduce(MPI.IN_PLACE, [np.zeros(2, "f8,i4,i4"), 2, MPI.DOUBLE_INT], MPI.MINLOC)
world.Allreduce(MPI.IN_PLACE, [values, MPI.UINT64_T], MPI.BOR)
world.bcast(table.T)
if world.rank == 0:
    world.Send(table.T, 1)
    world.Send(table.T, 1)
    world.Send(np.ascontiguousarray(table.T), 1)
    world.Send(table.T, 1, tag=1)
    world.Send(np.asfortranarray(table).T, 1, tag=2)
    for array in table, np.asfortranarray(table):
        world.Send(array, 1, tag=3)
    for array in values, table:
        world.Send(array, 1, tag=4)
    world.Send(np.asfortranarray(table), 1, tag=4)
else:
    world.Recv(np.empty((2, 3)), 0, 0)
    world.Recv(np.empty((3, 2), order="F"), 0, 0)
    world.Recv(np.empty((3, 2)), 0, 0)
    world.Recv(np.empty(6), 0, 1)
    world.Recv(np.empty((3, 2)), 0, 2)
    world.Recv(np.empty((2, 3)), 0, 3)
    world.Recv(np.empty((2, 3), order="F"), 0, 3)
    receive(np.empty(6))
    world.Recv(np.empty((2, 3)), 0, 4)
    receive(np.empty((2, 3), order="F"))
