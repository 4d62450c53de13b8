"""The options that several subcommands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any

from .. import environment, log
from ..model.gdb_options import split_options
from ..output import Reports


class Parser(argparse.ArgumentParser):
    """Can take `-- COMMAND...` in place of other positional arguments, which argparse cannot."""

    starts_jobs = False
    passes_options_to_gdb = False

    def _parse_options(self, words: Sequence[str]) -> argparse.Namespace:
        if not self.passes_options_to_gdb:
            return self.parse_args(words)
        for_gdb, ours = split_options(words, self._option_string_actions)
        return self.parse_args(ours, argparse.Namespace(gdb_options=for_gdb))

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        if not (self.starts_jobs and "--" in words):
            return self._parse_options(words)
        end = words.index("--")
        arguments = self._parse_options(words[:end])
        arguments.command = words[end + 1 :]
        if not arguments.command or arguments.target or arguments.slurm:
            self.error("give either a job that runs, or -- and a command to start")
        return arguments


def add_verbose(parser: Parser) -> None:
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        default=log.is_requested(),
        help="Log what mpidbg does to standard error, with the traceback of any bug of its own.",
    )


def add_target(parser: Parser, metavar: str) -> None:
    parser.add_argument(
        "target",
        nargs="*",
        metavar=metavar,
        help="PID is the process id of the launcher, of `mpidbg run` or of any rank."
        " Leave it out if you have only one job.",
    )
    parser.add_argument("--slurm", metavar="JOB", help="Use this Slurm job in place of a PID.")


def add_command_to_start(parser: Parser) -> None:
    parser.starts_jobs = True
    parser.set_defaults(command=[])
    parser.epilog = (
        "With `-- COMMAND...` in place of PID, it starts the job and holds it before your code."
    )


class _SourcePath(argparse.Action):
    """Sets the variable, which reaches gdb, the panes and the other nodes."""

    def __call__(self, parser: Any, namespace: Any, given: Any, option: Any = None) -> None:
        folder = os.path.abspath(os.path.expanduser(given))
        if not os.path.isdir(folder):
            raise argparse.ArgumentError(self, f"{given!r} is not a folder")
        if ":" in folder or not folder.isprintable():
            raise argparse.ArgumentError(self, f"gdb cannot search {folder!r}; make a link to it")
        namespace.source_path = [*namespace.source_path, folder]
        os.environ[environment.SOURCE_PATH.name] = ":".join(namespace.source_path)


def add_source_path(parser: Parser) -> None:
    parser.add_argument(
        "--source-path",
        action=_SourcePath,
        default=[],
        metavar="FOLDER",
        help="Look here for sources that have moved since the build. May be repeated.",
    )


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", metavar="FILE", help="Also write the report as JSON.")


def add_reports(parser: Parser) -> None:
    add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="Also write the report as one web page.")


def reports_of(arguments: argparse.Namespace) -> Reports:
    """The paths are made absolute, since a user's script may change the current folder."""
    return Reports(*(path and os.path.abspath(path) for path in (arguments.json, arguments.html)))


def _script(name: str) -> str:
    from ..scripting import find_script

    return find_script(name)


def add_scripts(parser: Parser, when: str) -> None:
    parser.add_argument(
        "--script",
        dest="scripts",
        type=_script,
        action="append",
        default=[],
        metavar="FILE.py",
        help=f"Run this Python script {when}, with the job as `job`. May be repeated.",
    )


def add_mpicc(parser: Parser) -> None:
    parser.add_argument(
        "--mpicc",
        default=environment.MPICC.value or None,
        metavar="PATH",
        help="Use this C compiler of the job's MPI, in case mpidbg picks the wrong one.",
    )
