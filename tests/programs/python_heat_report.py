"""python_heat.py imports this late, in a thread."""

import os


def write(rank, total):
    os.write(1, f"rank {rank} has {total}\n".encode())  # WRITE
