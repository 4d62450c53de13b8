"""Past each of the shim's limits the job is unharmed, and the report says what went blind."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place, source


def run(build, scenario, *options, shrink=1, bug=False):
    env = {"MPIDBG_SHRINK": str(shrink), **({"BUG": "1"} if bug else {})}
    outcome = checked(mpirun(1, build("limits.c"), scenario), *options, env=env)
    assert "wrong result" not in outcome.stdout
    return outcome


def assert_says(outcome, check, words):
    (reason, *_) = [reason for reason in outcome.blind.get(check, ()) if words in reason] or [None]
    assert reason and reason in outcome.stderr, outcome.stderr


def places(outcome):
    return {place(where) for finding in outcome.findings for where in finding["locations"]}


@pytest.mark.parametrize(
    ("scenario", "shrink", "check", "words"),
    [
        ("threads", 128, "deadlocks", "threads were past the limit"),
        ("sites", 256, "lines", "call sites were past the limit"),
        ("callers", 1024, "lines", "few or no callers"),
        ("deep_stack", 1, "buffers", "more than 30 calls above"),
        ("handlers", 1, "messages", "error handlers were past the limit"),
    ],
)
def test_a_correct_job_is_unharmed(build, scenario, shrink, check, words):
    outcome = run(build, scenario, shrink=shrink)
    outcome.assert_clean()
    assert_says(outcome, check, words)


@pytest.mark.parametrize(
    ("scenario", "shrink", "words"),
    [
        ("requests", 512, "requests were past the limit"),
        ("buffers", 1024, "buffers were past the limit"),
        ("datatypes", 128, "datatypes were past the limit"),
        ("runs", 1, "too intricate"),
        ("words", 512, "too intricate"),
        ("nesting", 1, "too intricate"),
        ("locals", 256, "buffers were past the limit for finding"),
    ],
)
def test_a_later_bug_is_the_only_finding(build, scenario, shrink, words):
    outcome = run(build, scenario, shrink=shrink, bug=True)
    assert outcome.kinds == ["buffer-write"], outcome.stderr
    assert outcome.places()["posted"] == at("limits.c", "POSTED")
    assert_says(outcome, "buffers", words)


@pytest.mark.parametrize("scenario", ["deep_stack", "long_name"])
def test_a_bug_has_its_line_past_a_limit_on_detail(build, scenario):
    outcome = run(build, scenario, bug=True)
    assert outcome.places()["posted"] == at("limits.c", "POSTED")


def test_a_python_bug_has_its_line_in_a_deep_stack():
    outcome = checked(mpirun(1, source("worn_python.py"), "deep_stack"))
    assert outcome.places()["posted"] == at("worn_python.py", "POSTED")


def test_names():
    outcome = checked(
        mpirun(1, source("worn_python.py"), "long_names"), env={"MPIDBG_SHRINK": "512"}
    )
    assert outcome.kinds == ["buffer-write"], outcome.stderr
    assert_says(outcome, "lines", "past the limit")


def test_a_rank_past_those_whose_fifos_are_shown(build):
    tool = build("distant_segment.c", "-shared", "-fPIC")
    outcome = checked(mpirun(2, build("limits.c"), "long_name"), env={"LD_PRELOAD": str(tool)})
    outcome.assert_clean()


def test_an_environment_too_large_to_put_the_shim_back_into(build):
    step = ["env", "LD_PRELOAD=libm.so.6", build("limits.c"), "long_name"]
    outcome = checked(mpirun(1, *step), env={f"V{number}": "" for number in range(4097)})
    assert outcome.status == 0 and "runs without the shim" in outcome.stderr, outcome.stderr


@pytest.mark.parametrize(("length", "has_shim"), [(15_000, True), (16_384, False)])
def test_a_command_for_ssh_too_long_to_put_the_shim_into(length, has_shim):
    mocks = {"ssh": 'exec env -i /bin/sh -c "$2 $3"', "orted": 'echo "started with $LD_PRELOAD"'}
    for name, line in mocks.items():
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o700)
    outcome = checked(["env", "./ssh", "node", f"SETTING={'x' * length} ./orted", "-mca"])
    assert outcome.stdout.startswith("started with"), outcome.stderr
    assert ("libmpidbg" in outcome.stdout) == has_shim


def test_warnings_leave_room_for_errors(build):
    outcome = run(build, "findings", shrink=64, bug=True)
    assert {at("limits.c", "OVERFLOWS"), at("limits.c", "POSTED")} <= places(outcome)
    assert_says(outcome, "buffers", "further findings were past the limit")


def test_libraries(build):
    for number in range(40):
        shutil.copy(build("table_library.c", "-shared", "-fPIC", "-g0"), f"{number}.so")
    outcome = run(build, "libraries", shrink=2048)
    outcome.assert_clean()
    assert_says(outcome, "lines", "libraries were past the limit")


def test_dimensions(build):
    """On Open MPI, as MPICH aborts with so many."""
    outcome = checked(mpirun(1, build("limits.c", mpi="openmpi"), "axes", mpi="openmpi"))
    outcome.assert_clean()
    assert_says(outcome, "collectives", "more than 32 dimensions")


def test_groups(build):
    outcome = checked(mpirun(2, build("limits.c"), "large_group"), env={"MPIDBG_SHRINK": "512"})
    outcome.assert_clean()
    assert_says(outcome, "deadlocks", "MPI_Comm_create_group")


def test_threads_that_make_like_communicators_at_once(build):
    program = build("limits.c", mpi="mpich")
    outcome = checked(mpirun(2, program, "like_tags_in_threads", mpi="mpich"))
    outcome.assert_clean()
    assert_says(outcome, "collectives", "threads made like communicators at once")


def test_threads_of_mpi(build):
    tool = build("many_helpers.c", "-shared", "-fPIC")
    outcome = checked(mpirun(1, build("limits.c"), "long_name"), env={"LD_PRELOAD": str(tool)})
    outcome.assert_clean()
    (reason,) = outcome.blind["deadlocks"]
    assert 8 <= int(reason.split()[0]) < 20  # those that had ended gave up their places


def test_all_blocks_of_a_call_are_compared(build):
    outcome = run(build, "late_blocks_overlap")
    assert (outcome.kinds, places(outcome)) == (["invalid-argument"], {at("limits.c", "BLOCKS")})


def test_a_new_overlap_is_traced_after_many(build):
    outcome = run(build, "untraced")
    assert at("limits.c", "NEW OVERLAP") in places(outcome)
    assert_says(outcome, "buffers", "were not traced")


def test_red_zones(build):
    assert_says(run(build, "red_zones", "--redzones"), "buffers", "36 further overruns")
    assert at("limits.c", "ALLOCATED") in places(run(build, "red_zone_stacks", "--redzones"))


@pytest.mark.parametrize(
    ("scenario", "words"),
    [("watched_ranges", "only at times"), ("watched_objects", "does not allow it")],
)
def test_watching(build, scenario, words):
    outcome = run(build, scenario, "--level", "watch")
    outcome.assert_clean()
    assert_says(outcome, "watch", words)
