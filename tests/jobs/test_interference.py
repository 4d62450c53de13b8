"""Sessions, error handlers, handled errors and other tools: the job is as native, and checked."""

import os
from itertools import product

import pytest

from tests.support.commands import checked
from tests.support.machine import MPICH_5, OPEN_MPI_5
from tests.support.mpi import MPI, mpirun
from tests.support.processes import run
from tests.support.programs import at, place, source

WITH_SESSIONS = pytest.mark.parametrize("mpi", [MPICH_5, OPEN_MPI_5], ids=["mpich5", "openmpi5"])
TROUBLES = [
    *((trouble, MPI) for trouble in ("refused", "jump", "no_file", "cancel")),
    *((trouble, "mpich") for trouble in ("refused", "cancel", "decode", "decode_first", "view")),
]
MISMATCHES = ["collective-mismatch", "type-mismatch"]


def lines(outcome):
    return set(map(place, outcome.findings[0]["locations"]))


@pytest.mark.parametrize(
    ("mpi", "scenario"),
    [
        *product([MPICH_5, OPEN_MPI_5], ["alone", "before", "within", "left_open"]),
        (MPICH_5, "twice"),  # in which Open MPI 5.0 itself fails at times
    ],
    ids=os.path.basename,
)
def test_sessions_run_as_native(build, mpi, scenario):
    command = mpirun(2, build("sessions.c", mpi=mpi), scenario, mpi=mpi)
    outcome = checked(command)
    natives = (run(command).returncode for _ in range(3))  # Open MPI 5.0 itself fails at times
    assert outcome.status in natives and outcome.kinds == [], outcome.stderr
    assert [rank["rank"] for rank in outcome.report["ranks"]] == [0, 1]
    assert "deadlocks" not in outcome.blind


@WITH_SESSIONS
@pytest.mark.parametrize(("bug", "kind"), [("hang", "deadlock"), ("mismatch", MISMATCHES[0])])
def test_a_job_with_only_a_session_is_checked(build, mpi, bug, kind):
    outcome = checked(mpirun(2, build("sessions.c", mpi=mpi), bug, mpi=mpi))
    assert outcome.kinds == [kind] and at("sessions.c", bug) in lines(outcome), outcome.stderr


def test_a_session_has_its_own_thread_level(build):
    checked(mpirun(2, build("session_thread.c", mpi=OPEN_MPI_5), mpi=OPEN_MPI_5)).assert_clean()


@pytest.mark.parametrize("mpi", [MPI, "mpich", MPICH_5], ids=["default", "mpich", "mpich5"])
@pytest.mark.parametrize("scenario", ["world", "world_own", "copy", "copy_own", "copy_threads"])
def test_errors_reach_the_handler_that_they_would_natively(build, mpi, scenario):
    command = mpirun(1, build("handled_error.c", mpi=mpi), scenario, mpi=mpi)
    native, outcome = run(command), checked(command)
    # Open MPI 5's launcher sometimes adds a zero byte as a rank aborts.
    assert outcome.stdout.replace("\0", "") == native.stdout.replace("\0", "")
    assert (outcome.status, outcome.kinds) == (
        (66, ["mpi-error"]) if native.returncode else (0, [])
    )


@pytest.mark.parametrize(("scenario", "kind"), [("", "mpi-error"), ("_in_status", "truncation")])
def test_a_fatal_error_with_threads_keeps_mpichs_own_words(build, scenario, kind):
    program = build("handled_error.c", mpi="mpich")
    outcome = checked(mpirun(1, program, f"unset_threads{scenario}", mpi="mpich"))
    assert outcome.kinds == [kind]
    assert "Fatal error" in outcome.stderr and "Assertion" not in outcome.stderr


@pytest.mark.parametrize(("trouble", "mpi"), TROUBLES)
@pytest.mark.parametrize(("bug", "kinds"), [("mismatch", MISMATCHES), ("deadlock", ["deadlock"])])
def test_trouble_blinds_nothing_else(build, trouble, mpi, bug, kinds):
    outcome = checked(mpirun(2, build("after_trouble.c", mpi=mpi), trouble, bug, mpi=mpi))
    assert (sorted(outcome.kinds), outcome.blind) == (kinds, {}), outcome.stderr


@pytest.mark.parametrize(
    ("bug", "kinds"), [("none", []), ("mismatch", MISMATCHES), ("early", ["early-exit"])]
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_profiler_that_communicates_changes_no_finding(build, bug, kinds, is_linked):
    if is_linked:
        program, env = build("after_trouble.c", str(source("profiler_with_log.c"))), {}
    else:
        tool = build("profiler_with_log.c", "-shared", "-fPIC")
        program, env = build("after_trouble.c"), {"LD_PRELOAD": str(tool)}
    outcome = checked(mpirun(2, program, "none", bug), env=env)
    assert (sorted(outcome.kinds), outcome.blind) == (kinds, {}), outcome.stderr
    assert bug != "early" or at("after_trouble.c", "early") in lines(outcome)


def test_a_freed_receive_is_named_in_the_coverage_of_a_clean_run(build):
    outcome = checked(mpirun(2, build("after_trouble.c"), "freed", "none"))
    outcome.assert_clean()
    (reason,) = outcome.blind["messages"]
    assert at("after_trouble.c", "freed") in reason and outcome.stderr.count(reason) == 1
    states = {entry["check"]: entry["state"] for entry in outcome.report["coverage"]}
    assert (states["collectives"], states["watch"]) == ("ran", "off")
