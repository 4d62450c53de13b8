"""numpy's arrays, for `mpi array`. Element [i, j] holds 100*rank + 10*i + j."""

import numpy
from mpi4py import MPI

rank = MPI.COMM_WORLD.rank
u = numpy.add.outer(10.0 * numpy.arange(3), numpy.arange(4)) + 100 * rank
if rank == 1:
    u[1, 2] = numpy.nan
fields = {"swapped": u.T.astype(">f4")}
print("ready", flush=True)
MPI.COMM_WORLD.recv()
