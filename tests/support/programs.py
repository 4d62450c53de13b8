"""Finds the test programs and their marked lines, and builds them."""

import os
import re
from pathlib import Path

from tests.support.machine import MPICH_5, ROOT, TESTS
from tests.support.mpi import MPI, mpi_tool
from tests.support.processes import run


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


class Builder:
    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def __call__(self, name, *flags, mpi=MPI):
        path = source(name)
        if path.suffix == ".py":
            return path
        key = name, flags, mpi
        if key not in self._built:
            compiler = {".c": "mpicc", ".cpp": "mpicxx"}.get(path.suffix, "mpif90")
            folder = self._folder / str(len(self._built))
            folder.mkdir(exist_ok=True)
            command = [
                mpi_tool(compiler, mpi) if mpi else "gcc",
                "-g",
                f"-I{TESTS}/programs",
                f"-iquote{ROOT}/cshim",
                path,
                *flags,
            ]
            if mpi == MPICH_5:
                command.append(f"-Wl,-rpath,{mpi}/lib")
            if compiler == "mpif90":
                command.append("-fallow-argument-mismatch")
            done = run([*command, "-pthread", "-o", folder / path.stem], cwd=folder)
            assert done.returncode == 0, done.stderr
            self._built[key] = folder / path.stem
        return self._built[key]


def open_gate(name="go"):
    Path(name).touch()
