"""`--nans` and `--uninitialized`, on programs that exit with 0."""

import re

import pytest

from tests.support.commands import checked
from tests.support.machine import CAN_TRAP
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at, place, source

BOTH = "--nans", "--uninitialized"
NO_TRAPS = {"MPIDBG_NO_TRAPS": "1"}
with_traps = pytest.mark.skipif(
    not CAN_TRAP, reason="the processor cannot trap floating-point exceptions"
)


def job(build, name, scenario="", flag="-O2", ranks=2):
    return mpirun(ranks, build(name, *flag.split(), "-fopenmp", "-lm"), scenario)


def assert_marked_lines_are_found(outcome, name):
    lines = enumerate(source(name).read_text().splitlines(), 1)
    marks = ((n, re.search(r"\S +(?://|#|!) \w+: (.*)", line)) for n, line in lines)
    wanted = {f"{name}:{number}": mark[1] for number, mark in marks if mark}
    found = {place(finding["locations"][0]): finding for finding in outcome.findings}
    assert (outcome.status, sorted(found)) == (66, sorted(wanted)), outcome.stderr
    for line, finding in found.items():
        texts = finding["message"], *(where["detail"] for where in finding["locations"])
        assert wanted[line] in " ".join(filter(None, texts)), outcome.stderr
    return found


@with_traps
@pytest.mark.parametrize("flag", ["-O0", "-O3 -march=native"])
def test_each_nan_is_named_where_it_was_made(build, flag):
    outcome = checked(job(build, "nans.c", "many", flag), "--nans")
    mean = assert_marked_lines_are_found(outcome, "nans.c")[at("nans.c", "mean")]
    assert mean["ranks"] == [1]
    assert "count = 0" in mean["locations"][0]["detail"]
    assert "rank 0 got it from others" in mean["locations"][1]["detail"]


@with_traps
def test_a_nan_from_a_vectorised_function_of_libm(build):
    name = "logarithms.f90"
    assert_marked_lines_are_found(checked(job(build, name, flag="-O3", ranks=1), "--nans"), name)


@with_traps
def test_an_overflow_is_named_and_not_the_nans_that_come_of_it(build):
    outcome = checked(job(build, "nans.c", "infinity"), "--nans")
    (finding,) = outcome.findings
    assert (finding["variant"], finding["ranks"]) == ("infinity", [1]), outcome.stderr
    assert outcome.places()["made"] == at("nans.c", "overflow")
    assert "1e+300 * 1e+300" in finding["locations"][0]["detail"]


def test_without_traps_the_first_rank_and_its_calls_are_named(build):
    outcome = checked(job(build, "nans.c", "between_calls"), "--nans", env=NO_TRAPS)
    (finding,) = outcome.findings
    assert (outcome.kinds, finding["ranks"]) == (["nan"], [1]), outcome.stderr
    assert list(outcome.places()) == ["after", "sent"]
    assert outcome.places()["sent"] == at("nans.c", "reached")
    assert "cannot trap" in outcome.blind["nans"][0]


@with_traps
@pytest.mark.parametrize("flag", ["-O0", "-O3 -march=native"])
def test_each_unset_value_is_named_where_it_is_used(build, flag):
    outcome = checked(job(build, "unset.c", "many", flag), "--uninitialized")
    assert_marked_lines_are_found(outcome, "unset.c")


def test_without_traps_an_unset_operand_of_a_reduction_is_named(build):
    outcome = checked(job(build, "unset.c", "many"), "--uninitialized", env=NO_TRAPS)
    assert outcome.places()["used"] == at("unset.c", "integers")


@with_traps
def test_an_unset_ghost_row_is_blamed_on_its_sender(build):
    outcome = checked(job(build, "unset.c", "ghost_row"), "--uninitialized")
    assert [finding["ranks"] for finding in outcome.findings] == [[1]], outcome.stderr
    marks = {"used": "ghost", "allocated": "edge", "sent": "sent"}
    assert outcome.places() == {role: at("unset.c", mark) for role, mark in marks.items()}


@with_traps
@pytest.mark.debian
def test_python_lines_are_named(build):
    name = "wrong_numbers.py"
    assert_marked_lines_are_found(checked(job(build, name), *BOTH), name)


@with_traps
@pytest.mark.parametrize(("name", "marker"), [("nans.c", "late"), ("unset.c", "loop")])
def test_after_a_million_calls(build, name, marker):
    outcome = checked(job(build, name, "after_a_million_calls", ranks=1), *BOTH)
    assert [place(found["locations"][0]) for found in outcome.findings] == [at(name, marker)]


@pytest.mark.parametrize(
    ("suffix", "flag", "level", "env"),
    [
        ("c", "-O0", "check", {}),
        ("c", "-O3 -march=native", "check", {}),
        ("c", "-O0", "watch", {}),
        ("c", "-O0", "check", NO_TRAPS),
        ("f90", "-O2", "check", {}),
        pytest.param("py", "", "check", {}, marks=pytest.mark.debian),
    ],
)
def test_harmless_numbers_are_left_alone(build, suffix, flag, level, env):
    command = job(build, f"harmless_numbers.{suffix}", "with_threads", flag)
    outcome = checked(command, *BOTH, "--level", level, env=env)
    outcome.assert_clean()
    assert outcome.stdout == run(command).stdout != ""


@with_traps
def test_coverage_names_a_flood_of_exceptions_and_its_cost(build):
    outcome = checked(job(build, "harmless_numbers.c", "flood", "-O0", ranks=1), "--nans")
    assert (outcome.status, outcome.findings, outcome.stdout) == (0, [], "count 20000000\n")
    (reason,) = outcome.blind["nans"]
    assert re.search(rf"{at('harmless_numbers.c', 'flood')}.* traps took [\d.]+ s", reason)


@with_traps
def test_all_traps_gives_the_line_behind_a_flood(build):
    outcome = checked(job(build, "nans.c", "behind_a_flood", ranks=1), "--nans", "--all-traps")
    assert (outcome.places()["made"], outcome.blind) == (at("nans.c", "hidden"), {})


def test_the_checks_are_off_unless_asked_for(build):
    outcome = checked(job(build, "nans.c", "between_calls"))
    states = {one["check"]: (one["state"], one["reason"]) for one in outcome.report["coverage"]}
    assert (outcome.findings, states["nans"]) == ([], ("off", "it needs --nans"))
    refused = checked(["true"], "--nans", "--level", "record")
    assert refused.status == 2 and "need level check or watch" in refused.stderr
