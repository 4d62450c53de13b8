"""An error that Fortran's runtime ends a rank for is a crash."""

from pathlib import Path

import pytest

import mpidbg as api
from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at

NAME = "runtime_errors.f90"
NO_GDB = {"MPIDBG_GDB": "none"}
MESSAGES = {
    "bounds": "Index '11' of dimension 1 of array 'density' above upper bound of 10",
    "open": "Cannot open file 'no-such-file'",
    "read": "Bad integer for item 1 in list input",
    "number": "ERROR STOP 7",
    "text": "ERROR STOP no convergence",
    "thread": "Index '11' of dimension 1",
}
SHARED, STATIC = ("-O0",), ("-O2", "-static-libgfortran")


def failing(build, how, flags=SHARED, ranks=1):
    return mpirun(ranks, build(NAME, "-fcheck=all", "-fopenmp", "-fno-backtrace", *flags), how)


@pytest.mark.parametrize(
    ("how", "flags"),
    [
        *((how, SHARED) for how in MESSAGES),
        *((how, STATIC) for how in ("bounds", "open", "number")),
    ],
)
def test_it_is_named_with_the_runtimes_message(build, how, flags):
    outcome = checked(failing(build, how, flags), env=NO_GDB)
    assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr
    assert MESSAGES[how] in outcome.findings[0]["message"]
    assert outcome.places()["crashed"] == at(NAME, how)


@pytest.mark.parametrize(("how", "flags"), [("stop", SHARED), ("stop", STATIC), ("exit", SHARED)])
def test_a_plain_stop_and_handled_errors_are_none(build, how, flags):
    outcome = checked(failing(build, how, flags))
    assert (outcome.status, outcome.findings) == (3, []), outcome.stderr


def test_the_program_says_and_returns_what_it_does_natively(build):
    *launcher, program, how = failing(build, "open")
    command = [*launcher, "sh", "-c", '"$@" 2>&1; echo $?; exit 1', "sh", program, how]
    assert checked(command, env=NO_GDB).stdout == run(command).stdout


def test_variables_cores_and_scripts(build):
    Path("script.py").write_text("print('cell', job.ranks[1].eval('cell'))")
    outcome = checked(failing(build, "bounds", ranks=2), "--cores", "--script", "script.py")
    assert outcome.findings[0]["ranks"] == [1] and "cell = 11" in outcome.stderr
    assert "cell 11" in outcome.stdout + outcome.stderr
    job = api.open(next(Path().glob("*.cores")))
    assert job.ranks[1].eval("cell") == 11 and MESSAGES["bounds"] in job.findings[0].message
