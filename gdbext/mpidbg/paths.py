"""Where the parts of the installation are, and gdb."""

import os
import shutil
import sys
from pathlib import Path

from . import environment
from .errors import MpidbgError

PACKAGE = Path(__file__).resolve().parent
SHIM_SOURCES = PACKAGE / "cshim"
GDB_SCRIPT = PACKAGE.with_suffix(".py")

_gdb_hangs = False


def gdb_seconds() -> float:
    """How long gdb may take to start and answer."""
    return environment.GDB_TIMEOUT.seconds(environment.DEFAULT_GDB_SECONDS)


def give_up_on_gdb() -> None:
    global _gdb_hangs
    _gdb_hangs = True


def find_gdb() -> str:
    if _gdb_hangs:
        raise MpidbgError("gdb did not answer before; MPIDBG_GDB_TIMEOUT gives it more seconds")
    if "_gdb" in sys.builtin_module_names:
        return os.readlink("/proc/self/exe")  # the one that we run in
    name = environment.GDB.value or "gdb"
    path = shutil.which(name)
    if not path:
        raise MpidbgError(
            f"{name} is not installed: load its module, get it from conda-forge, or set MPIDBG_GDB"
        )
    return path
