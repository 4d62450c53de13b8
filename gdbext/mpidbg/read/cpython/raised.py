"""The variables of an uncaught exception, which are gone by the time that its rank is judged.

The rank leaves the address of the traceback in a file, and waits until that is removed. We put a
file with the variables in its place.
"""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path

from ...errors import MpidbgError
from ...model import Rank
from ...model.observations import UncaughtException, select
from ..processes.discovery import LiveJob, RankProcess
from .frames import interpreter_in
from .scope import Scope, short_texts

_LONGEST_VALUE = 80
_LARGEST_FILE = 1 << 20


def _saved(process: RankProcess) -> Path | None:
    return process.path.with_suffix(".variables") if process.path else None


def _save(process: RankProcess, request: Path, path: Path) -> None:
    with request.open("rb") as file:
        address = int.from_bytes(file.read(8), "little")
    interpreter = interpreter_in(process.space())
    if stack := interpreter.traceback(address) if interpreter else []:
        variables = short_texts(Scope(stack).frames[0], _LONGEST_VALUE)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as saved:
            json.dump(variables, saved)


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


def add_variables(rank: Rank, process: RankProcess) -> None:
    """To its first uncaught exception."""
    raised, path = rank.observed(UncaughtException), _saved(process)
    if raised and path:
        with contextlib.suppress(OSError, ValueError, AttributeError), path.open() as file:
            saved = json.loads(file.read(_LARGEST_FILE)).items()
            known = replace(raised, variables=tuple((name, str(text)) for name, text in saved))
            is_raised = [bool(select([seen], UncaughtException)) for seen in rank.observations]
            rank.observations[is_raised.index(True)] = known
