"""Builds and runs generated programs, each as a job of its own under its own `mpidbg run`."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mpidbg.trace.folder import Trace
from mpidbg.trace.kernel import events_of
from tests.support import commands
from tests.support.commands import MPIDBG
from tests.support.comparison import NO_PLANS
from tests.support.machine import MPICH_5, ROOT
from tests.support.mpi import MPI_SETTINGS, mpi_tool, mpirun
from tests.support.processes import DEADLINE

from .composition import Generated, generate
from .oracle import SOURCE, complaints, disagreements
from .program import library_path

HERE = Path(__file__).resolve().parent
_SHARING_COMPONENTS = "btl_vader", "btl_sm", "osc_rdma", "osc_sm"


class Case(NamedTuple):
    seed: int
    is_buggy: bool
    mpi: str

    @property
    def sort(self):
        return "buggy" if self.is_buggy else "correct"


@dataclass
class Outcome(commands.Outcome):
    timed_out: bool


class Result(NamedTuple):
    case: Case
    generated: Generated
    complaints: list[str]
    folder: Path  # it is kept only if there are complaints
    seconds: float
    compared_in_full: bool


def _without_data(folder):
    """Some programs send memory that they have never set."""
    return [
        (trace.rank, one.own.step, one.own.call, one.peer_word, one.tag_word, one.amount)
        for _, trace in Trace(str(folder)).rank_traces()
        for one in events_of(trace, lambda shape: True)
    ]


class Campaign:
    def __init__(self, folder, mpis, checkout=ROOT, timeout=DEADLINE):
        self._folder, self._timeout = Path(folder).resolve(), timeout
        self._environment = {
            **os.environ,
            **MPI_SETTINGS,
            "PYTHONPATH": str(Path(checkout).resolve() / "gdbext"),
            "PYTHONPYCACHEPREFIX": str(self._folder / "bytecode"),  # the checkout may be read-only
            "PYTHONDONTWRITEBYTECODE": "",
        }
        for mpi in mpis:
            support = self._support(mpi)
            self._compile(mpi, "-O2", "-D_GNU_SOURCE", "-c", HERE / "support.c", "-o", support)
            # The shim is built now, and not by several runs at once against their timeouts.
            first = [
                *MPIDBG,
                "run",
                "--mpicc",
                mpi_tool("mpicc", mpi),
                "--",
                "true",
            ]
            subprocess.run(first, env=self._environment, capture_output=True, check=True)

    def _support(self, mpi):
        return self._folder / f"support-{Path(mpi).name}.o"

    def _compile(self, mpi, *arguments):
        command = [mpi_tool("mpicc", mpi), f"-I{HERE}", *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def _launch(self, case, generated, folder, *more, without_plans=False):
        prefix = "unplanned-" * without_plans
        files = [folder / (prefix + name) for name in ("stdout", "stderr", "report.json")]
        shared = Path(tempfile.mkdtemp(prefix="generated-", dir="/dev/shm"))
        places = ["MPIDBG_STATE_DIR", "TMPDIR", "UCX_POSIX_DIR"]
        places += [f"OMPI_MCA_{name}_backing_directory" for name in _SHARING_COMPONENTS]
        environment = {**self._environment, **dict.fromkeys(places, str(shared))}
        environment.update(NO_PLANS if without_plans else {})
        options = "--json", files[2].name, "--timeout", str(self._timeout), *generated.options
        job = mpirun(generated.ranks, "./program", mpi=case.mpi)
        start = time.monotonic()
        try:
            with files[0].open("w") as out, files[1].open("w") as err:
                status = subprocess.call(
                    [sys.executable, "-m", "mpidbg", "run", *options, *more, "--", *job],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                )
        finally:
            shutil.rmtree(shared, ignore_errors=True)
        return Outcome(
            status,
            *(path.read_text(errors="replace") for path in files[:2]),
            json.loads(files[2].read_text()) if files[2].exists() else {},
            timed_out=time.monotonic() - start >= self._timeout,
        )

    def _steer(self, case, generated, folder):
        """A shuffled run must be clean too, and a replay of it must make the same choices."""
        shuffled = "--seed", str(case.seed), "--sync-collectives", "--trace", "shuffled"
        for options in shuffled, ("--replay", "shuffled", "--trace", "replayed"):
            if found := complaints(generated, self._launch(case, generated, folder, *options)):
                return [f"{options[0]}: {complaint}" for complaint in found]
        is_exact = _without_data(folder / "shuffled") == _without_data(folder / "replayed")
        return [] if is_exact else ["inexact: the replay has other events than its trace"]

    def run(self, case, both_ways=False, steered=False):
        start, generated = time.monotonic(), generate(case.seed, case.is_buggy)
        folder = self._folder / f"{case.sort}-{Path(case.mpi).name}-{case.seed}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / SOURCE).write_text(generated.text)
        flags = ["-O0", "-g", "-w", "-pthread"]
        if case.mpi == MPICH_5:
            flags.append(f"-Wl,-rpath,{case.mpi}/lib")
        program = self._support(case.mpi), "-ldl", "-o", folder / "program"
        self._compile(case.mpi, folder / SOURCE, *program, *flags)
        for number in range(generated.libraries):
            library = "-shared", "-fPIC", f"-DLIBRARY={number}", "-o", folder / library_path(number)
            self._compile(case.mpi, folder / SOURCE, *library, *flags)
        if steered:
            found = self._steer(case, generated, folder)
        else:
            outcome = self._launch(case, generated, folder)
            found = complaints(generated, outcome)
        in_full = False
        if both_ways:
            unplanned = self._launch(case, generated, folder, without_plans=True)
            more, in_full = disagreements(generated, outcome, unplanned)
            found += more
        if not found:
            shutil.rmtree(folder)
        return Result(case, generated, found, folder, time.monotonic() - start, in_full)
