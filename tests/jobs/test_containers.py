"""Ranks in a container: a root of their own with glibc 2.28, whose files the host does not have."""

import os
from pathlib import Path

import pytest

from tests.support.commands import Background, checked, mpidbg
from tests.support.machine import MPICH_5, OLD_GLIBC
from tests.support.mpi import mpirun
from tests.support.old_libc import build_for_old_glibc
from tests.support.programs import at, source

NAME = "known_and_new.c"


@pytest.fixture
def contained(build, state_folder):
    """Makes the command for a job. The program and its source are only at /opt/app."""
    build(NAME, mpi=MPICH_5)  # for its shim
    flags = f"-I{source('gate.h').parent}", f"-ffile-prefix-map={source(NAME).parent}=/opt/app/src"
    program = Path(build_for_old_glibc(NAME, *flags, "-lmpi")).absolute()

    def command(ranks, *mistakes, options=(), state=state_folder.parent):
        shared = OLD_GLIBC, MPICH_5, os.environ["MPIDBG_CACHE"], "/etc", "/sys"
        words = ["bwrap", "--dev", "/dev", "--proc", "/proc", *options]
        words += [word for path in shared for word in ("--ro-bind", path, path)]
        words += ["--bind", "/dev/shm", "/dev/shm"] if state else ["--dir", state_folder.parent]
        words += ["--ro-bind", program, "/opt/app/solver"]
        words += ["--ro-bind", source(NAME).parent, "/opt/app/src"]
        return mpirun(ranks, *words, "/opt/app/solver", *mistakes, mpi=MPICH_5)

    return command


def test_a_short_job_has_its_lines(contained):
    outcome = checked(contained(2, "warning"))
    (posted,) = outcome.findings[0]["locations"]
    assert (posted["file"], posted["module"]) == (f"/opt/app/src/{NAME}", "/opt/app/solver")
    assert posted["source"].startswith("MPI_Irecv(&rank") and not outcome.blind


def test_gdb_finds_the_program_and_its_source(contained):
    job = Background(contained(2, "deadlock"), "--hold")
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    assert f"{at(NAME, 'deadlock')} in deadlock()    MPI_Recv(" in job.stderr
    commands = "-ex", "mpi all print rank", "-ex", "list warning"
    shown = mpidbg("attach", "-nx", "-batch", *commands, job.pid).stdout
    assert "rank 1: 1" in shown and "MPI_Cancel(&request);" in shown, shown


@pytest.mark.parametrize("closed", [{"options": ["--unshare-pid"]}, {"state": None}], ids=str)
def test_a_closed_container_runs_and_gets_advice(contained, closed):
    outcome = checked(contained(1, "old", **closed))
    assert (outcome.status, outcome.findings) == (0, []), outcome.stderr
    assert "--bind " in outcome.stderr and os.environ["MPIDBG_CACHE"] in outcome.stderr
