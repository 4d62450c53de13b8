"""Which threads may call MPI at each thread level."""

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at

SINGLE, FUNNELED, SERIALIZED, MULTIPLE = range(4)
PROGRAM = "thread_levels.c"


def outcome_of(build, level, doings, *options, ranks=1, **more):
    return checked(mpirun(ranks, build(PROGRAM), level, doings, **more), *options)


def lines(**markers):
    return {role: at(PROGRAM, marker) for role, marker in markers.items()}


def test_all_calls_of_other_threads_are_one_finding(build):
    outcome = outcome_of(build, FUNNELED, "warm,turns", ranks=2)
    assert (outcome.status, outcome.kinds) == (66, ["thread-level"]), outcome.stderr
    assert outcome.places() == lines(
        called="turn", initialized="level", meanwhile="before", also="probe"
    )
    assert outcome.findings[0]["ranks"] == [0, 1]
    assert "MPI_THREAD_FUNNELED does not allow" in outcome.findings[0]["message"]


@pytest.mark.parametrize("level", [SINGLE, SERIALIZED])
def test_calls_that_overlap_are_both_named(build, level):
    outcome = outcome_of(build, level, "overlap" if level == SINGLE else "turns,overlap")
    assert outcome.kinds == ["thread-level"], outcome.stderr
    assert outcome.places() == lines(called="intruder", initialized="level", meanwhile="lingerer")
    assert outcome.findings[0]["variant"] == "at-once"
    assert "Ask for MPI_THREAD_MULTIPLE" in outcome.findings[0]["advice"]


def test_a_local_call_that_makes_a_handle_is_held_to_the_level(build):
    outcome = outcome_of(build, FUNNELED, "group")
    assert outcome.kinds == ["thread-level"], outcome.stderr
    assert outcome.places() == lines(called="grouping", initialized="level", meanwhile="before")


def test_a_wait_for_a_thread_that_breaks_the_level_is_no_deadlock(build):
    outcome = outcome_of(build, FUNNELED, "late")
    assert outcome.kinds == ["thread-level"], outcome.stderr
    assert outcome.places() == lines(called="belated", initialized="level", meanwhile="awaiting")


@pytest.mark.parametrize(
    ("level", "doings"),
    [(SINGLE, "beside"), (SERIALIZED, "beside,turns"), (MULTIPLE, "turns,overlap")],
)
def test_what_the_level_allows_is_left_alone(build, level, doings):
    outcome = outcome_of(build, level, doings)
    outcome.assert_clean()
    assert not outcome.blind


def test_the_progress_thread_of_mpich_is_left_alone(build):
    command = mpirun(1, build(PROGRAM, mpi="mpich"), FUNNELED, "beside", mpi="mpich")
    checked(command, env={"MPIR_CVAR_ASYNC_PROGRESS": "1"}).assert_clean()


def test_python_threads_are_held_to_the_level_of_mpi4py(build):
    program = build("thread_levels.py")
    outcome = checked(mpirun(1, program, "funneled"))
    assert outcome.kinds == ["thread-level"], outcome.stderr
    assert outcome.places()["called"] == at(program.name, "worker")
    assert outcome.places()["initialized"] == at(program.name, "level")
