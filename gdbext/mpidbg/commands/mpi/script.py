"""`mpi script`."""

from __future__ import annotations

from argparse import Namespace

import gdb

from ...scripting import find_script, run_scripts
from .. import session
from ..arguments import Parser
from ..base import Command


class Script(Command):
    """Run a Python script, which gets the job as `job`."""

    name = "script"
    covers_job = True
    completer = gdb.COMPLETE_FILENAME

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
