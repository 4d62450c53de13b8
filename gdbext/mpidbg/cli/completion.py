"""Print a script with which the shell completes mpidbg's commands and options.

Put `eval "$(mpidbg completion bash)"` in ~/.bashrc, or its like after compinit in ~/.zshrc.
"""

from __future__ import annotations

import argparse
import re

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
_mpidbg() { # bash makes three words of --option=value, and shtab expects two
  local words=() word
  for word in "${COMP_WORDS[@]:0:COMP_CWORD}"; do
    [[ $word == = && ${words[*]: -1} == --?* ]] || words+=("$word")
  done
  words+=("${COMP_WORDS[COMP_CWORD]#=}")
  local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1))
  _shtab_mpidbg
}
""",
    "zsh": """
_mpidbg_command() {
  [[ $words[1] != -- ]] || { shift words; (( CURRENT-- )) }
  _normal
}
_mpidbg_command_or_file() {
  local dashes=$words[(i)--]
  (( dashes < CURRENT )) || { _files; return }
  shift $dashes words; (( CURRENT -= dashes ))
  _normal
}
""",
}
_CORRECTIONS = {
    "bash": [(r"-F _shtab_mpidbg\b", "-F _mpidbg")],
    "zsh": [
        (r'^  "\(\*\)::?', '  "*:'),  # or only the first of a list of arguments is completed
        (r'^(  [^[\n]*--[\w-]+)(?=(}")?\[.*\]:)', r"\1="),  # a value may follow an equals sign
    ],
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
    for parser in parsers.values():
        for action in parser._actions:
            if action.metavar == "KIND":
                action.choices = sorted(REGISTRY)
            if parser.starts_jobs and action.dest == "target":
                vars(action)["complete"] = dict.fromkeys(_PREAMBLES, "_mpidbg_command_or_file")
            elif completer := _completer(action):
                vars(action)["complete"] = completer
            if isinstance(action.metavar, str):  # zsh would run what follows a colon
                action.metavar = action.metavar.replace(":", " and ")
    preamble = _PREAMBLES[arguments.shell]
    script = shtab.complete(main_parser(parsers), arguments.shell, preamble=preamble)
    for pattern, better in _CORRECTIONS[arguments.shell]:
        script = re.sub(pattern, better, script, flags=re.MULTILINE)
    print(script, flush=True)
    return 0
