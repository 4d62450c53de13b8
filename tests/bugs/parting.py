"""Only rank 0 learns of a setting, which decides about a barrier."""

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank = comm.Get_rank()
options = {"every": 5, "password": "hunter" + str(rank)}


def advance(steps):
    for step in range(1, steps):
        if step % options["every"] == 0 and options["password"]:
            comm.Barrier()
        comm.allreduce(step)


if rank == 0:
    options["every"] = 2
advance(4)
