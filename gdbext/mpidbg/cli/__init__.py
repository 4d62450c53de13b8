"""The `mpidbg` command."""

from __future__ import annotations

import argparse
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any

from .. import exit_status
from ..errors import MpidbgError, UsageError
from ..output import Reports, drop_unwritten, say
from ..paths import GDB_SCRIPT
from ..run.options import STALL_SECONDS, RunOptions
from ..version import VERSION
from .durations import seconds_in

_STARTING = "With `-- COMMAND...` in place of PID, it starts the job and holds it before your code."
_PID_HELP = "PID is a launcher, an `mpidbg run` or any rank; without it, your only job"


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of runs above 0")
    return int(text)


class _ForGdb(argparse.Action):
    """Keeps gdb's options in the order given, which matters between -ex and -x."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        words = [option, values] if isinstance(values, str) else [option]
        namespace.for_gdb = [*namespace.for_gdb, *words]


def _scripts(arguments: argparse.Namespace) -> list[str]:
    from ..scripting import find_script

    return [find_script(name) for name in arguments.script]


def _reports(arguments: argparse.Namespace) -> Reports:
    """A script may change the folder."""
    return Reports(*(path and os.path.abspath(path) for path in (arguments.json, arguments.html)))


def _run(arguments: argparse.Namespace) -> int:
    from ..run.job import run
    from ..snapshot.control_block import SitePattern

    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        raise UsageError("give the command to run: mpidbg run -- mpirun -n 4 ./app")
    sites = [SitePattern.parse(text) for text in arguments.watch_site]
    if sites and arguments.level not in (None, "watch"):
        raise UsageError("--watch-site needs --level watch")
    if arguments.stop_on_error and arguments.keep_going:
        raise UsageError("give either --stop-on-error or --keep-going")
    timeout = arguments.timeout
    return run(
        RunOptions(
            command,
            level=arguments.level or ("watch" if sites else "check"),
            mpicc=arguments.mpicc,
            reports=_reports(arguments),
            timeout=None if timeout is None else seconds_in(timeout, "--timeout"),
            stall_after=seconds_in(arguments.stall_after, "--stall-after"),
            sync_sends=arguments.sync_sends,
            hold=arguments.hold,
            stop_on_error=arguments.stop_on_error,
            keep_going=arguments.keep_going,
            watch_sites=sites,
            report_folder=arguments.report_dir,
            scripts=_scripts(arguments),
            cores=arguments.cores,
            redzones=arguments.redzones,
            no_aslr=arguments.no_aslr,
            repeat=arguments.repeat,
            held_start=arguments.held_start,
        )
    )


def _attach(arguments: argparse.Namespace) -> int:
    from ..cluster.targets import find_cluster
    from ..interactive.held_start import debug_command
    from ..snapshot.gdb_client import gdb_command

    if arguments.to_start and arguments.only is not None:
        raise UsageError("--only needs a job that runs; `mpidbg tmux --ranks` starts one")
    if arguments.to_start:
        return debug_command(arguments.to_start, arguments.for_gdb)
    find_cluster(arguments.target, arguments.slurm)[
        0
    ].close()  # or the user gets a prompt for nothing
    command = gdb_command(arguments.target, arguments.for_gdb, arguments.slurm, arguments.only)
    sys.stdout.flush()
    os.execv(command[0], command)


def _tmux(arguments: argparse.Namespace) -> int:
    from ..interactive.tmux import tmux

    return tmux(arguments.target, arguments.to_start, arguments.slurm, arguments.ranks)


def _inspect(arguments: argparse.Namespace) -> int:
    from .inspect import inspect

    return inspect(
        arguments.target,
        arguments.slurm,
        _reports(arguments),
        not arguments.no_stacks,
        _scripts(arguments),
    )


def _valgrind(arguments: argparse.Namespace) -> int:
    from .valgrind import valgrind

    return valgrind(arguments.logs, Reports(arguments.json))


def _ps(_: argparse.Namespace) -> int:
    from .inspect import list_jobs

    return list_jobs()


def _doctor(arguments: argparse.Namespace) -> int:
    from .doctor import doctor

    return doctor(arguments.mpicc)


def _gdb_script(_: argparse.Namespace) -> int:
    print(GDB_SCRIPT, flush=True)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mpidbg",
        description="Finds the guilty line in an MPI job, with no rebuild.",
        epilog="Exit status: 124 at --timeout; 66 with any error found; otherwise the job's own;"
        " 2 for wrong usage; 125 when mpidbg itself fails.",
    )
    parser.add_argument("--version", action="version", version=f"mpidbg {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, action: Any, summary: str, **options: Any) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, **options
        )
        command.set_defaults(action=action)
        return command

    run = add(
        "run", _run, "run a job and report what is wrong", usage="%(prog)s [OPTIONS] -- COMMAND..."
    )
    run.add_argument(
        "--level",
        choices=("record", "check", "watch"),
        type=str.lower,
        help="record: calls and requests only; check (the default): buffers too;"
        " watch: stop at the instruction that touches one",
    )
    run.add_argument(
        "--watch-site",
        metavar="FILE:LINE",
        action="append",
        default=[],
        help="watch only the requests posted at this line, or in what it calls; may be repeated",
    )
    run.add_argument(
        "--sync-sends",
        action="store_true",
        help="make standard sends synchronous, to show deadlocks that buffering hides",
    )
    run.add_argument(
        "--stop-on-error",
        action="store_true",
        help="end the job at its first error; with --hold, stop its ranks there",
    )
    run.add_argument(
        "--timeout",
        metavar="TIME",
        help="report and end the job after this long: seconds, 2h, 1h30m, 01:30:00 or 1-12:00:00",
    )
    run.add_argument(
        "--stall-after",
        default=f"{STALL_SECONDS:g}s",
        metavar="TIME",
        help="say who waits for whom once a rank has waited this long (default: %(default)s)",
    )
    run.add_argument(
        "--repeat",
        type=_count,
        metavar="N",
        help="run it up to N times, and show and keep only the first run that fails",
    )
    run.add_argument(
        "--no-aslr", action="store_true", help="turn address randomisation off, as gdb does"
    )
    run.add_argument(
        "--redzones", action="store_true", help="find writes past the end of heap blocks"
    )
    run.add_argument(
        "--cores",
        action="store_true",
        help="write every rank's core at a crash, an abort or a hang",
    )
    run.add_argument(
        "--report-dir",
        metavar="FOLDER",
        default=os.environ.get("MPIDBG_REPORT_DIR") or ".",
        help="where a run with findings saves its report and cores (default: here)",
    )
    ending = run.add_mutually_exclusive_group()
    ending.add_argument(
        "--hold", action="store_true", help="keep the job for `mpidbg attach` instead of ending it"
    )
    ending.add_argument(
        "--keep-going",
        action="store_true",
        help="at level watch, run on after a guilty instruction",
    )
    run.add_argument("--held-start", action="store_true", help=argparse.SUPPRESS)
    run.add_argument("command", nargs=argparse.REMAINDER, help="mpirun ..., srun ..., or a script")

    attach = add("attach", _attach, "open one gdb on every rank of a job", epilog=_STARTING)
    attach.add_argument("--only", type=int, metavar="RANK", help="attach to just this rank")
    attach.set_defaults(for_gdb=[])
    attach.add_argument(
        "-batch", "--batch", action=_ForGdb, nargs=0, help="quit after the commands"
    )
    attach.add_argument("-nx", "--nx", action=_ForGdb, nargs=0, help="skip your .gdbinit")
    attach.add_argument("-ex", "--ex", action=_ForGdb, metavar="COMMAND", help="run a gdb command")
    attach.add_argument("-x", action=_ForGdb, metavar="FILE", help="run a gdb or Python script")

    inspect = add(
        "inspect", _inspect, "look at a running job, which then runs on, or at a report or cores"
    )
    inspect.add_argument("--no-stacks", action="store_true", help="never stop the ranks")

    valgrind = add("valgrind", _valgrind, "fold memcheck's logs, and set MPI's noise aside")
    valgrind.add_argument(
        "logs", nargs="+", metavar="LOGS", help="text or XML; - is standard input"
    )
    valgrind.add_argument("--json", metavar="FILE", help="also write the report as JSON")

    tmux = add("tmux", _tmux, "open a tmux pane with a gdb for each rank", epilog=_STARTING)
    tmux.add_argument("target", nargs="*", metavar="PID", help=_PID_HELP)
    tmux.add_argument(
        "--ranks", default="all", help="which get a pane: all, a set like 0,3-5, or suspects"
    )

    add("ps", _ps, "list your jobs on this node")
    doctor = add("doctor", _doctor, "say what works on this machine, and how to fix the rest")
    add("gdb-script", _gdb_script, "print the path of mpidbg.py, for gdb -x")

    attach.add_argument("target", nargs="*", metavar="PID|CORES", help=_PID_HELP)
    inspect.add_argument("target", nargs="*", metavar="PID|REPORT|CORES", help=_PID_HELP)
    for command in attach, inspect, tmux:
        command.add_argument(
            "--slurm", metavar="JOB", help="the id of a Slurm job, in place of PID"
        )
    for command in run, inspect:
        command.add_argument("--json", metavar="FILE", help="also write the report as JSON")
        command.add_argument("--html", metavar="FILE", help="also write it as one web page")
        command.add_argument(
            "--script",
            metavar="FILE.py",
            action="append",
            default=[],
            help="run this with the job as `job`"
            + ", at a crash, an abort or a hang" * (command is run),
        )
    for command in run, doctor:
        command.add_argument(
            "--mpicc",
            metavar="PATH",
            default=os.environ.get("MPIDBG_MPICC"),
            help="the C compiler of the job's MPI, where mpidbg picks the wrong one",
        )
    return parser


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser, to_start = _parser(), None
    if words[:1] in (["attach"], ["tmux"]) and "--" in words:
        words, to_start = words[: words.index("--")], words[words.index("--") + 1 :]
    arguments = parser.parse_args(words, argparse.Namespace(to_start=to_start))
    if to_start is not None and (not to_start or arguments.target or arguments.slurm):
        parser.error("give either a job that runs, or -- and a command to start")
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # a job may have millions of records, and they form few cycles
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    try:
        status: int = arguments.action(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (MpidbgError, OSError) as error:
        say(str(error))
        return exit_status.USAGE if isinstance(error, UsageError) else exit_status.FAILED
    except Exception:  # a bug of ours, whose status must not pass for the job's
        sys.excepthook(*sys.exc_info())
        return exit_status.FAILED
    finally:
        drop_unwritten()
    return status
