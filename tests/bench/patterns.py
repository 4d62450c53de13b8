"""The pattern "exchange" of patterns.c, through mpi4py: patterns.py arrays|objects BYTES."""

import sys

import numpy
from mpi4py import MPI

ENOUGH = 0.2

comm = MPI.COMM_WORLD
peer = (comm.rank + 1) % comm.size
count = int(sys.argv[2]) // 8
pairs = 4 if count > 1 else 32
sent = [numpy.ones(count) for _ in range(pairs)]
received = [numpy.ones(count) for _ in range(pairs)]
payload = b"x" * (8 * count)


def arrays():
    requests = [comm.Irecv(one, peer, tag) for tag, one in enumerate(received)]
    requests += [comm.Isend(one, peer, tag) for tag, one in enumerate(sent)]
    MPI.Request.Waitall(requests)


def objects():
    requests = [comm.isend(payload, peer, tag) for tag in range(pairs)]
    for tag in range(pairs):
        comm.recv(source=peer, tag=tag)
    MPI.Request.waitall(requests)


step = {"arrays": arrays, "objects": objects}[sys.argv[1]]
rounds, seconds = 1, 0
while seconds < ENOUGH:
    rounds *= 2
    began = MPI.Wtime()
    for _ in range(rounds):
        step()
    seconds = comm.allreduce(MPI.Wtime() - began, MPI.MAX)
if comm.rank == 0:
    print("seconds", seconds / rounds)
