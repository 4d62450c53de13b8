"""Builds the shim for one MPI on first use, and keeps it in the user's cache."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from ..errors import MpidbgError
from ..paths import PACKAGE, SHIM_SOURCES, build_folder, cached
from .toolchain import Toolchain, toolchain_of

LIBRARY_NAME = "libmpidbg.so"
DEBUG_COPY_NAME = "libmpidbg.debug.so"


def _fingerprint(mpicc: str) -> str:
    """Home folders are shared between unlike machines, and MPI gets upgraded in place."""
    status = os.stat(mpicc)
    machine = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION")
    digest = hashlib.sha256(
        ascii((os.path.realpath(mpicc), status.st_mtime_ns, status.st_size, machine)).encode()
    )
    if mpicc.endswith("_abi"):  # MPICH's is a link to its mpicc, which goes by its own name
        digest.update(b"standard ABI")
    generators = [PACKAGE / f"model/{name}.py" for name in ("elements", "launcher_names")]
    generators += sorted(PACKAGE.glob("model/calls/*.py"))
    generators += sorted(Path(__file__).parent.glob("*.py"))
    for source in (*sorted(SHIM_SOURCES.glob("*/*.[ch]")), *generators):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _build(toolchain: Toolchain, target: Path) -> None:
    # Most runs build nothing.
    from concurrent.futures import ThreadPoolExecutor

    from ..read.races import judge
    from .compiler import compile_shim

    with build_folder(target) as folder:
        with ThreadPoolExecutor(1) as beside:
            # Or it would be built as a job ends, when Slurm is about to take the nodes away. If it
            # fails, a job that needs it tries again, and says why.
            beside.submit(judge.library)
            compile_shim(toolchain, folder, LIBRARY_NAME, DEBUG_COPY_NAME)
        # Each in one step, since many jobs of an array may all be building it.
        for name in DEBUG_COPY_NAME, LIBRARY_NAME:
            os.replace(folder / name, target.parent / name)


def shim_for(mpicc: str, say: Callable[[str], None]) -> Path:
    """The shim's path. Says what it is doing if it has to build."""

    def build(target: Path) -> None:
        toolchain = toolchain_of(mpicc)
        say(f"building the shim for {mpicc}, once")
        try:
            _build(toolchain, target)
        except OSError as error:
            cache = target.parents[1]
            raise MpidbgError(f"cannot build the shim in {cache}: {error.strerror}") from error

    return cached(Path(_fingerprint(mpicc), LIBRARY_NAME), build, say)
