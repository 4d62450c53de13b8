"""Say what works on this machine, and how to fix the rest.

The exit status is 125 if something does not work.
"""

from __future__ import annotations

import argparse
import contextlib
import shutil
import subprocess
import sys
from collections.abc import Callable

from .. import exit_status
from ..build.shim import shim_for
from ..build.toolchain import find_mpicc
from ..cluster.job_folder import create_folder, remove_unless_in_use
from ..errors import MpidbgError
from ..interactive.prompt import check_python
from ..output import say, show
from ..paths import find_gdb
from ..read.symbols import libdw
from ..read.symbols.worker import in_worker
from ..snapshot.gdb_interface import Target
from ..snapshot.gdb_pool import GdbPool
from ._options import Parser, add_mpicc

# A process that lets its user's gdb in, as the shim does for a rank, and ends with its input.
_TRACEABLE = """
import ctypes, sys
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_ulong(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
print(flush=True)
sys.stdin.read()
"""


def _launcher() -> str:
    found = [path for name in ("mpirun", "mpiexec", "srun") if (path := shutil.which(name))]
    if not found:
        raise MpidbgError("no mpirun, mpiexec or srun is on PATH: load your MPI's module")
    return ", ".join(found)


def _storage() -> str:
    folder = create_folder()
    remove_unless_in_use(folder)
    return f"in {folder.path.parent}"


def _gdb() -> str:
    gdb = find_gdb()
    return f"{gdb}, with Python {check_python(gdb)}"


def _attaching() -> str:
    command = [sys.executable, "-c", _TRACEABLE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        next(iter(process.stdout or ()), None)  # until it is ready
        with contextlib.closing(GdbPool()) as debugger:
            if problems := debugger.read_stacks([Target(0, process.pid, process.pid)], True)[1]:
                raise MpidbgError(problems[0])
    return "gdb can attach to a rank"


def add_arguments(parser: Parser) -> None:
    add_mpicc(parser)


def main(arguments: argparse.Namespace) -> int:
    checks: dict[str, Callable[[], str]] = {
        "launcher": _launcher,
        "mpicc": lambda: find_mpicc([], arguments.mpicc),
        "shim": lambda: str(shim_for(find_mpicc([], arguments.mpicc), say)),
        "state": _storage,
        "libdw": lambda: in_worker(libdw.description),
        "gdb": _gdb,
        "ptrace": _attaching,
    }
    status = 0
    for name, check in checks.items():
        try:
            line = f"ok       {name:9} {check()}"
        except (MpidbgError, OSError, subprocess.TimeoutExpired) as error:
            line = f"problem  {name:9} {error}"
            status = exit_status.FAILED
        show([line], sys.stdout)
    return status
