"""Ranks that are killed or run out of memory, each under a limit of its own."""

from pathlib import Path

import pytest

from tests.support.commands import Background, checked
from tests.support.mpi import mpirun
from tests.support.programs import at, open_gate, place

PROGRAM = "exhaustion.c"
MIB = 1 << 20


def scenario(build, ranks, name, *options):
    return checked(mpirun(ranks, build(PROGRAM, "-w"), name), *options)


def killed_scenario(build, ranks, name, *options):
    job = Background(mpirun(ranks, build(PROGRAM, "-w"), name), *options).followed(ranks)
    open_gate()
    return job.finish()


def test_a_killed_rank_is_shown_beside_the_others_with_its_line(build):
    outcome = killed_scenario(build, 3, "killed", "--html", "page.html")
    assert outcome.kinds == ["crash"]  # SIGKILL alone is no evidence
    assert outcome.places()["allocated"] == at(PROGRAM, "LEAK")
    assert "64 MiB in 32 blocks" in outcome.stderr
    assert "Rank 2 was last seen with" in outcome.stderr and "ranks 0-1 had" in outcome.stderr
    first, _, killed = (rank["memory"] for rank in outcome.report["ranks"])
    assert killed["resident"] > first["resident"] + 48 * MIB
    assert place(killed["allocations"][0]["where"]) == at(PROGRAM, "LEAK")
    assert "rank 2: 64 MiB in 32 blocks" in Path("page.html").read_text()


def test_ranks_that_are_killed_before_mpidbg_sees_them_are_named_together(build):
    unseen = "sh", "-c", 'kill -STOP $PPID; timeout 100 "$@"; kill -CONT $PPID', "sh"
    outcome = checked([*unseen, *mpirun(3, build(PROGRAM, "-w"), "killed_unseen")])
    assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr
    assert 2 in outcome.findings[0]["ranks"] and "which was first is not known" in outcome.stderr


def test_a_null_pointer_from_malloc(build):
    outcome = scenario(build, 2, "null_pointer")
    assert (outcome.status, outcome.kinds) == (66, ["out-of-memory"])
    places = outcome.places()
    assert places["allocated"] == places["refused"] == at(PROGRAM, "GROW")
    assert places["crashed"] == at(PROGRAM, "USE")


def test_an_abort_that_the_ranks_agree_on(build):
    outcome = scenario(build, 2, "aborts")
    assert outcome.kinds == ["out-of-memory"]
    assert outcome.places()["refused"] == at(PROGRAM, "NEGATIVE")
    assert "-8,000 bytes" in outcome.stderr


def test_a_failure_that_is_handled_is_blamed_for_nothing(build):
    outcome = scenario(build, 1, "copes_and_crashes")
    assert outcome.kinds == ["crash"]
    assert outcome.places()["also"] == at(PROGRAM, "OPTIONAL")
    outcome = scenario(build, 1, "copes_and_errs")
    assert (outcome.kinds, outcome.places()["also"]) == (["mpi-error"], at(PROGRAM, "SPARE"))


def test_unexpected_messages_are_blamed_on_their_sender(build):
    outcome = scenario(build, 2, "flood")
    assert (outcome.status, outcome.kinds) == (66, ["out-of-memory"])
    assert place(outcome.findings[0]["locations"][0]) == at(PROGRAM, "FLOOD")
    outcome = killed_scenario(build, 2, "killed_in_flood")
    assert (outcome.kinds, outcome.places()["sent"]) == (["crash"], at(PROGRAM, "AHEAD"))


def test_bad_alloc(build):
    outcome = checked(mpirun(1, build("growing_history.cpp", "-O2")))
    assert outcome.kinds == ["out-of-memory"]
    assert outcome.places()["allocated"] == at("growing_history.cpp", "GROW")
    outcome = checked(mpirun(1, build("growing_history.cpp", "-O2"), "catch it"))
    assert outcome.kinds == ["crash"]
    assert outcome.places()["also"] == at("growing_history.cpp", "CAUGHT")


def test_fortrans_allocate(build):
    outcome = checked(mpirun(1, build("huge_field.f90")))
    assert outcome.kinds == ["out-of-memory"]
    assert outcome.places()["refused"] == at("huge_field.f90", "HUGE")
    assert outcome.places()["allocated"] == at("huge_field.f90", "EARLY")


def test_a_memory_error_has_the_python_lines(build):
    outcome = checked(mpirun(1, build("growing_frames.py")))
    assert outcome.kinds == ["out-of-memory"]
    lines = [place(one) for one in outcome.findings[0]["locations"] if one["role"] == "allocated"]
    assert lines == [at("growing_frames.py", marker) for marker in ("GROW", "EARLY", "OBJECTS")]


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_samples_and_survived_failures_do_no_harm(build, allocator):
    command = mpirun(1, build("awkward_allocations.c"), "everywhere")
    outcome = checked(command, "--timeout", "60", env={"LD_PRELOAD": allocator})
    outcome.assert_clean()
    memory = outcome.report["ranks"][0]["memory"]
    assert place(memory["refusal"]["where"]) == at("awkward_allocations.c", "REFUSED")
    on_line = at("awkward_allocations.c", "COROUTINE")
    assert sum(one["bytes"] for one in memory["allocations"] if place(one["where"]) == on_line) == (
        32 * MIB
    )
