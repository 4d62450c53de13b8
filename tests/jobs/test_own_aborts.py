"""MPI may end a rank past every error handler. The finding has that rank's call, and no other."""

import pytest

from tests.support.commands import checked
from tests.support.machine import MPICH_5
from tests.support.mpi import IS_MPICH, MPI, mpirun
from tests.support.programs import at

NAME = "own_aborts.c"
MPICH = MPI if IS_MPICH and MPI != "mpich" else MPICH_5  # 4.0 asserts at MPI_ERRORS_ABORT


def ended(build, scenario, mpi=MPI):
    plugin = build("exiting_plugin.c", "-shared", "-fPIC", mpi=None)
    job = mpirun(2, build(NAME, mpi=mpi), scenario, mpi=mpi)
    # At this level, no check finds the mistake before MPI does.
    return checked(job, "--level=record", env={"PLUGIN": str(plugin)})


@pytest.mark.parametrize(
    ("scenario", "mpi", "marker", "words"),
    [
        ("assertion", "mpich", "asserts", "MPI ended the rank: Assertion failed"),
        ("abort_of_world", MPICH, "refused", "Invalid rank"),
        ("abort_of_copy", MPICH, "refused", "Invalid rank"),
        ("programs_abort", MPICH, "aborts", "the program called MPI_Abort"),
        ("exit_of_plugin", MPI, "within", "MPI ended the rank: exit status 7"),
    ],
)
def test_only_the_call_that_ended_the_job_is_named(build, scenario, mpi, marker, words):
    outcome = ended(build, scenario, mpi)
    assert (outcome.status, outcome.kinds) == (66, ["mpi-error"]), outcome.stderr
    (finding,) = outcome.findings
    assert finding["ranks"] == [1] and words in finding["message"], outcome.stderr
    assert outcome.places()["called"] == at(NAME, marker)


@pytest.mark.parametrize("scenario", ["exit_of_callback", "exit_of_signal_handler"])
def test_the_programs_own_exit_is_not_put_down_to_mpi(build, scenario):
    outcome = ended(build, scenario)
    assert outcome.status and "mpi-error" not in outcome.kinds, outcome.stderr
