"""Lines that reach MPI with the same native stack and arguments. See repeats.c for the marks."""

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_SELF
cells, room = np.zeros(4), np.zeros(4)
TURNS = 12

for turn in range(TURNS):
    if turn < TURNS - 2:
        request = comm.Isend(cells, 0)  # innocent
    else:
        request = comm.Isend(cells, 0)  # finds buffer-write
        cells[0] += 1
    comm.Recv(room, 0)
    request.Wait()

for _ in range(TURNS):
    request = comm.Irecv(room, 0)
    for _ in range(TURNS):
        request.Test()  # FIRST TEST
    request.Test()  # SECOND TEST
    comm.Send(cells, 0)
    request.Wait()
