"""Say what works on this machine, and how to fix the rest.

The exit status is 125 if something does not work.
"""

from __future__ import annotations

import argparse
import contextlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial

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
from ..render.terminal import Styled
from ..snapshot.gdb_interface import Target
from ..snapshot.gdb_pool import GdbPool
from ._options import Parser, add_mpicc
from ._trial_job import default_launcher, try_job

# A process that lets its user's gdb in, as the shim does for a rank, and ends with its input.
_TRACEABLE = """
import ctypes, sys
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_ulong(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
print(flush=True)
sys.stdin.read()
"""


def _launcher(given: Sequence[str]) -> str:
    names = given[:1] or ("mpirun", "mpiexec", "srun")
    found = [path for name in names if (path := shutil.which(name))]
    if given and not found:
        raise MpidbgError(f"there is no {given[0]} on PATH")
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
    command = [sys.executable, "-I", "-c", _TRACEABLE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        next(iter(process.stdout or ()), None)  # until it is ready
        with contextlib.closing(GdbPool()) as debugger:
            if problems := debugger.read_stacks([Target(0, process.pid, process.pid)], True)[1]:
                raise MpidbgError(problems[0])
    return "gdb can attach to a rank"


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [-- LAUNCHER...]"
    parser.add_argument(
        "launcher",
        nargs=argparse.REMAINDER,
        metavar="LAUNCHER",
        help="This starts a small job of at least two ranks, such as `srun -N 2 -n 2`."
        " The default is your MPI's `mpirun -n 2`.",
    )
    add_mpicc(parser)


def main(arguments: argparse.Namespace) -> int:
    launcher = arguments.launcher[1:] if arguments.launcher[:1] == ["--"] else arguments.launcher
    mpicc = partial(find_mpicc, launcher, arguments.mpicc)

    def job() -> str:
        if needed := [name for name in ("launcher", "mpicc", "shim") if name in failed]:
            raise MpidbgError(f"none was tried, because of the problem with the {needed[0]}")
        cache = shim_for(mpicc(), say).parents[1]
        return try_job(mpicc(), launcher or default_launcher(mpicc()), cache)

    checks: dict[str, Callable[[], str]] = {
        "launcher": partial(_launcher, launcher),
        "mpicc": mpicc,
        "shim": lambda: str(shim_for(mpicc(), say)),
        "state": _storage,
        "libdw": lambda: in_worker(libdw.description),
        "gdb": _gdb,
        "ptrace": _attaching,
        "job": job,
    }
    failed: list[str] = []
    for name, check in checks.items():
        try:
            line = Styled(("ok", "good"), f"       {name:9} {check()}")
        except (MpidbgError, OSError, subprocess.TimeoutExpired) as error:
            line = Styled(("problem", "error"), f"  {name:9} {error}")
            failed.append(name)
        show([line], sys.stdout)
    return exit_status.FAILED if failed else 0
