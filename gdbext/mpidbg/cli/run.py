"""Run a job and report what is wrong with it.

Findings go to standard error.
"""

from __future__ import annotations

import argparse
import os
import re
from functools import partial

from .. import environment
from ..errors import UsageError
from ..run.job import run
from ..run.options import STALL_SECONDS, RunOptions
from ..snapshot.control_block import SitePattern
from ._durations import seconds_in
from ._options import (
    Parser,
    add_ci_options,
    add_mpicc,
    add_reports,
    add_scripts,
    add_source_path,
    reports_of,
    suppressions_of,
)
from ._steering import add_steering, steering_of


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of runs above 0")
    return int(text)


def _size(text: str) -> int:
    if not re.fullmatch(r"\d[\d,]{0,18}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of bytes")
    return int(text.replace(",", ""))


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    parser.takes_all_of_the_environment = True
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="COMMAND",
        help="This is what you would type anyway: mpirun, srun, a script or a plain program.",
    )
    parser.add_argument(
        "--level",
        choices=("record", "check", "watch"),
        type=str.lower,
        metavar="LEVEL",
        help="Choose how much is checked. `record` finds deadlocks and crashes. `check`, the"
        " default, also checks buffers and compares the ranks. `watch` also stops at the"
        " instruction that touches a buffer in flight.",
    )
    parser.add_argument(
        "--sync-sends",
        action="store_true",
        help="Make standard sends synchronous, to show a deadlock that buffering hides.",
    )
    add_steering(parser)
    parser.add_argument(
        "--leaks",
        action="store_true",
        help="Report every handle that is never freed, and not only those that pile up.",
    )
    parser.add_argument(
        "--nans",
        action="store_true",
        help="Name the line that made a NaN or an infinity, once it reaches MPI or the output.",
    )
    parser.add_argument(
        "--uninitialized",
        action="store_true",
        help="Name the first floating-point operation or reduction that uses heap memory which was"
        " never set.",
    )
    parser.add_argument(
        "--all-traps",
        action="store_true",
        help="With `--nans` or `--uninitialized`, trap every floating-point exception, however long"
        " that takes.",
    )
    parser.add_argument(
        "--stop-on-error",
        action="store_true",
        help="End the job at its first error. With `--hold`, stop its ranks there instead.",
    )
    parser.add_argument(
        "--timeout",
        type=partial(seconds_in, option="--timeout"),
        metavar="TIME",
        help="Report where the ranks are and end the command after this long, such as 90 (seconds),"
        " 2h, 1h30m, 01:30:00 or 1-12:00:00. With `--repeat`, each run has this long.",
    )
    parser.add_argument(
        "--stall-after",
        type=partial(seconds_in, option="--stall-after"),
        default=STALL_SECONDS,
        metavar="TIME",
        help="Say who waits for whom once a rank has waited this long."
        f" The default is {STALL_SECONDS:g} s.",
    )
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument(
        "--hold",
        action="store_true",
        help="Keep the job for `mpidbg attach`, instead of ending it, at a deadlock, a crash or an"
        " access to a watched buffer.",
    )
    ending.add_argument(
        "--keep-going",
        action="store_true",
        help="At level `watch`, let the job go on after it has touched a buffer in flight or"
        " overrun a heap block. This cannot be combined with `--hold` or `--stop-on-error`.",
    )
    parser.add_argument(
        "--watch-site",
        dest="watch_sites",
        type=SitePattern.parse,
        action="append",
        default=[],
        metavar="FILE:LINE",
        help="Watch only the requests posted at this line, or in a function that it calls."
        " This implies level `watch`, and may be repeated.",
    )
    parser.add_argument(
        "--watch-size",
        type=_size,
        metavar="BYTES",
        help="Fence only the heap blocks of this size, however long that takes."
        " This implies `--redzones` and level `watch`.",
    )
    parser.add_argument(
        "--repeat",
        type=_count,
        metavar="N",
        help="Run the command up to N times, and show and keep only the first run that fails.",
    )
    parser.add_argument(
        "--no-aslr", action="store_true", help="Turn address randomisation off, as gdb does."
    )
    parser.add_argument(
        "--redzones",
        action="store_true",
        help="Find writes past the end of heap blocks. At level `watch`, stop at the instruction.",
    )
    parser.add_argument(
        "--cores",
        action="store_true",
        help="Write a core file of every rank at a crash, an abort or a hang.",
    )
    add_scripts(parser, "at a crash, an abort or a hang")
    parser.add_argument(
        "--report-dir",
        default=environment.REPORT_DIR.value or ".",
        type=os.path.expanduser,
        metavar="FOLDER",
        help="Save the report and cores of a failed run in this folder, which must exist and be"
        " writable. The default is the current folder.",
    )
    add_reports(parser)
    add_ci_options(parser)
    add_source_path(parser)
    add_mpicc(parser)
    parser.add_argument("--held-start", action="store_true", help=argparse.SUPPRESS)


def _options_of(arguments: argparse.Namespace) -> RunOptions:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError("give the command to run: mpidbg run -- mpirun -n 4 ./app")
    if arguments.watch_sites and arguments.level not in (None, "watch"):
        raise UsageError("--watch-site needs --level watch")
    if (arguments.nans or arguments.uninitialized) and arguments.level == "record":
        raise UsageError("--nans and --uninitialized need level check or watch")
    if arguments.leaks and arguments.level == "record":
        raise UsageError("--leaks needs level check or watch")
    if arguments.all_traps and not (arguments.nans or arguments.uninitialized):
        raise UsageError("--all-traps needs --nans or --uninitialized")
    has_size = arguments.watch_size is not None
    if has_size and arguments.level not in (None, "watch"):
        raise UsageError("--watch-size needs --level watch")
    if arguments.stop_on_error and arguments.keep_going:
        raise UsageError("give either --stop-on-error or --keep-going")
    if arguments.hold and arguments.keep_going:  # one may come from MPIDBG_OPTIONS
        raise UsageError("give either --hold or --keep-going")
    return RunOptions(
        command,
        level=arguments.level or ("watch" if arguments.watch_sites or has_size else "check"),
        mpicc=arguments.mpicc,
        reports=reports_of(arguments),
        suppressions=suppressions_of(arguments),
        timeout=arguments.timeout,
        stall_after=arguments.stall_after,
        sync_sends=arguments.sync_sends,
        hold=arguments.hold,
        stop_on_error=arguments.stop_on_error,
        keep_going=arguments.keep_going,
        watch_sites=arguments.watch_sites,
        watch_size=arguments.watch_size,
        report_folder=arguments.report_dir,
        scripts=arguments.scripts,
        cores=arguments.cores,
        redzones=arguments.redzones or has_size,
        no_aslr=arguments.no_aslr,
        leaks=arguments.leaks,
        nans=arguments.nans,
        all_traps=arguments.all_traps,
        uninitialized=arguments.uninitialized,
        repeat=arguments.repeat,
        steering=steering_of(arguments),
        held_start=arguments.held_start,
    )


def main(arguments: argparse.Namespace) -> int:
    try:
        options = _options_of(arguments)
    except UsageError as error:
        if environment.OPTIONS.value:
            raise UsageError(f"{error} ({environment.OPTIONS.name} gives options too)") from None
        raise
    return run(options)
