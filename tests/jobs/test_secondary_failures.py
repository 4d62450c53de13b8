"""A finding names the rank that failed, and none that merely followed it."""

import os

import pytest

from tests.support.commands import Background, checked
from tests.support.machine import OPEN_MPI_5
from tests.support.mpi import MPI, mpirun
from tests.support.programs import at, open_gate

# The launcher gives the others time to fail too.
PATIENT = {
    "OMPI_MCA_odls_base_sigkill_timeout": "1",
    "PRTE_MCA_odls_base_sigkill_timeout": "1",
    "MPIDBG_GDB": "none",
}


def following(build, leads, follows, ranks=2, mpi=MPI):
    os.mkfifo("lifeline")
    program = build("followers.c", "-w", mpi=mpi)
    options = ["-disable-auto-cleanup"] if "mpich" in mpi else []
    job = Background(mpirun(ranks, program, leads, follows, options=options, mpi=mpi), env=PATIENT)
    if leads == "killed":  # the launcher may yet kill the others, and only their order then tells
        job.followed(ranks)
        open_gate()
    return job.finish()


@pytest.mark.parametrize(
    ("leads", "follows", "kind", "mpi"),
    [
        ("killed", "aborts", "crash", MPI),
        ("killed", "errs", "crash", OPEN_MPI_5),
        ("killed", "pipe", "crash", MPI),
        ("killed", "crashes", "crash", "mpich"),
        ("crashes", "crashes", "crash", MPI),
        ("exits", "aborts", "early-exit", MPI),
        ("exits", "exits", "early-exit", MPI),
        ("4", "aborts", "mpi-error", MPI),
    ],
)
def test_only_the_first_is_named(build, leads, follows, kind, mpi):
    outcome = following(build, leads, follows, mpi=mpi)
    assert [(f["kind"], f["ranks"]) for f in outcome.findings] == [(kind, [1])], outcome.stderr


def test_an_abort_with_code_0_is_a_note(build):
    outcome = following(build, "0", "exits", ranks=3)
    assert [(f["severity"], f["ranks"]) for f in outcome.findings] == [("note", [2])]
    assert outcome.status == 0 and outcome.places()["called"] == at("followers.c", "LEADS")


def test_an_abort_is_named_although_the_launcher_ends_the_rank_first(build):
    outcome = checked(mpirun(1, build("overtaken_abort.c", "-rdynamic")))
    assert (outcome.status, outcome.kinds) == (66, ["mpi-error"]), outcome.stderr
    assert outcome.places() == {"called": at("overtaken_abort.c", "ABORT")}
