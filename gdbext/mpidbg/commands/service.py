"""Answers the questions of an mpidbg that runs this gdb unseen, until its input ends."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

import gdb

from ..errors import MpidbgError
from ..snapshot import Look, Target
from ..wire import receive, send
from .base import quietly
from .inferiors import detach_from, evaluate, inferior_for, select_target
from .stacks import attach_ranks, look_at


def _look(targets: Sequence[Target]) -> tuple[dict[int, Look], list[str]]:
    problems = attach_ranks(targets)
    return {target.rank: look for target in targets if (look := look_at(target))}, problems


def _evaluate(target: Target, expression: str) -> Any:
    """A live rank that nobody holds is stopped for just this long."""
    is_passing = not (target.core or inferior_for(target))
    if problems := attach_ranks([target]):
        raise MpidbgError(problems[0])
    try:
        return evaluate(target, expression)
    finally:
        if is_passing:
            detach_from(target.pid)


def _dump(target: Target, folder: str, name: str) -> None:
    select_target(target)
    os.chdir(folder)  # gcore has no way to quote a path
    os.umask(0o077)
    quietly(f"gcore {name}.partial")
    with contextlib.suppress(OSError):  # most of it is zeros, which older gdbs write out
        subprocess.run(["fallocate", "--dig-holes", f"{name}.partial"])
    os.rename(f"{name}.partial", name)


_ANSWERS: dict[str, Callable[..., Any]] = {"look": _look, "evaluate": _evaluate, "dump": _dump}


def serve(answer_fd: int) -> None:
    with open(0, "rb", closefd=False) as questions, open(answer_fd, "wb") as answers:
        while question := receive(questions):
            name, arguments = question
            try:
                send(answers, (_ANSWERS[name](*arguments), None))
            except (MpidbgError, OSError, gdb.error) as error:
                send(answers, (None, " ".join(str(error).split())))
