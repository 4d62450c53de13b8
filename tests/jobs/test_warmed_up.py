"""After a job has done one thing very many times, the checks are as sharp as at its start."""

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place, source


def run(build, scenario, *options, name="worn.c", env=None):
    return checked(mpirun(1, build(name), scenario), *options, env=env)


def stack_of(finding):
    return [place(frame) for frame in finding["locations"][0]["stack"]]


def worn(*markers):
    return [at("worn.c", marker) for marker in markers]


@pytest.mark.parametrize("stacks", [10**5, 10**6])
def test_a_new_line_has_all_its_callers(build, stacks):
    outcome = run(build, "new_line", env={"STACKS": str(stacks)})
    assert (outcome.kinds, outcome.blind) == (["buffer-write"], {})
    assert stack_of(outcome.findings[0])[:3] == worn("POSTED", "CALLER", "NEW LINE")


def test_local_variables_are_still_checked(build):
    outcome = run(build, "local_overrun")
    assert (outcome.kinds, outcome.blind) == (["buffer-overrun"], {})
    assert stack_of(outcome.findings[0])[:2] == worn("EXCHANGE", "TOO FEW")


def test_a_fault_with_many_callers_leaves_room_for_another(build):
    outcome = run(build, "repeated_fault")
    assert sorted(stack_of(f)[0] for f in outcome.findings) == sorted(worn("POSTED", "ANOTHER"))
    assert outcome.blind == {}


def test_an_overflow_is_an_error_after_many_that_fitted(build):
    outcome = run(build, "late_overflow")
    errors = [f for f in outcome.findings if f["severity"] == "error"]
    assert [stack_of(f)[0] for f in errors] == worn("OVERSIZED")
    assert "a message of 12 bytes arrived" in outcome.stderr


def test_a_folded_recursion_keeps_the_frames_beyond_it(build):
    outcome = run(build, "recursion")
    assert (outcome.kinds, outcome.blind) == (["buffer-scope"], {})
    assert "a local variable of owner()" in outcome.stderr
    stack = stack_of(outcome.findings[0])
    assert stack[0] == at("worn.c", "FORGOTTEN") and at("worn.c", "AFTER THE TREE") in stack


@pytest.mark.parametrize(
    ("scenario", "level"),
    [
        ("beside_guard_pages", "check"),
        ("unprotected_again", "watch"),
        ("freed_while_protected", "watch"),
        ("unmapped_while_protected", "check"),
        ("many_threads", "check"),
    ],
)
def test_a_write_is_still_found(build, scenario, level):
    outcome = run(build, scenario, "--level", level)
    assert (outcome.kinds, outcome.blind) == (["buffer-write"], {})
    assert outcome.places()["posted"] == at("worn.c", "POSTED")
    assert "their memory or transfer does not allow it" not in outcome.stderr


def test_a_buffer_is_compared_across_a_change_of_protection(build):
    outcome = run(build, "changed_and_protected")
    assert outcome.places()["posted"] == at("worn.c", "THEN PROTECTED")


def test_a_buffer_that_cannot_be_read_is_left_alone(build):
    outcome = run(build, "protected_in_flight")
    outcome.assert_clean()
    (reason,) = outcome.blind["buffers"]
    assert reason.startswith("1 send buffers lay in protected")


def test_a_library_is_not_taken_for_the_one_before_it(build):
    first, second = (build("table_library.c", "-shared", "-fPIC", *d) for d in ([], ["-DSECOND"]))
    outcome = run(build, "many_libraries", env={"FIRST": str(first), "SECOND": str(second)})
    assert (outcome.kinds, outcome.blind) == (["buffer-overrun"], {})
    assert outcome.places()["posted"] == at("table_library.c", "SECOND")


def test_python_lines_after_a_recursion():
    outcome = checked(mpirun(1, source("worn_python.py"), "recursion"))
    assert (outcome.kinds, outcome.blind) == (["buffer-write"], {})
    stack = [line for line in stack_of(outcome.findings[0]) if ".py:" in line]
    assert stack[:3] == [at("worn_python.py", m) for m in ("POSTED", "LEAF", "AFTER THE TREE")]


def test_python_code_is_not_taken_for_older_code_at_its_address():
    outcome = checked(mpirun(1, source("worn_python.py"), "reused_code"))
    assert outcome.places()["posted"] == "generated.py:50"
