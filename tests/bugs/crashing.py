import ctypes
import faulthandler

from mpi4py import MPI


def peek():
    return ctypes.c_int.from_address(8).value  # BUG


faulthandler.enable()
if MPI.COMM_WORLD.rank == 1:
    peek()
MPI.COMM_WORLD.Barrier()
