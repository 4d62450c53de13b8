"""Rank 1 fails in the way that the first argument names. The second is a library of the user's."""

# ruff: noqa: F841

import ctypes
import json
import os
import sys

from mpi4py import MPI


def fail(way, address, word):
    token = os.environ["API_TOKEN"]
    sizes = {"cells": [1, 2]}
    if way == "fault":
        ctypes.string_at(address)  # FAULT
    elif way == "extension":
        ctypes.CDLL(sys.argv[2]).store(address)
    else:
        json.loads("{" * address)  # RAISE


if MPI.COMM_WORLD.rank == 1:
    login = {"password": "".join(reversed("slohtuoe"))}
    fail(sys.argv[1], 8, login["password"])
MPI.COMM_WORLD.Barrier()
