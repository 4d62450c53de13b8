"""`mpi script`."""

from __future__ import annotations

import glob
from argparse import Namespace

import gdb

from ...scripting import bundled_scripts, find_script, run_scripts
from .. import session
from ..arguments import Parser
from ..base import Command


class Script(Command):
    """Run a Python script, which gets the job as `job`."""

    name = "script"
    covers_job = True

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            "path",
            type=find_script,
            metavar="FILE",
            help="FILE is your own script, or one of the bundled ones: `nan_in_buffers`,"
            " `odd_one_out`, `first_difference` or `ghost_cells`. The script gets any words"
            " after it in `sys.argv`.",
        )

    def run(self, arguments: Namespace) -> None:
        run_scripts([arguments.path], session.required().examine())

    def complete_positional(self, text: str) -> int | list[str]:
        names = [name for name in bundled_scripts() if name.startswith(text)]
        return names if names and not glob.glob(f"{glob.escape(text)}*") else gdb.COMPLETE_FILENAME
