"""Finds the test programs and their marked lines, and builds them."""

import hashlib
import os
import re
from pathlib import Path

from mpidbg.build.shim import shim_for
from tests.support.machine import ROOT, TESTS
from tests.support.mpi import MPI, mpi_tool
from tests.support.processes import locked, run


def source(name):
    (path,) = [*TESTS.glob(f"*/{name}"), *ROOT.glob(f"examples/{name}")]
    return path


def scenarios(name):
    return re.findall(r"SCENARIO\((\w+)\)", source(name).read_text())


def line_of(name, marker):
    """The number of the line whose comment starts with the marker."""
    lines = source(name).read_text().splitlines()
    pattern = re.compile(rf"(//|!|#) {re.escape(marker)}\b")
    (number,) = [i for i, line in enumerate(lines, 1) if pattern.search(line)]
    return number


def line_with(name, text):
    lines = source(name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def at(name, marker):
    return f"{name}:{line_of(name, marker)}"


def place(location):
    """Of a frame or location in a JSON report, as at() spells it."""
    return f"{os.path.basename(location['file'] or '')}:{location['line']}"


def _compiler_command(path, flags, mpi):
    wrapper = {".c": "mpicc", ".cpp": "mpicxx"}.get(path.suffix, "mpif90")
    compiler = mpi_tool(wrapper, mpi) if mpi else "gcc"
    folders = f"-I{TESTS}/programs", f"-iquote{ROOT}/cshim"
    command = [compiler, "-g", "-O0", *folders, path, *flags]  # Debian's mpif90.mpich has -O2
    if "/" in (mpi or ""):
        command.append(f"-Wl,-rpath,{mpi}/lib")
    if wrapper == "mpif90":
        command.append("-fallow-argument-mismatch")
    return [*command, "-pthread"]


class Builder:
    """Builds each program, and each other MPI's shim, once for all who share the folder."""

    def __init__(self, folder):
        self._folder = folder

    def __call__(self, name, *flags, mpi=MPI, stands_alone=False):
        """A program that stands alone can be copied to where our libraries are not."""
        path = source(name)
        if path.suffix == ".py":
            return path
        if mpi not in (None, MPI):
            with locked(self._folder / Path(mpi).name):
                shim_for(mpi_tool("mpicc", mpi), print)
        # A thread would yield while it holds MPICH's lock, and starve the others.
        if mpi == "mpich" and not stands_alone and "MPI_THREAD_MULTIPLE" not in path.read_text():
            yielding = self("yielding.c", "-O2", "-shared", "-fPIC", mpi=None)
            flags = *flags, f"-Wl,--push-state,--no-as-needed,{yielding},--pop-state"
        command = _compiler_command(path, flags, mpi)
        folder = self._folder / hashlib.sha256(repr(command).encode()).hexdigest()[:8]
        program = folder / path.stem
        with locked(folder):
            if not program.exists():
                done = run([*command, "-o", program], cwd=folder)
                assert done.returncode == 0, done.stderr
        return program


def open_gate(name="go"):
    Path(name).touch()
