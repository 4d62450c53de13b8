"""A bug that comes after very many Python stacks, or in code at the address of older code."""

import sys

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_SELF
out, into = np.zeros(1), np.zeros(1)


def exchange():
    comm.Sendrecv(out, 0, recvbuf=into)


def overwrite():
    request = comm.Isend(out, 0)  # POSTED
    out[0] += 1
    comm.Recv(into)
    request.Wait()


def walk(leaves, action):
    if leaves == 1:
        action()  # LEAF
        return
    first = -(-leaves // 3)
    second = -(-(leaves - first) // 2)
    walk(first, action)
    walk(second, action)
    if leaves > 2:
        walk(leaves - first - second, action)


def recursion():
    walk(100_000, exchange)
    walk(1, overwrite)  # AFTER THE TREE


def deep_stack(depth=40):
    return deep_stack(depth - 1) if depth else overwrite()


def reused_code():
    for line in range(1, 51):
        text = (
            "\n" * (line - 1) + "r = comm.Isend(out, 0); out[0] += step; comm.Recv(into); r.Wait()"
        )
        exec(compile(text, "generated.py", "exec"), {**globals(), "step": line // 50})


def long_names():
    for number in range(100):
        exec(compile("exchange()", f"{number:02000}.py", "exec"))
    overwrite()


globals()[sys.argv[1]]()
