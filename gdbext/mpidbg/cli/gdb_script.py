"""Print the path of `mpidbg.py`, for `gdb -x`."""

import argparse

from ..paths import GDB_SCRIPT


def main(_: argparse.Namespace) -> int:
    print(GDB_SCRIPT, flush=True)
    return 0
