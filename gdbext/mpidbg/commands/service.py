"""What a Node asks of gdb: directly at the user's prompt, or over a pipe when gdb runs unseen."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gdb

from ..errors import MpidbgError
from ..snapshot.reading import Look, Target
from ..wire import Receiver, send
from . import answers, driving
from .base import quietly
from .inferiors import detach_from, evaluate, inferior_for, keeping_selection, select_target
from .libraries import be_lazy, read_all_libraries, stop_being_lazy
from .stacks import attach_ranks, look_at

_SHARED_FILES = 0x8  # the state and Open MPI's segments are such


def _look(targets: Sequence[Target], attaching: bool) -> tuple[dict[int, Look], list[str]]:
    problems = attach_ranks(targets) if attaching else []
    with keeping_selection():
        return {target.rank: look for target in targets if (look := look_at(target))}, problems


def _select_fully(target: Target) -> None:
    select_target(target)
    read_all_libraries()


def _evaluate(targets: Sequence[Target], expression: str) -> Any:
    """A live rank that nobody holds is stopped for just this long."""
    (target,) = targets
    is_passing = not (target.core or inferior_for(target))
    with keeping_selection():
        if problems := attach_ranks(targets):
            raise MpidbgError(problems[0])
        try:
            _select_fully(target)
            return evaluate(target, expression)
        finally:
            if is_passing:
                detach_from(target.pid)


def _dump(targets: Sequence[Target], folder: str) -> None:
    os.chdir(folder)  # gcore has no way to quote a path
    os.umask(0o077)
    for target in targets:
        name = f"rank-{target.rank}.core"
        _select_fully(target)
        kinds = Path(f"/proc/{target.pid}/coredump_filter")
        kinds.write_text(hex(int(kinds.read_text(), 16) | _SHARED_FILES))
        quietly(f"gcore {name}.partial")
        with contextlib.suppress(OSError):  # most of it is zeros, which older gdbs write out
            subprocess.run(["fallocate", "--dig-holes", f"{name}.partial"])
        os.rename(f"{name}.partial", name)


_ANSWERS: dict[str, Callable[..., Any]] = {
    "look": _look,
    "evaluate": _evaluate,
    "execute": answers.execute,
    "parts": answers.parts,
    "dump": _dump,
    "break": driving.add_breakpoint,
    "delete": driving.delete_breakpoints,
    "begin": driving.begin,
    "advance": driving.advance,
}


class ThisGdb:
    def ask(self, question: str, targets: Sequence[Target], *arguments: object) -> Any:
        if question not in ("look", "evaluate", "dump"):
            stop_being_lazy()
        return _ANSWERS[question](targets, *arguments)

    def close(self) -> None:
        """It is the user's to quit."""


def serve(answer_fd: int) -> None:
    """Until the input ends."""
    be_lazy()
    questions = Receiver(0)
    while question := questions.receive():
        try:
            send(answer_fd, (ThisGdb().ask(*question), None))
        except (MpidbgError, OSError, gdb.error) as error:
            send(answer_fd, (None, " ".join(str(error).split())))
