"""Where the parts of the installation are, and gdb."""

import os
import shutil
import sys
from pathlib import Path

from .errors import MpidbgError

PACKAGE = Path(__file__).resolve().parent
SHIM_SOURCES = PACKAGE / "cshim"
GDB_SCRIPT = PACKAGE.with_suffix(".py")


def find_gdb() -> str:
    if "_gdb" in sys.builtin_module_names:
        return os.readlink("/proc/self/exe")  # the one that we run in
    name = os.environ.get("MPIDBG_GDB") or "gdb"
    path = shutil.which(name)
    if not path:
        raise MpidbgError(
            f"{name} is not installed: load its module, get it from conda-forge, or set MPIDBG_GDB"
        )
    return path
