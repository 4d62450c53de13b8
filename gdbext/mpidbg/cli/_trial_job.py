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
from ..paths import run_module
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


def _run(command: Sequence[str], seconds: float, mpicc: str) -> tuple[int | None, str]:
    """The status is None if it did not end in time."""
    variables = {k: v for k, v in mpi_environment(mpicc).items() if k != environment.OPTIONS.name}
    # A file and not a pipe, which the launcher's daemons may keep open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=variables
        ) as process:
            try:
                status: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.terminate()  # a launcher that is killed leaves its ranks behind
                try:
                    process.wait(_SECONDS / 6)
                finally:
                    process.kill()
                status = None
        output.seek(0)
        return status, output.read(1 << 16)


def _gist(output: str) -> str:
    words = re.sub(r"[-=*]{4,}", " ", output).split()
    return shorten(" ".join(words), 240) or "it printed nothing"


def _remedy(launcher: Sequence[str], program: str, mpicc: str) -> str:
    """For a job that fails without mpidbg, from what the launcher can still run."""
    if _run([*launcher, "test", "-e", program], _SECONDS, mpicc)[0] == 0:
        if any(os.path.basename(word) == "srun" for word in launcher):
            return "it starts other programs, so choose another --mpi= from `srun --mpi=list`"
        return f"it starts other programs, so see that it is the launcher of {mpicc}"
    if _run([*launcher, "test", "-e", "/"], _SECONDS, mpicc)[0] == 0:
        cache = Path(program).parents[1]
        return f"its ranks cannot see {cache}, so set MPIDBG_CACHE to a folder that they share"
    return "give the launcher and options that your jobs use, after `mpidbg doctor --`"


def _check_plain_run(launcher: Sequence[str], program: str, mpicc: str) -> None:
    shown = shlex.join(launcher)
    status, output = _run([*launcher, program], _SECONDS, mpicc)
    sizes = re.findall(r"world of (\d+)", output)
    if status is None:
        raise MpidbgError(
            f"`{shown}` does not end within {_SECONDS} s, even without mpidbg ({_gist(output)});"
            " if it waits in a queue, try again inside an allocation"
        )
    if status or not sizes:
        remedy = _remedy(launcher, program, mpicc)
        raise MpidbgError(f"`{shown}` fails even without mpidbg ({_gist(output)}); {remedy}")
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
        if status != 0:
            raise MpidbgError(f"{mpicc} cannot build a small program: {_gist(output)}")
        options = "--mpicc", mpicc, "--json", report, "--report-dir", folder
        run = *run_module(sys.executable, "mpidbg"), "run", *options, f"--timeout={_SECONDS}", "--"
        _, output = _run([*run, *launcher, program], 2 * _SECONDS, mpicc)
        jobs = load_report(report) if os.path.exists(report) else []
        if verdict := _verdict(jobs, shown):
            return verdict
        _check_plain_run(launcher, program, mpicc)
        notes = "; ".join(note for job in jobs for note in job.notes)
        raise MpidbgError(f"`{shown}` works, but its job was not checked: {notes or _gist(output)}")
