"""Runs a user's command on ranks, and keeps what it printed from hiding a difference."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

import gdb

from ...errors import MpidbgError
from ...model.answers import Answer, Part
from ...model.expressions import changes_program, expression_command
from ...snapshot.gdb_interface import Target
from ..console import quietly, settings
from ..ranks.calls import users_calls
from ..ranks.inferiors import keeping_selection, select_target
from ..values.conversion import LARGE_VALUES, symbols_of
from ..values.flat import LARGEST_ARRAY
from ..values.python_values import python_answer
from ..values.trees import Tree, digest_of, parts_at
from .frame_choice import select_place
from .names import LOST, READ_ONLY, Resolved, resolve
from .plain_commands import already_resolved

_HISTORY = re.compile(r"\$\d+ = ")
_REFERENCE = re.compile(r"^(\(.*?&\) )?@0x\w+: ")
_VARIABLES = re.compile(r"\s*i(?:nfo?)?\s+(lo|ar)\w*")
_CHANGES_FRAME = re.compile(r"\s*(up|dow?n?|f|fr|fra|fram|frame)\b(?![-\w]|\s+app)")
_NO_VALUE = re.compile(r"(\$\d+ = )?(\(.*\) )?<optimized out>")
# gdb's marks for what it left out. A backtrace's `name=...` promises no value.
_OMISSION = re.compile(r"""(?<!=)\.\.\.[})]|["'>]\.\.\.|max-value-size""")

_latest: dict[int, Tree] = {}  # by rank


def _value_behind(command: str, text: str) -> Tree | None:
    """Without running the command again, since it may change the program."""
    if _HISTORY.match(text):
        return gdb.history(0)
    if (typed := expression_command(command)) and typed.verb.startswith("out"):
        with settings(READ_ONLY):
            return gdb.parse_and_eval(typed.expression)
    if _VARIABLES.match(command):
        frame, shown = gdb.selected_frame(), re.findall(r"^(\w+) = ", text, re.MULTILINE)
        return [
            (name, one.value(frame)) for name, one in symbols_of(frame).items() if name in shown
        ]
    return None


def _with_names_resolved(command: str) -> tuple[str, Resolved]:
    typed = expression_command(command)
    if not typed:
        return command, Resolved("", "")
    resolved = resolve(typed.expression)
    return typed.head + resolved.expression, resolved


def _printed(command: str) -> str:
    """gdb announces a change of frame on the terminal, where it would not be merged."""
    if not _CHANGES_FRAME.match(command):
        with users_calls():
            return quietly(command)
    with settings({"suppress-cli-notifications": "on"}):
        text = quietly(command)
    return text or quietly("frame")


def _large_array(command: str) -> tuple[str, gdb.Value] | None:
    """Its text and value. gdb's `print` would keep each rank's copy in its history for ever."""
    typed = expression_command(command)
    if not typed or typed.head.strip() not in ("p", "print") or "$" in command:
        return None
    if not typed.expression or changes_program(typed.expression, "c"):
        return None
    with contextlib.suppress(gdb.error), settings(READ_ONLY):
        value = gdb.parse_and_eval(typed.expression)
        type_ = value.type.strip_typedefs()
        if type_.code == gdb.TYPE_CODE_ARRAY and type_.sizeof > LARGEST_ARRAY and value.address:
            # Printing fetches all of a value, so another is kept, which has fetched nothing.
            kept = (
                gdb.parse_and_eval(typed.expression)
                if value.is_lazy
                else value.address.dereference()
            )
            return value.format_string(deref_refs=True), kept
    return None


def _answer(rank: int, command: str) -> Answer:
    """From the selected frame."""
    command, resolved = _with_names_resolved(command)
    large = _large_array(command)
    try:
        with already_resolved() if resolved.expression else contextlib.nullcontext():
            text = large[0] if large else _printed(command).rstrip("\n")
    except gdb.error as error:
        text, command = str(error), ""
    if resolved.loss and (_NO_VALUE.fullmatch(text) if command else LOST.search(text)):
        return Answer(resolved.loss)
    try:
        value = large[1] if large else _value_behind(command, text)
    except gdb.error:
        value = None
    digest = b""
    if value is not None:
        _latest[rank], digest = value, digest_of(value)
    # The numbers of gdb's value history, or a reference's address, would make every answer differ.
    text = text[numbered.end() :] if (numbered := _HISTORY.match(text)) else text
    text = _REFERENCE.sub("", text)
    is_partial = not digest and bool(_OMISSION.search(text))
    return Answer(text, digest, is_partial, resolved.place, bool(resolved.where))


def _in_python(rank: int, command: str, frame: str | None) -> Answer | None:
    if not (found := python_answer(command, frame)):
        return None
    digest = b""
    if found.tree is not None:
        _latest[rank], digest = found.tree, digest_of(found.tree)
    return Answer(found.text, digest, not digest and "..." in found.text, found.place, found.is_far)


def execute(
    targets: Sequence[Target], command: str, frame: str | None = None, thread: int | None = None
) -> dict[int, Answer]:
    _latest.clear()
    answers = {}
    with keeping_selection(), settings(LARGE_VALUES):
        for target in targets:
            try:
                select_place(target, None, thread)
                answer = _in_python(target.rank, command, frame)
                if frame and not answer:
                    select_place(target, frame, thread)
                answers[target.rank] = answer or _answer(target.rank, command)
            except (MpidbgError, gdb.error) as error:
                answers[target.rank] = Answer(str(error))
    return answers


def parts(targets: Sequence[Target], path: Sequence[int]) -> dict[int, list[Part]]:
    """Of the values behind the latest answers."""
    found = {}
    with keeping_selection(), settings(LARGE_VALUES):
        for target in (target for target in targets if target.rank in _latest):
            select_target(target)
            found[target.rank] = parts_at(_latest[target.rank], path)
    return found
