"""Open one gdb on every rank of a job, or on its core files."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from ..cluster.targets import find_cluster
from ..errors import UsageError
from ..interactive.held_start import debug_command
from ..interactive.prompt import gdb_command
from ._options import Parser, add_command_to_start, add_target


class _ForGdb(argparse.Action):
    """Keeps gdb's options in the order given, which matters between -ex and -x."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        words = [option, values] if isinstance(values, str) else [option]
        namespace.for_gdb = [*namespace.for_gdb, *words]


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [PID | CORES... | -- COMMAND...]"
    add_target(parser, "PID | CORES")
    add_command_to_start(parser)
    parser.add_argument(
        "--only", type=int, metavar="RANK", help="Attach to just this rank of a running job."
    )
    parser.set_defaults(for_gdb=[])
    parser.add_argument("-ex", "--ex", action=_ForGdb, metavar="COMMAND", help="Run a gdb command.")
    parser.add_argument("-x", action=_ForGdb, metavar="FILE", help="Run a gdb or Python script.")
    parser.add_argument(
        "-batch", "--batch", action=_ForGdb, nargs=0, help="Quit after the commands and scripts."
    )
    parser.add_argument("-nx", "--nx", action=_ForGdb, nargs=0, help="Do not read your `.gdbinit`.")


def main(arguments: argparse.Namespace) -> int:
    if arguments.command:
        if arguments.only is not None:
            raise UsageError("--only needs a job that runs; `mpidbg tmux --ranks` starts one")
        return debug_command(arguments.command, arguments.for_gdb)
    # Fail here if there is no such job, rather than give the user an empty prompt.
    cluster, _ = find_cluster(arguments.target, arguments.slurm)
    cluster.close()
    command = gdb_command(arguments.target, arguments.for_gdb, arguments.slurm, arguments.only)
    sys.stdout.flush()
    os.execv(command[0], command)
