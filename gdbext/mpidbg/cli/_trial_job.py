"""Runs a small job with a known mistake under the user's launcher, for `mpidbg doctor`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import environment
from ..build.toolchain import mpi_environment
from ..errors import MpidbgError
from ..model import Job, kinds
from ..phrases import counted
from ..render.terminal import shorten
from ..report.load import load_report

_SOURCE = Path(__file__).with_name("trial_job.c")
_SECONDS = 60
_YOUR_OWN = "give your own launcher, as in `mpidbg doctor -- srun -n 2`"


def default_launcher(mpicc: str) -> list[str]:
    """That of mpicc's MPI. Outside an allocation, srun would queue a job that nobody asked for."""
    folder, name = os.path.split(mpicc)
    suffix = "".join(name.partition(".")[1:])
    names = "mpirun", "mpiexec"
    beside = (os.path.join(folder, launcher + suffix) for launcher in names)
    slurm = ["srun"] if "SLURM_JOB_ID" in os.environ else []
    if path := next(filter(None, map(shutil.which, (*beside, *names, *slurm))), None):
        return [path, "-n", "2"]
    raise MpidbgError(f"there is no mpirun or mpiexec: load your MPI's module, or {_YOUR_OWN}")


def _run(command: Sequence[str], seconds: float, mpicc: str) -> tuple[int, str]:
    variables = {k: v for k, v in mpi_environment(mpicc).items() if k != environment.OPTIONS.name}
    # A file and not a pipe, which the launcher's daemons may keep open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=variables
        ) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.terminate()  # a launcher that is killed leaves its ranks behind
                try:
                    process.wait(_SECONDS / 6)
                finally:
                    process.kill()
                return 1, f"it did not end within {seconds:g} s"
        output.seek(0)
        return process.returncode, output.read(1 << 16)


def _gist(output: str) -> str:
    words = re.sub(r"[-=*]{4,}", " ", output).split()
    return shorten(" ".join(words), 240) or "it printed nothing"


def _check_plain_run(command: Sequence[str], shown: str, mpicc: str) -> None:
    status, output = _run(command, _SECONDS, mpicc)
    sizes = re.findall(r"world of (\d+)", output)
    if status or not sizes:
        raise MpidbgError(f"`{shown}` fails even without mpidbg ({_gist(output)}); {_YOUR_OWN}")
    if sizes == ["1"]:
        raise MpidbgError(f"`{shown}` starts only one rank; ask it for two")
    if set(sizes) == {"1"}:
        raise MpidbgError(
            f"`{shown}` starts each rank as a job of its own, so it is not the launcher of"
            f" {mpicc}; use that MPI's, or with srun choose another --mpi="
        )


def _verdict(jobs: Sequence[Job], shown: str) -> str | None:
    """None unless the mistake was found."""
    for job in jobs:
        for found in (found for found in job.findings if found.kind == kinds.TYPE_MISMATCH):
            if not all(where.site.where and where.site.where.line for where in found.locations):
                raise MpidbgError(f"the job is checked, but has no lines: {'; '.join(job.notes)}")
            nodes = counted(len({rank.host for rank in job.ranks}), "node")
            return f"`{shown}` ran {len(job.ranks)} ranks on {nodes}, and their mistake was found"
    return None


def try_job(mpicc: str, launcher: Sequence[str], shared: Path) -> str:
    """`shared` is a folder that all nodes see."""
    shown = shlex.join(launcher)
    with tempfile.TemporaryDirectory(dir=shared, prefix="doctor-") as folder:
        program, report = f"{folder}/trial_job", f"{folder}/report.json"
        status, output = _run([mpicc, "-g", str(_SOURCE), "-o", program], _SECONDS, mpicc)
        if status:
            raise MpidbgError(f"{mpicc} cannot build a small program: {_gist(output)}")
        options = "--mpicc", mpicc, "--json", report, "--report-dir", folder
        run = sys.executable, "-m", "mpidbg", "run", *options, "--timeout", str(_SECONDS), "--"
        _, output = _run([*run, *launcher, program], 2 * _SECONDS, mpicc)
        jobs = load_report(report) if os.path.exists(report) else []
        if verdict := _verdict(jobs, shown):
            return verdict
        _check_plain_run([*launcher, program], shown, mpicc)
        notes = "; ".join(note for job in jobs for note in job.notes)
        raise MpidbgError(f"`{shown}` works, but its job was not checked: {notes or _gist(output)}")
