"""Runs a user's command on ranks, and keeps what it printed from hiding a difference."""

from __future__ import annotations

import re
from collections.abc import Sequence

import gdb

from ..errors import MpidbgError
from ..model.answers import Answer, Part
from ..snapshot.gdb_interface import Target
from .console import quietly, settings
from .inferiors import keeping_selection, select_target
from .value_trees import Tree, digest_of, parts_at
from .values import LARGE_VALUES, retry_in_c, symbols_of

_HISTORY = re.compile(r"\$\d+ = ")
_OUTPUT = re.compile(r"\s*out(?:put)?\b\s*(?:/\w+)?(.*)")
_VARIABLES = re.compile(r"\s*i(?:nfo?)?\s+(lo|ar)\w*")
# gdb's marks for what it left out. A backtrace's `name=...` promises no value.
_OMISSION = re.compile(r"""(?<!=)\.\.\.[})]|["'>]\.\.\.|max-value-size""")

_latest: dict[int, Tree] = {}  # by rank


def _value_behind(command: str, text: str) -> Tree | None:
    """Without running the command again, since it may change the program."""
    if _HISTORY.match(text):
        return gdb.history(0)
    if output := _OUTPUT.match(command):
        with settings({"may-write-memory": "off", "may-call-functions": "off"}):
            return retry_in_c(gdb.parse_and_eval, output[1])
    if _VARIABLES.match(command):
        frame, shown = gdb.selected_frame(), re.findall(r"^(\w+) = ", text, re.MULTILINE)
        return [
            (name, one.value(frame)) for name, one in symbols_of(frame).items() if name in shown
        ]
    return None


def _answer(target: Target, command: str) -> Answer:
    try:
        select_target(target)
        text = retry_in_c(quietly, command).rstrip("\n")
    except (MpidbgError, gdb.error) as error:
        return Answer(str(error))
    try:
        value = _value_behind(command, text)
    except gdb.error:
        value = None
    digest = b""
    if value is not None:
        _latest[target.rank], digest = value, digest_of(value)
    # The numbers of gdb's value history would make every answer differ.
    text = text[numbered.end() :] if (numbered := _HISTORY.match(text)) else text
    return Answer(text, digest, not digest and bool(_OMISSION.search(text)))


def execute(targets: Sequence[Target], command: str) -> dict[int, Answer]:
    _latest.clear()
    with keeping_selection(), settings(LARGE_VALUES):
        return {target.rank: _answer(target, command) for target in targets}


def parts(targets: Sequence[Target], path: Sequence[int]) -> dict[int, list[Part]]:
    """Of the values behind the latest answers."""
    found = {}
    with keeping_selection(), settings(LARGE_VALUES):
        for target in (target for target in targets if target.rank in _latest):
            select_target(target)
            found[target.rank] = parts_at(_latest[target.rank], path)
    return found
