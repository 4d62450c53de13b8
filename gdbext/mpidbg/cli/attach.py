"""Open one gdb on every rank of a job, or on its core files.

Any other option is passed on to gdb, such as `-ex COMMAND`, `-x FILE`, `-batch`, `-nx`, `-tui`, or
`-i=mi` for an editor.
"""

from __future__ import annotations

import argparse
import os
import sys

from ..cluster.targets import find_cluster
from ..errors import UsageError
from ..interactive.editor_stream import relay_output
from ..interactive.held_start import debug_command
from ..interactive.prompt import check_options, gdb_command
from ..model.gdb_options import is_for_editor, value_of
from ._options import Parser, add_command_to_start, add_source_path, add_target
from ._steering import add_replay, replay_options


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [GDB OPTIONS] [PID | CORES... | -- COMMAND...]"
    parser.passes_options_to_gdb = True
    add_target(parser, "PID | CORES")
    add_command_to_start(parser)
    parser.add_argument(
        "--only", type=int, metavar="RANK", help="Attach to just this rank of a running job."
    )
    add_replay(parser)
    add_source_path(parser)


def _open_terminal(path: str) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
    except OSError as error:
        raise UsageError(f"cannot write to --tty {path}: {error.strerror}") from error


def main(arguments: argparse.Namespace) -> int:
    options = arguments.gdb_options
    check_options(options)
    for_gdb = [word for option in options for word in option.words]
    for_run = replay_options(arguments)
    if arguments.stop_at:
        for_gdb[:0] = ["-ex", "mpi continue"]
    if arguments.command:
        if arguments.only is not None:
            raise UsageError("--only needs a job that runs; `mpidbg tmux --ranks` starts one")
        terminal = value_of(options, "tty", "t")
        output = _open_terminal(terminal) if terminal else None
        if is_for_editor(options):
            relay_output()
            output = output or sys.stderr.fileno()
        return debug_command(arguments.command, for_run, for_gdb, output)
    # Fail here if there is no such job, rather than give the user an empty prompt.
    cluster, _ = find_cluster(arguments.target, arguments.slurm)
    cluster.close()
    command = gdb_command(arguments.target, for_gdb, arguments.slurm, arguments.only)
    sys.stdout.flush()
    if is_for_editor(options):
        relay_output()
    os.execv(command[0], command)
