"""Stacks that are overwritten, unusual, or too small."""

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place, scenarios

NO_GDB = {"MPIDBG_GDB": "none"}
UNPROTECTED = "-w", "-fno-stack-protector"


@pytest.mark.parametrize(
    ("how", "level", "thread", "words"),
    [
        (
            "doubles",
            "check",
            [],
            "return address of exchange() is 0x3fc999999999999a, the double 0.2",
        ),
        ("zeros", "record", ["thread"], "return address of exchange() is 0x0"),
        ("integers", "watch", ["thread"], "return address of exchange() is 0x700000006"),
        ("pointers", "check", ["thread"], "return address of exchange() is 0x"),
        ("frame_pointer", "watch", [], 'the text "too long"'),
        ("loop", "record", [], "frame pointer of work()"),
    ],
)
def test_an_overwritten_stack_is_survived_and_named(build, how, level, thread, words):
    command = mpirun(1, build("smashes.c", *UNPROTECTED), how, *thread)
    outcome = checked(command, "--level", level, env=NO_GDB)
    assert "step 2\n" in outcome.stdout and outcome.kinds == ["crash"], outcome.stderr
    assert "the stack was overwritten, before MPI_Send" in outcome.findings[0]["message"]
    assert outcome.places()["seen"] == at("smashes.c", "SEEN") and words in outcome.stderr


def test_an_overrun_fortran_array(build):
    outcome = checked(mpirun(2, build("stack_overwritten.f90", *UNPROTECTED)))
    assert outcome.stdout.count("exchange done") == 2 and set(outcome.kinds) == {"crash"}
    assert "the stack was overwritten, before MPI_Isend" in outcome.findings[0]["message"]
    assert outcome.places()["seen"] == at("stack_overwritten.f90", "SEEN")


@pytest.mark.parametrize("scenario", scenarios("odd_stacks.c"))
def test_an_unusual_stack_is_no_damage(build, scenario):
    outcome = checked(mpirun(1, build("odd_stacks.c", "-w"), scenario), env=NO_GDB)
    assert [finding["message"] for finding in outcome.findings] == ["crash: null pointer"]
    assert outcome.places()["crashed"] == at("odd_stacks.c", "BUG")


def declared(outcome):
    assert "stack overflow" in outcome.findings[0]["message"], outcome.stderr
    locations = outcome.findings[0]["locations"]
    return [(place(one), one["detail"]) for one in locations if one["role"] == "declared"]


@pytest.mark.parametrize(
    ("scenario", "flag", "variables"),
    [
        ("two_frames", "-O2", {"FLUX": "flux takes 5,600,000", "STATE": "state takes 4,000,000"}),
        ("varying", "-O0", {"ROW": "row takes 24,000,000"}),
        ("allocated", "-O0", {"WORK": "work points to about 24,000,0"}),
        ("in_a_thread", "-O0", {"FLUX": "flux takes 5,600,000"}),
    ],
)
def test_an_overflow_names_the_largest_variables(build, scenario, flag, variables):
    flags = flag, "-fno-stack-clash-protection"
    found = declared(checked(mpirun(1, build("overflows.c", *flags), scenario)))
    assert [where for where, _ in found] == [at("overflows.c", marker) for marker in variables]
    assert all(detail.startswith(words) for (_, detail), words in zip(found, variables.values()))


def test_an_overflow_names_fortran_arrays(build):
    command = mpirun(1, build("overflows.f90", "-fopenmp", "-fstack-arrays"))
    assert declared(checked(["sh", "-c", 'ulimit -s 8192; exec "$@"', "sh", *command])) == [
        (at("overflows.f90", "AUTOMATIC"), "automatic takes 128,000,000 bytes"),
        (at("overflows.f90", "FIXED"), "fixed takes 4,000,000 bytes"),
    ]
