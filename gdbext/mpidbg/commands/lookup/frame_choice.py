"""Selects the thread and the frame that a user names."""

from __future__ import annotations

import re

import gdb

from ...errors import MpidbgError
from ...snapshot.gdb_interface import Target
from ..console import as_gdb_errors
from ..control.halts import select_stopped
from ..ranks.inferiors import frames, select_thread
from ..ranks.threads import numbered_threads
from .scopes import function_title, scope_of


def _is_call_of(function: str, frame: gdb.Frame) -> bool:
    """The name may leave out its namespace, class or module."""
    scope, name = scope_of(frame), frame.name() or ""
    if function in (name, str(frame.function())):
        return True
    title = scope.title if scope else function_title(name)
    if scope and scope.language == "fortran":
        function, title = function.lower(), title.lower()
    return title == f"P{function}" or f"::{title}".endswith(f"::{function}")


def _level_of(function: str) -> int | None:
    """Of its innermost call in the selected thread."""
    function = function.strip("'").removesuffix("()")
    return next((level for level, one in enumerate(frames()) if _is_call_of(function, one)), None)


def select_place(target: Target, frame: str | None, thread: int | None) -> None:
    """Without a frame, the innermost of the user's own."""
    select_stopped(target)
    if thread is not None:
        threads = numbered_threads(inferior := gdb.selected_inferior())
        if thread >= len(threads):
            raise MpidbgError(f"has no thread {thread}")
        select_thread(inferior, threads[thread].ptid[1], target.crash_place)
    if frame is not None:
        level = int(frame) if frame.isdecimal() else _level_of(frame)
        if level is None:
            raise MpidbgError(f"is not in {frame.removesuffix('()')}()")
        if level >= len(stack := list(frames())):
            raise MpidbgError(f"has no frame {level}")
        stack[level].select()


class _ByFunction(gdb.Command):
    """Use the innermost frame of the function NAME.

    mpidbg provides this, since gdb's own command crashes when there are several inferiors."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        super().__init__(f"{prefix} function", gdb.COMMAND_STACK, gdb.COMPLETE_LOCATION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        with as_gdb_errors():
            if not argument:
                raise MpidbgError("Missing function name argument")
            gdb.newest_frame()  # fails if there is no stack
            if (level := _level_of(re.sub(r"^\S+\.\w+:(?!:)", "", argument))) is None:
                raise MpidbgError(f'No frame for function "{argument}".')
            gdb.execute(f"{self._prefix} level {level}")


# To find the function, gdb 13 visits each inferior, which frees the frame that it goes on to use.
if not hasattr(gdb, "Thread"):  # new in gdb 14
    for _prefix in "frame", "info frame", "select-frame":
        _ByFunction(_prefix)
