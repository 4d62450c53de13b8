"""Every rank waits for a message that nobody sends."""

import numpy as np
from mpi4py import MPI


def exchange(world):
    inbox, outbox = np.zeros(10, dtype="i"), np.zeros(2, dtype="i")
    pending = [world.Irecv(inbox, (world.rank + 1) % 4, 7)]  # IRECV
    pending.append(world.Isend(outbox, (world.rank + 3) % 4, 8))  # ISEND
    print("ready", flush=True)
    MPI.Request.Waitall(pending)  # WAITALL


exchange(MPI.COMM_WORLD)  # CALLER
