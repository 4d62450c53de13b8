"""Hangs below every sort of frame that CPython has, with names in every width of text."""

from mpi4py import MPI


def receive():
    MPI.COMM_WORLD.Recv(bytearray(1), source=0)  # RECEIVE


def größe():
    receive()  # LATIN


def 受信():
    yield größe()  # GENERATOR


class Halo:
    def __init__(self, is_last):
        if is_last:
            next(受信())  # CONSTRUCTOR


# Each of these is likely to get the address of the one before, which has been freed.
for line in range(50):
    exec(compile("\n" * line + "MPI.COMM_WORLD.Barrier()", "generated", "exec"))

# From 3.13, a class that has been called often gets a hidden frame around its __init__.
for count in range(100):
    Halo(count == 99)  # MODULE
