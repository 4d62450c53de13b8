"""Races in windows, and the programs that only look as if they had one."""

import re

import pytest

from tests.support.commands import Background, checked, mpidbg
from tests.support.machine import CAN_STEP
from tests.support.mpi import MPI, mpirun
from tests.support.programs import at, open_gate, place, source

RACES, ORDERED, LATE = "window_races.c", "ordered_windows.c", "late_races.c"
needs_steps = pytest.mark.skipif(not CAN_STEP, reason="needs x86-64 and syscall user dispatch")


def marked(*words):
    """The lines of each race, by its name."""
    races = {}
    for number, line in enumerate(source(RACES).read_text().splitlines(), 1):
        if (mark := re.search(r"// (\w+) (\w+)$", line)) and mark[1] in words:
            races.setdefault(mark[2], set()).add(f"{RACES}:{number}")
    return races


def lines_of(finding):
    return set(map(place, finding["locations"][:2]))


def assert_finds(outcome, races):
    assert set(outcome.kinds) == {"rma-race"}, outcome.stderr
    found = list(map(lines_of, outcome.findings))
    assert [name for name, lines in races.items() if lines not in found] == []
    assert len(found) == len(races), outcome.stderr


@pytest.mark.parametrize("mpi", sorted({MPI, "mpich"}))
def test_each_race_has_both_lines_and_its_bytes(build, mpi):
    outcome, races = checked(mpirun(3, build(RACES, mpi=mpi), mpi=mpi)), marked("races")
    assert_finds(outcome, races)
    assert not outcome.blind
    found = {
        name: next(one for one in outcome.findings if lines_of(one) == lines)
        for name, lines in races.items()
    }
    epoch = found["epoch"]
    assert epoch["message"] == "a read and a write race for bytes 20-23 of a window on rank 0"
    assert epoch["ranks"] == [1, 2]
    assert place(epoch["locations"][2]) == at("windows.h", "ALLOCATED")
    assert "two writes race for bytes 28-31 " in found["comb"]["message"]
    assert "bytes 12-13 of the window bytes on rank 0" in found["alignment"]["message"]
    assert "for addresses 0x" in found["dynamic"]["message"]
    assert "bytes 804-807 " in found["streams"]["message"]
    assert "MPI_Win_flush" in found["local_flush"]["advice"]


@needs_steps
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_loads_and_stores_race_too_at_level_watch(build, optimisation):
    outcome = checked(mpirun(3, build(RACES, optimisation)), "--level", "watch")
    assert_finds(outcome, marked("races", "watched"))


@pytest.mark.parametrize(
    ("level", "optimisation", "mpi"),
    [("check", "-O0", MPI), ("watch", "-O0", MPI), ("watch", "-O2", "mpich")],
)
def test_ordered_accesses_are_left_alone(build, level, optimisation, mpi):
    outcome = checked(mpirun(3, build(ORDERED, optimisation, mpi=mpi), mpi=mpi), "--level", level)
    outcome.assert_clean()
    assert "races" not in outcome.blind


def assert_has_only_the_late_race(outcome, *others):
    assert outcome.kinds == ["rma-race", *others], outcome.stderr
    assert lines_of(outcome.findings[0]) == {at(LATE, "RACE")}


def test_a_million_regular_puts_are_all_judged(build):
    outcome = checked(mpirun(2, build(LATE), "after_regular_puts"))
    assert_has_only_the_late_race(outcome)
    assert not outcome.blind


def test_what_is_lost_accuses_nobody_and_the_check_comes_back(build):
    command = mpirun(2, build(LATE), "after_scattered_puts")
    outcome = checked(command, env={"MPIDBG_SHRINK": "32"})
    assert_has_only_the_late_race(outcome)
    assert "faster than they could be read" in outcome.blind["races"][0]


def test_a_race_is_told_while_the_job_runs_and_by_inspect(build):
    job = Background(mpirun(2, build(LATE), "before_a_wait")).ready(2)
    job.wait_for(lambda: "[rma-race]" in job.stderr, "the race was told")
    assert_has_only_the_late_race(mpidbg("inspect", job.pid))
    assert "kind=access access=put" in mpidbg("dump", job.pid, "-t", "actions").stdout
    open_gate()
    outcome = job.finish()
    assert_has_only_the_late_race(outcome)
    assert outcome.stderr.count("[rma-race]") == 1


def test_a_race_is_told_with_the_crash_after_it(build):
    assert_has_only_the_late_race(checked(mpirun(2, build(LATE), "before_a_crash")), "crash")


def test_one_request_stands_for_a_loop_of_puts_and_still_guards_its_buffers(build):
    job = Background(mpirun(2, build(LATE), "with_many_pending")).ready(2)
    assert [len(rank.requests) < 10 for rank in job.snapshot().ranks] == [True, True]
    open_gate()
    outcome = job.finish()
    lines = {one["kind"]: set(map(place, one["locations"])) for one in outcome.findings}
    assert lines.keys() == {"buffer-write", "buffer-overlap"}, outcome.stderr
    assert at(LATE, "PUTS") in lines["buffer-write"]
    assert {at(LATE, "GETS"), at(LATE, "OVERLAP")} <= lines["buffer-overlap"]


@needs_steps
def test_a_buffer_in_allocated_window_memory_is_watched(build):
    outcome = checked(mpirun(2, build(LATE), "result_in_the_window"), "--level", "watch")
    assert outcome.kinds == ["buffer-read"]
    assert outcome.places() == {"read": at(LATE, "EARLY"), "posted": at(LATE, "FETCHED")}
