"""Print a script with which the shell completes mpidbg's commands and options.

Put `eval "$(mpidbg completion bash)"` in ~/.bashrc, or its like after compinit in ~/.zshrc.
"""

from __future__ import annotations

import argparse

import shtab

from .. import analysis  # noqa: F401 (a check may declare its kind in its own file)
from ..model.kinds import REGISTRY
from ._options import Parser
from ._parsers import main_parser, subcommand_parser, subcommands

_FILES = {"FILE", "PATH", "REPORT", "REPORTS", "CORES", "LOGS", "STATE"}
_COMMANDS = {"bash": "_mpidbg_command_or_file", "zsh": "_mpidbg_command"}
_PREAMBLES = {
    "bash": """
_mpidbg_command_or_file() {
  [[ ${COMP_WORDS[COMP_CWORD - 1]} != -- || $1 == */* ]] || compgen -c -- "$1"
  compgen -f -- "$1"
}
""",
    "zsh": """
_mpidbg_command() {
  [[ $words[1] != -- ]] || { shift words; (( CURRENT-- )) }
  _normal
}
""",
}


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "shell", choices=("bash", "zsh"), type=str.lower, help="This is your shell."
    )


def _completer(action: argparse.Action) -> dict[str, str] | None:
    """By what the help calls its value, so that a new option needs no list."""
    names = set(str(action.metavar or "FILE").removesuffix(".py").split(" | "))
    if action.choices or action.nargs == 0 or (action.option_strings and not action.metavar):
        return None
    if action.nargs == argparse.REMAINDER:
        return _COMMANDS
    if names == {"FOLDER"}:
        return {"bash": "_shtab_compgen_dirs", "zsh": "_files -/"}
    is_file = names & _FILES or not (action.option_strings or names == {"PID"})
    return {"bash": "_shtab_compgen_files", "zsh": "_files"} if is_file else None


def main(arguments: argparse.Namespace) -> int:
    parsers = {name: subcommand_parser(name) for name in subcommands()}
    for action in (action for parser in parsers.values() for action in parser._actions):
        if action.metavar == "KIND":
            action.choices = sorted(REGISTRY)
        if completer := _completer(action):
            vars(action)["complete"] = completer
    preamble = _PREAMBLES[arguments.shell]
    print(shtab.complete(main_parser(parsers), arguments.shell, preamble=preamble), flush=True)
    return 0
