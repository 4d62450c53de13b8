"""A buffer is MPI's from the post to the completion, and not a moment longer."""

import re
from pathlib import Path

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, scenarios


@pytest.mark.parametrize("level", ["check", "watch"])
@pytest.mark.parametrize("scenario", scenarios("legal_frees.c"))
def test_legal_free_is_not_accused(build, scenario, level):
    outcome = checked(mpirun(2, build("legal_frees.c"), scenario), "--level", level)
    outcome.assert_clean()
    assert [rank["requests"] for rank in outcome.report["ranks"]] == [[], []]


@pytest.mark.parametrize("scenario", scenarios("early_frees.c"))
def test_early_free_is_reported_with_both_lines(build, scenario):
    outcome = checked(mpirun(2, build("early_frees.c"), scenario))
    assert (outcome.status, outcome.kinds) == (66, ["buffer-free"]), outcome.stderr
    roles = "freed", "started" if scenario == "started_again" else "posted"
    assert outcome.places() == {role: at("early_frees.c", f"{role} {scenario}") for role in roles}
    assert outcome.findings[0]["ranks"] == [0, 1]
    assert outcome.findings[0]["count"] == (100 if scenario == "in_a_loop" else 2)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize(("name", "ranks"), [("vector_grow.cpp", 2), ("vector_growth.cpp", 1)])
def test_growing_vector_is_told_in_few_lines(build, name, ranks, optimisation):
    outcome = checked(mpirun(ranks, build(name, optimisation)))
    assert outcome.status == 66
    assert re.search(rf"freed +{name}:\d+ .*outbox.push_back", outcome.stderr)
    assert re.search(rf"posted +{name}:\d+ .*MPI_Isend", outcome.stderr)
    assert "Growing a std::vector" in outcome.stderr
    assert len((outcome.stdout + outcome.stderr).splitlines()) <= 15


def test_level_record_checks_no_buffers(build):
    checked(mpirun(1, build("vector_growth.cpp")), "--level", "record").assert_clean()


def test_a_flush_costs_the_same_however_many_puts_are_pending_elsewhere(build):
    def instructions(count):
        counter = "valgrind", "-q", "--tool=callgrind", "--toggle-collect=put_all"
        program = build("many_puts.c")
        checked(
            mpirun(2, *counter, "--callgrind-out-file=counts.%p", program, count)
        ).assert_clean()
        texts = [path.read_text() for path in Path().glob("counts.*")]
        return max(int(n) for text in texts for n in re.findall(r"^summary: (\d+)", text, re.M))

    few = instructions(2000)
    assert instructions(8000) < 5 * few
