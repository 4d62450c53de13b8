"""The `mpidbg` command.

Each public module of this package is the subcommand of its name. Its docstring is the help, its
`add_arguments(parser)` declares any options, and its `main(arguments)` returns the exit status.
Only the subcommand that runs is imported.
"""

from __future__ import annotations

import io
import logging
import signal
import sys
from collections.abc import Sequence

from .. import exit_status, log
from ..errors import MpidbgError, UsageError
from ..garbage import collect_seldom
from ..output import drop_unwritten, say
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


def _run(words: Sequence[str]) -> int:
    words = _without_editors_order(words)
    if not words or words[0] not in subcommands():
        parser = main_parser()
        parser.parse_args(words)  # prints the help, the version or what is wrong, and exits
        parser.error("the command must come first")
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
