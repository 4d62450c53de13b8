"""The epochs of windows, their bounds and their memory."""

import pytest

from tests.support.commands import checked
from tests.support.marks import assert_finds_the_marked
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.programs import at, place

BROKEN = "broken_epochs.c"


def test_each_broken_epoch_is_one_finding(build):
    outcome = checked(mpirun(2, build(BROKEN), "epochs"))
    assert_finds_the_marked(outcome, BROKEN)
    mild = [one["variant"] for one in outcome.findings if one["severity"] != "error"]
    assert mild == ["open-epoch"] or IS_MPICH  # which crashes of it


def test_the_error_of_mpi_is_folded_into_its_cause_after_a_million_calls(build):
    outcome = checked(mpirun(2, build(BROKEN), "fatal"))
    assert outcome.kinds == ["rma-sync"], outcome.stderr
    assert outcome.places()["called"] == at(BROKEN, "fatal")
    assert "MPI ended the job here" in outcome.stderr
    assert not outcome.blind


def test_a_hang_is_explained_by_the_epoch_that_was_left_open(build):
    outcome = checked(mpirun(2, build(BROKEN), "never_completed"))
    assert outcome.kinds == ["rma-sync"], outcome.stderr
    assert outcome.places()["opened"] == at(BROKEN, "never_completed")


def test_what_two_ranks_contradict_is_named(build):
    outcome = checked(mpirun(2, build("contradictions.c"), "all"))
    assert_finds_the_marked(outcome, "contradictions.c")
    assert "bytes 32 to 35" in outcome.stderr and "32 bytes, in units of 4" in outcome.stderr


@pytest.mark.parametrize(
    ("scenario", "kind"), [("lone_nocheck", "rma-sync"), ("fatal", "buffer-overrun")]
)
def test_a_contradiction_explains_the_end_of_its_job(build, scenario, kind):
    outcome = checked(mpirun(2, build("contradictions.c"), scenario), "--stop-on-error")
    assert outcome.kinds == [kind], outcome.stderr
    assert place(outcome.findings[0]["locations"][0]) == at("contradictions.c", scenario)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_memory_that_is_not_there_is_named(build, optimisation):
    outcome = checked(mpirun(2, build("bad_windows.c", optimisation)))
    assert_finds_the_marked(outcome, "bad_windows.c")
    mild = [place(one["locations"][1]) for one in outcome.findings if one["severity"] == "note"]
    harmless = "inside", "idle", "locked", "attached"
    assert sorted(mild) == sorted(at("bad_windows.c", marker) for marker in harmless)
    lasts = [place(one["locations"][-1]) for one in outcome.findings if one["severity"] == "error"]
    assert at("bad_windows.c", "reaching") in lasts


@pytest.mark.parametrize(("level", "flag"), [("check", "-O2"), ("watch", "-O0")])
def test_legal_epochs_are_left_alone(build, level, flag):
    outcome = checked(mpirun(2, build("legal_epochs.c", flag), "threads_and_all"), "--level", level)
    outcome.assert_clean()
    assert "epochs" not in outcome.blind
