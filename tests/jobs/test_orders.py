"""`--replay`, `--shuffle` and `--sync-collectives`."""

from pathlib import Path

import pytest

from tests.support.commands import MPIDBG, checked
from tests.support.mpi import IS_MPICH, MPI, mpirun
from tests.support.processes import run
from tests.support.programs import at, place
from tests.support.traces import diff, traced, two_runs

NAME = "orders.c"
SHUFFLE = "--shuffle", "--repeat", "10"


def job(build, scenario):
    return mpirun(3, build(NAME), scenario)


@pytest.mark.parametrize("mpi", [MPI, pytest.param("mpich", marks=pytest.mark.debian)])
def test_every_match_and_poll_is_replayed(build, mpi):
    program = mpirun(3, build("any_order.c", mpi=mpi), "all_ways", mpi=mpi)
    first, other = traced("first", program), traced("other", program, "--seed", "1")
    assert first.stdout != other.stdout
    assert "shuffling with --seed 1" in other.stderr
    outcome = diff("first", "other")
    assert (outcome.status, outcome.findings[0]["variant"]) == (66, "match")
    assert traced("again", program, "--replay", "other").stdout == other.stdout
    diff("other", "again").assert_clean()


def test_a_program_that_is_right_in_any_order_stays_clean(build):
    outcome = checked(mpirun(4, build("any_order.c"), "all_ways"), "--shuffle", "--repeat", "3")
    outcome.assert_clean()
    assert "all 3 runs passed" in outcome.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("scenario", ["late_rival", "posted_early", "first_to_complete", "stolen"])
def test_a_rare_race_is_found_and_named(build, scenario):
    is_unproven = scenario == "stolen" and IS_MPICH  # whose queues do not show what a wildcard took
    outcome = checked(job(build, scenario), *SHUFFLE, *(["--timeout", "8"] if is_unproven else []))
    race = outcome.findings[0]
    assert (outcome.status, race["kind"]) == (66, "message-race"), outcome.stderr
    assert [place(where) for where in race["locations"]] == [at(NAME, scenario)]
    (trace,) = Path().glob("mpidbg-*.trace")
    assert all(path.is_file() for path in trace.iterdir())
    if scenario == "late_rival":
        commands = "-nx", "-batch", "-ex", "mpi break MPI_Abort", "-ex", "mpi continue"
        words = "attach", "--replay", trace, *commands, "-ex", "mpi all -r 0 print value", "--"
        shown = run([*MPIDBG, *words, *job(build, scenario)]).stdout
        assert "rank 0: 2" in shown.splitlines(), shown


def test_a_failure_by_chance_is_not_blamed_on_the_order(build):
    outcome = checked(job(build, "unlucky"), *SHUFFLE)
    assert outcome.status and "message-race" not in outcome.kinds, outcome.stderr
    assert "does not tell the runs apart" in outcome.stderr


def test_gdb_stops_where_a_run_departs(build):
    traced("good", two_runs(build, ranks=2))
    words = "attach", "--replay", "good", "-nx", "-batch", "-ex", "mpi continue", "-ex", "p step"
    shown = run([*MPIDBG, *words, "--", *two_runs(build, "stale", ranks=2)]).stdout
    assert "[divergence]" in shown and "$1 = 7" in shown, shown


def test_a_replay_that_cannot_get_its_message_does_not_hang(build):
    """Without buffering, rank 1's message cannot be overtaken."""
    assert checked(job(build, "overtaken"), "--seed", "1", "--trace", "late").kinds == ["deadlock"]
    outcome = checked(job(build, "overtaken"), "--replay", "late", "--sync-sends")
    assert (outcome.status, outcome.kinds) == (66, ["divergence"]), outcome.stderr
    assert at(NAME, "overtaken") in map(place, outcome.findings[0]["locations"])


def test_a_collective_that_must_return_early(build):
    checked(job(build, "early_broadcast")).assert_clean()
    outcome = checked(job(build, "early_broadcast"), "--sync-collectives")
    assert outcome.kinds == ["unsafe-collective"], outcome.stderr
    lines = [place(where) for where in outcome.findings[0]["locations"]]
    assert lines[:2] == [at(NAME, "early_broadcast"), at(NAME, "receive")]
    assert checked(job(build, "stuck_in_sum"), "--sync-collectives").kinds == ["deadlock"]
    checked(mpirun(4, build("any_order.c"), "collectives"), "--sync-collectives").assert_clean()
