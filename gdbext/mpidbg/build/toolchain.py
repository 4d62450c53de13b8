"""Picks the mpicc that belongs to the job's MPI, and asks it how to compile."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import DamagedError, MpidbgError, UsageError
from ..model.launcher_names import LAUNCHER
from ..read.processes.programs import MPI_LIBRARY
from ..read.symbols.elf import Elf

NO_MPICC = "load your MPI's module or install its development package, or give --mpicc PATH"


class Toolchain(NamedTuple):
    compiler: str
    flags: list[str]
    objdump: str
    objcopy: str


def programs_in(command: Sequence[str]) -> Iterator[Elf]:
    """The executables that the command names: the launcher, the program, any wrappers."""
    for word in command:
        path = shutil.which(word) or shutil.which(os.path.join(".", word))
        try:
            if path:
                yield Elf(path)
        except (OSError, DamagedError):
            continue


def _beside_library(program: Elf) -> Iterator[str]:
    needed = [name for name in program.needed() if MPI_LIBRARY.match(name)]
    if not needed:
        return
    wrapper = "mpicc_abi" if any(name.startswith("libmpi_abi.") for name in needed) else "mpicc"
    folders = [*program.search_path(), *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    for folder in filter(None, folders):
        if Path(folder, needed[0]).exists():
            yield os.path.normpath(os.path.join(folder, "../bin", wrapper))
            break
    if wrapper != "mpicc":
        yield wrapper
    # Debian installs both side by side, under these names.
    if needed[0].startswith("libmpich"):
        yield "mpicc.mpich"
    elif needed[0].endswith(".so.40"):
        yield "mpicc.openmpi"


def _beside_launcher(command: Sequence[str]) -> Iterator[str]:
    for word in command:
        match = LAUNCHER.fullmatch(os.path.basename(word))
        path = match and match[1] != "srun" and shutil.which(word)
        if match and path:
            suffix = ".mpich" if match[2] == ".hydra" else match[2] or ""
            yield os.path.join(os.path.dirname(path), f"mpicc{suffix}")
            yield os.path.join(os.path.dirname(path), "mpicc")


def find_mpicc(command: Sequence[str], chosen: str | None) -> str:
    if chosen:
        path = shutil.which(chosen)
        if not path:
            raise UsageError(f"the mpicc that you chose, {chosen}, is not an executable")
        return os.path.abspath(path)
    # The library that the program will load counts most, the launcher's installation next.
    by_library = [name for program in programs_in(command) for name in _beside_library(program)]
    crays = ["cc"] if "CRAYPE_VERSION" in os.environ else []
    # With Cray's MPI loaded, an mpicc on PATH may well be conda's.
    on_path = [*crays, "mpicc"] if "CRAY_MPICH_DIR" in os.environ else ["mpicc", *crays]
    for name in (*by_library, *_beside_launcher(command), *on_path):
        path = shutil.which(name)
        if path:
            return os.path.abspath(path)
    raise MpidbgError(f"there is no mpicc to build the shim with: {NO_MPICC}")


def mpi_environment(mpicc: str) -> dict[str, str]:
    """Intel's wheel does not tell its mpicc where it was installed."""
    prefix = Path(os.path.realpath(mpicc)).parents[1]
    root = {"I_MPI_ROOT": str(prefix)} if (prefix / "bin/impi_info").exists() else {}
    return {**os.environ, **root}


def _output(command: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """Empty if it fails."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
            env=variables,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout if done.returncode == 0 else ""


def _compiler_command(mpicc: str) -> list[str]:
    with contextlib.suppress(ValueError):
        if words := shlex.split(_output([mpicc, "-show"], mpi_environment(mpicc))):
            return words
    # Cray's cc has no -show, but its preprocessor says where mpi.h is.
    expanded = _output([mpicc, "-E", "-xc", "-include", "mpi.h", os.devnull])
    header = re.search(r'^# \d+ "(.*)/mpi\.h"', expanded, re.MULTILINE)
    return [mpicc, f"-I{header[1]}"] if header else []


def _binutil(compiler: str, name: str) -> str:
    """The compiler's own if it has one, as conda's does, since PATH may have none."""
    own = _output([compiler, f"-print-prog-name={name}"]).strip()
    path = shutil.which(own) or shutil.which(name)
    if not path:
        raise MpidbgError(f"there is no {name} to build the shim with: install binutils")
    return os.path.abspath(path)


def toolchain_of(mpicc: str) -> Toolchain:
    """mpicc's include paths without its libraries: the shim must load where there is no MPI."""
    words = _compiler_command(mpicc)
    if not words:
        raise MpidbgError(f"{mpicc} -show does not print a compiler command: {NO_MPICC}")
    flags = [
        word
        for previous, word in zip(words, words[1:])
        if word.startswith(("-I", "-D", "-isystem")) or previous in ("-I", "-isystem")
    ]
    # The shim needs GNU C, whichever compiler the MPI was built with.
    compiler = next(filter(None, map(shutil.which, ("gcc", words[0], "clang", "cc"))), None)
    if not compiler:
        raise MpidbgError(f"{mpicc} needs the C compiler {words[0]}: install it, or gcc")
    return Toolchain(compiler, flags, _binutil(compiler, "objdump"), _binutil(compiler, "objcopy"))
