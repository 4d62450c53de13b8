"""Print the calls in a trace, or the raw records of the ranks' states.

For a state, the names are those of the shim's headers in cshim/contract/, and fields that are zero
are left out. The ranks are not stopped, and only those on this node are read.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from .. import exit_status
from ..errors import DamagedError
from ..output import say, show
from ..rankset import select_ranks
from ..read.processes.raw_states import open_raw_state, state_paths
from ..read.state.raw import TABLES, RawState
from ..render.raw_records import header_lines, record_lines
from ..trace.folder import Trace, is_trace
from ..trace.listing import trace_lines
from ._options import Parser

_PARTS = ["header", *TABLES]
_LINES_AT_ONCE = 1000  # a table may have a million records


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [TRACE | PID | STATE... | CORES... | FOLDER]"
    parser.add_argument(
        "target",
        nargs="*",
        metavar="TRACE | PID | STATE | CORE | FOLDER",
        help="PID is the process id of the launcher, of `mpidbg run` or of any rank."
        " Leave it out if you have only one job. A folder stands for the states or cores in it.",
    )
    parser.add_argument(
        "-r", "--ranks", default="all", help="Print only these ranks, such as 0-3,7."
    )
    parser.add_argument(
        "-t",
        "--table",
        dest="tables",
        action="append",
        choices=_PARTS,
        metavar="TABLE",
        help=f"Print only this table: {', '.join(_PARTS)}. May be repeated.",
    )


def _complain(path: Path, problem: object) -> None:
    say(f"{path}: {problem}")


def _lines(path: Path, state: RawState, parts: Collection[str]) -> Iterator[str]:
    yield f"rank {state.header.rank}: {path}"
    if "header" in parts:
        yield from header_lines(state.header_record())
    for name in TABLES:
        if name in parts:
            for index, record in state.table(name):
                yield from record_lines(f"{name}[{index}]", record)


def _show_all(lines: Iterator[str]) -> None:
    while some := list(islice(lines, _LINES_AT_ONCE)):
        show(some, sys.stdout)


def _dump_trace(folder: str, ranks: str) -> int:
    trace = Trace(folder)
    trace.require_ranks()
    _show_all(trace_lines(trace, select_ranks(ranks, {own.rank for _, own in trace.rank_traces()})))
    for problem in trace.problems():
        say(problem)
    return 0


def main(arguments: argparse.Namespace) -> int:
    if len(arguments.target) == 1 and is_trace(arguments.target[0]):
        return _dump_trace(arguments.target[0], arguments.ranks)
    states: dict[Path, RawState] = {}
    for path in state_paths(arguments.target):
        try:
            states[path] = open_raw_state(path, partial(_complain, path))
        except (DamagedError, OSError) as error:
            _complain(path, getattr(error, "strerror", error))
    if not states:
        return exit_status.FAILED
    ranks = {path: state.header.rank for path, state in states.items()}
    chosen = select_ranks(arguments.ranks, set(ranks.values()))
    for path in sorted(states, key=ranks.__getitem__):
        if ranks[path] in chosen:
            _show_all(_lines(path, states[path], arguments.tables or _PARTS))
    return 0
