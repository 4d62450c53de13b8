"""The options that several subcommands share."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import environment, log
from ..errors import UsageError
from ..model.gdb_options import split_options
from ..model.suppressions import Suppressions
from ..output import Reports, is_stream
from ..phrases import hint
from ..report.suppression_file import load_suppressions


class _HintingParser(argparse.ArgumentParser):
    def parse_all(self, words: Sequence[str], given: argparse.Namespace) -> argparse.Namespace:
        arguments, unknown = self.parse_known_args(words, given)
        if unknown:
            advice = hint(unknown[0].partition("=")[0], self._option_string_actions, "")
            self.error(f"unrecognized arguments: {' '.join(unknown)}; {advice}".rstrip("; "))
        return arguments


class _VariableParser(_HintingParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{environment.OPTIONS.name}: {message}")


class Parser(_HintingParser):
    """Can take `-- COMMAND...` in place of other positional arguments, which argparse cannot."""

    starts_jobs = False
    passes_options_to_gdb = False
    judges_findings = False  # so it takes --suppressions and --fail-on from MPIDBG_OPTIONS
    takes_all_of_the_environment = False

    def _from_environment(self) -> argparse.Namespace | None:
        variable = environment.OPTIONS
        if not (self.judges_findings and variable.value):
            return None
        parser = _VariableParser(
            add_help=False,
            allow_abbrev=False,
            parents=[self] if self.takes_all_of_the_environment else [],
        )
        try:
            words = shlex.split(variable.value)
        except ValueError as error:
            parser.error(str(error).lower())
        if not self.takes_all_of_the_environment:
            _add_judging(parser)
            return parser.parse_known_args(words)[0]
        arguments = parser.parse_all(words, argparse.Namespace())
        if arguments.command:
            parser.error(f"{arguments.command[0]!r} is not an option")
        return arguments

    def _parse_options(self, words: Sequence[str]) -> argparse.Namespace:
        if not self.passes_options_to_gdb:
            return self.parse_all(words, self._from_environment() or argparse.Namespace())
        for_gdb, ours = split_options(words, self._option_string_actions)
        return self.parse_all(ours, argparse.Namespace(gdb_options=for_gdb))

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


def _add_judging(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suppressions",
        action="append",
        default=[],
        type=os.path.expanduser,
        metavar="FILE",
        help="Set aside the findings that this file lists. May be repeated.",
    )
    parser.add_argument(
        "--fail-on",
        choices=("error", "warning"),
        default="error",
        type=str.lower,
        metavar="SEVERITY",
        help="Exit with 66 at a finding of this severity or worse: `error`, the default, or"
        " `warning`.",
    )


def add_ci_options(parser: Parser) -> None:
    parser.judges_findings = True
    _add_judging(parser)
    parser.add_argument(
        "--write-suppressions",
        metavar="FILE",
        help="Add the errors and warnings that are found to this file, for `--suppressions`.",
    )
    parser.add_argument("--sarif", metavar="FILE", help="Also write the findings as SARIF.")
    parser.add_argument("--junit", metavar="FILE", help="Also write the findings as JUnit XML.")


def shared_suppressions() -> list[str]:
    """The files that MPIDBG_OPTIONS gives to every run of a suite."""
    parser = Parser()
    add_ci_options(parser)
    paths: list[str] = parser.parse_command_line([]).suppressions
    return paths


def suppressions_of(arguments: argparse.Namespace) -> Suppressions:
    """A file that `--write-suppressions` is about to make counts as empty."""
    written = os.path.realpath(os.path.expanduser(arguments.write_suppressions or os.devnull))
    return load_suppressions(
        path
        for path in arguments.suppressions
        if os.path.exists(path) or os.path.realpath(path) != written
    )


def reports_of(arguments: argparse.Namespace, inputs: Iterable[str | Path] = ()) -> Reports:
    """The paths are made absolute, since a user's script may change the current folder."""
    names = "json", "html", "sarif", "junit", "write_suppressions"
    given = [getattr(arguments, name, None) for name in names]
    json, html, sarif, junit, suppressions = (
        path and os.path.abspath(os.path.expanduser(path)) for path in given
    )
    read = {os.path.realpath(path) for path in (*inputs, *arguments.suppressions)}
    for option, path in zip(names, (json, html, sarif, junit)):
        if path and os.path.isfile(path) and os.path.realpath(path) in read:
            raise UsageError(f"--{option} would replace {path}, which is to be read")
    options: dict[str, str] = {}
    for name, path in zip(names, (json, html, sarif, junit, suppressions)):
        if path and not is_stream(path):
            option = f"--{name.replace('_', '-')}"
            if (other := options.setdefault(os.path.realpath(path), option)) != option:
                raise UsageError(f"{other} and {option} both name {path}; give each its own file")
    return Reports(json, html, sarif, junit, suppressions, arguments.fail_on)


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
        type=os.path.expanduser,
        metavar="PATH",
        help="Use this C compiler of the job's MPI, in case mpidbg picks the wrong one.",
    )
