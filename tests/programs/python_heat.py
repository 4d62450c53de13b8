"""Heat flow along a rod. It needs no numpy, so that it runs on every Python."""

import os
import sys
import threading
import time
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size  # FIRST


def exchange(u):
    ghost = comm.sendrecv(  # EXCHANGE
        u[-2],
        (rank + 1) % size,
    )
    u[0] = ghost  # GHOST


def relax(u, dt):
    # COMMENT
    change = [dt * (u[i - 1] - 2 * u[i] + u[i + 1]) for i in range(1, len(u) - 1)]  # CHANGE
    for i, amount in enumerate(change, 1):  # LOOP
        u[i] += amount  # UPDATE
    return max(change)  # RETURN


def solve(steps):
    sys.settrace(sys.gettrace())  # as doctest does, which must not end our tracing
    u = array("d", [rank] * 300)
    settings = {"dt": 0.25, "marks": [0] * 250 + [rank]}
    for step in range(steps):  # STEPS
        exchange(u)  # CALL
        largest = step, relax(u, settings["dt"])  # RELAX
    return sum(u), largest  # SOLVED


def report(total):
    import python_heat_report  # IMPORT

    python_heat_report.write(rank, total)


def idle(gate):
    turns = 0
    print("ready", flush=True)
    while not os.path.exists(gate):
        turns += 1  # IDLE
        time.sleep(0.002)


if sys.argv[1:] and rank == 1:
    idler = threading.Thread(target=idle, args=sys.argv[1:])
    idler.start()
    idler.join()
writer = threading.Thread(target=report, args=[solve(6)[0]])
writer.start()
writer.join()
comm.Barrier()  # END
