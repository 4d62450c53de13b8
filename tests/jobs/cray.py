"""Stand-ins for Cray's `cc` and PALS, on top of MPICH. `make matrix` runs this file."""

import os

import pytest

from tests.support.commands import checked, mpidbg
from tests.support.mpi import mpi_tool
from tests.support.processes import run
from tests.support.programs import at, source

NAME = "known_and_new.c"
# cc adds MPI's flags by itself, and hands -show to a compiler that does not know it.
CC = f'case " $* " in *" -show "*) exit 1 ;; esac; exec {mpi_tool("mpicc", "mpich")} "$@"'
# PALS names an application and its ranks in the environment.
MPIEXEC = f"""option=$1 ranks=$2; shift 2
exec {mpi_tool("mpiexec", "mpich")} $option $ranks sh -c \\
  'PALS_APID=$0 PALS_RANKID=$PMI_RANK "$@"; exit' "stand-in-$$" "$@"
"""


@pytest.fixture
def _cray(_run_folder, monkeypatch):
    folder = _run_folder / "cray"
    folder.mkdir(exist_ok=True)
    for name, text in ("cc", CC), ("mpiexec", MPIEXEC):
        if not (folder / name).exists():
            (folder / name).write_text(f"#!/bin/sh\n{text}\n")
            (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)  # before another MPI's mpicc
    monkeypatch.setenv("CRAYPE_VERSION", "2.7")
    monkeypatch.setenv("CRAY_MPICH_DIR", str(folder))


def test_the_doctor_builds_with_cc(_cray):
    shown = mpidbg("doctor").stdout
    assert "cray/cc\n" in shown and "cray/mpiexec -n 2` ran 2 ranks" in shown, shown


def test_two_applications_at_once_are_kept_apart(_cray):
    assert not run(
        ["cc", "-g", f"-I{source('gate.h').parent}", source(NAME), "-o", "app"]
    ).returncode
    outcome = checked(["sh", "-c", "mpiexec -n 2 ./app & mpiexec -n 2 ./app deadlock; wait"])
    assert outcome.kinds == ["deadlock"] and outcome.places()["waits"] == at(NAME, "deadlock")
    assert not outcome.blind
