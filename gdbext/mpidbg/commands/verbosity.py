"""`set mpi-verbose`, which is gdb's form of `--verbose`."""

from __future__ import annotations

import inspect

import gdb

from .. import log


class Verbose(gdb.Parameter):
    """When on, mpidbg logs what it does, and shows the traceback of a bug of its own.
    It starts out on if MPIDBG_VERBOSE is 1."""

    set_doc = "Set whether mpidbg logs what it does."
    show_doc = "Show whether mpidbg logs what it does."

    def __init__(self) -> None:
        self.__doc__ = inspect.cleandoc(self.__doc__ or "")
        super().__init__("mpi-verbose", gdb.COMMAND_MAINTENANCE, gdb.PARAM_BOOLEAN)
        self.value = log.is_requested()
        self.get_set_string()

    def get_set_string(self) -> str:
        """gdb calls this whenever the value has been set."""
        if self.value:
            log.enable()
        else:
            log.disable()
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Logging of what mpidbg does is {value}."
