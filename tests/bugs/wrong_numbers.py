"""A comment gives words that the line's finding must have."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
numpy.seterr(all="ignore")
weights = numpy.arange(100.0)
dropped = weights / weights
shares = weights / weights  # shares: element 0 of 100
world.Allreduce(MPI.IN_PLACE, shares)
root = float(numpy.sqrt(weights - 1)[0])  # pickled: invalid operation
world.allgather({"root": root})
field = numpy.empty(5000)
field[:-1] = 1
total = (field * 2).sum()  # empty: element 4,999 of 5,000 was never set
