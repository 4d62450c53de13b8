"""The variables of an uncaught exception, which are gone by the time that its rank is judged.

The rank leaves the address of the traceback in a file, and waits until that is removed. We put a
file in its place, with the variables and with the secrets to mask in them.
"""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...errors import MpidbgError
from ...model import Rank
from ...model.observations import UncaughtException, select
from ..processes.discovery import LiveJob, RankProcess
from .frames import interpreter_in
from .scope import Scope, secrets_in, short_texts

_LONGEST_VALUE = 80
_LARGEST_FILE = 1 << 20


def _saved(process: RankProcess) -> Path | None:
    return process.path.with_suffix(".variables") if process.path else None


def _save(process: RankProcess, request: Path, path: Path) -> None:
    with request.open("rb") as file:
        address = int.from_bytes(file.read(8), "little")
    interpreter = interpreter_in(process.space())
    if stack := interpreter.traceback(address) if interpreter else []:
        scope = Scope(stack)
        found = list(short_texts(scope.frames[0], _LONGEST_VALUE).items()), secrets_in(scope)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as saved:
            json.dump(found, saved)


def save_variables(live: LiveJob) -> None:
    """Of the ranks that wait for it."""
    in_python = {str(p.pid): p for p in live.ranks if p.state and p.state.header.python_module}
    if not (in_python and live.folder):
        return
    for name in live.folder.names():
        process = in_python.get(name.partition(".")[0])
        if name.endswith(".raised") and process and (path := _saved(process)):
            with contextlib.suppress(MpidbgError, OSError):
                _save(process, live.folder.path / name, path)
            (live.folder.path / name).unlink(missing_ok=True)


class Saved(NamedTuple):
    variables: list[tuple[str, str]]
    secrets: list[tuple[str, str]]


def read_saved(process: RankProcess) -> Saved:
    if path := _saved(process):
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            with path.open() as file:
                parts = json.loads(file.read(_LARGEST_FILE))
            return Saved(*([(str(name), str(text)) for name, text in part] for part in parts))
    return Saved([], [])


def add_variables(rank: Rank, process: RankProcess) -> None:
    """To its first uncaught exception."""
    if raised := rank.observed(UncaughtException):
        known = replace(raised, variables=tuple(read_saved(process).variables))
        is_raised = [bool(select([seen], UncaughtException)) for seen in rank.observations]
        rank.observations[is_raised.index(True)] = known
