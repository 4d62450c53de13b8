"""Raises with a token from the environment, or with one that it has just loaded into it."""

import os
import sys

from mpi4py import MPI

MPI.COMM_WORLD.Barrier()
if sys.argv[1:] == ["late"]:
    os.environ["API_TOKEN"] = "42-tcerroc-esroh"[::-1]
if MPI.COMM_WORLD.rank:
    raise RuntimeError("401 for https://example.org/x?token=" + os.environ["API_TOKEN"])
MPI.COMM_WORLD.Barrier()
