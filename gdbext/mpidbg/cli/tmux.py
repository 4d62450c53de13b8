"""Open a tmux pane with a gdb for each rank."""

from __future__ import annotations

import argparse

from ..interactive.tmux import tmux
from ._options import Parser, add_command_to_start, add_source_path, add_target
from ._steering import add_replay, replay_options


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [PID | -- COMMAND...]"
    add_target(parser, "PID")
    add_command_to_start(parser)
    parser.add_argument(
        "--ranks",
        default="all",
        help="Open panes for these ranks: `all` (the default), a set like `0,3-5`, or `suspects`.",
    )
    add_replay(parser)
    add_source_path(parser)


def main(arguments: argparse.Namespace) -> int:
    for_run = replay_options(arguments)
    return tmux(arguments.target, arguments.command, for_run, arguments.slurm, arguments.ranks)
