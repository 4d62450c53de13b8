"""The `mpidbg` command.

Each public module of this package is the subcommand of its name. Its docstring is the help, its
`add_arguments(parser)` declares any options, and its `main(arguments)` returns the exit status.
Only the subcommand that runs is imported.
"""

from __future__ import annotations

import io
import logging
import shlex
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import exit_status, log
from ..errors import MpidbgError, UsageError
from ..garbage import collect_seldom
from ..model.launcher_names import LAUNCHER
from ..output import drop_unwritten, say
from ..phrases import hint
from ..version import VERSION
from ._parsers import main_parser, subcommand_parser, subcommands, summary

__all__ = ["main", "subcommand_parser", "subcommands", "summary"]

_log = logging.getLogger(__name__)


def _without_editors_order(words: Sequence[str]) -> Sequence[str]:
    """VS Code puts --interpreter=mi before the words that it is given, and --tty after them."""
    if not (len(words) > 1 and words[0].startswith("--interpreter=") and words[1] == "attach"):
        return words
    end = len(words) - words[-1].startswith("--tty=")
    return ["attach", words[0], *words[end:], *words[2:end]]


def _refuse(words: Sequence[str]) -> NoReturn:
    """Words that do not start with a subcommand."""
    parser = main_parser()
    if not words:
        parser.exit(exit_status.USAGE, parser.format_help())
    if words[0] == "--" or "/" in words[0] or LAUNCHER.fullmatch(words[0]):
        command = shlex.join(words[1:] if words[0] == "--" else words) or "COMMAND"
        raise UsageError(f"{words[0]!r} is no command of mpidbg; try `mpidbg run -- {command}`")
    if not words[0].startswith("-"):
        advice = hint(words[0].lower(), subcommands(), "`mpidbg --help` lists them")
        raise UsageError(f"{words[0]!r} is no command of mpidbg; {advice}")
    parser.parse_known_args([words[0], "run"])  # prints the help or the version, and exits
    parser.error("the command must come first, and its options after it")


def _run(words: Sequence[str]) -> int:
    words = _without_editors_order(words)
    if words and words[0] == "help":
        words = [*words[1:2], "--help"]
    if not words or words[0] not in subcommands():
        _refuse(words)
    arguments = subcommand_parser(words[0]).parse_command_line(words[1:])
    if arguments.verbose:
        log.enable()
        _log.debug("mpidbg %s %s, in Python %s", VERSION, words[0], sys.version.split()[0])
    status: int = arguments.main(arguments)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    collect_seldom()
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (MpidbgError, OSError) as error:
        say(str(error))
        return exit_status.USAGE if isinstance(error, UsageError) else exit_status.FAILED
    except Exception as error:  # its status must not pass for the job's
        _log.debug("internal error", exc_info=True)
        cause = " ".join(str(error).split())
        say(f"a bug in mpidbg: {type(error).__name__}: {cause}; --verbose shows where")
        return exit_status.FAILED
    finally:
        drop_unwritten()
