"""A call that follows a plan gives the same report as one that is worked out anew."""

import re

import pytest

from mpidbg import cli
from tests.support.commands import Background, checked
from tests.support.comparison import NO_PLANS, differences
from tests.support.mpi import MPI, mpirun
from tests.support.programs import at, line_with, open_gate, place, source

PROGRAM, LIBRARY, SCRIPT = "repeats.c", "repeats_library.c", "repeats_python.py"
BOTH_WAYS = {}, NO_PLANS
# The first write would end a job at level `watch`, so the program then makes none.
UNSEEN_AT = {"record": ("",), "check": (), "watch": ("buffer-write",)}


def libraries(build, mpi=MPI):
    return {
        name: str(build(LIBRARY, "-shared", "-fPIC", f"-D{name}", mpi=mpi))
        for name in ("FIRST", "SECOND")
    }


def agreed(outcomes):
    planned, unplanned = outcomes
    assert "wrong result" not in planned.stdout + unplanned.stdout
    assert differences(planned.report, unplanned.report) == []
    assert planned.status == unplanned.status
    return planned


def run_both_ways(command, env=None):
    return agreed([checked(command, env={**(env or {}), **way}) for way in BOTH_WAYS])


def marks(name, last=None):
    """The kind of finding that each marked line must have, or "" if it must have none."""
    return {
        f"{name}:{number}": found[1] or ""
        for number, line in enumerate(source(name).read_text().splitlines()[:last], 1)
        if (found := re.search(r"(?://|#) (?:finds (\S+)|innocent)$", line))
    }


def found_at(outcome, marked):
    """What marks() would say, going by the report. Each finding must have a marked line."""
    found = dict.fromkeys(marked, "")
    for finding in outcome.findings:
        frames = [frame for where in finding["locations"] for frame in (where, *where["stack"])]
        lines = marked.keys() & set(map(place, frames))
        assert lines or finding["severity"] == "note", outcome.stderr
        found.update(dict.fromkeys(lines, finding["kind"]))
    return found


def history(outcome):
    return [place(call["where"]) for call in outcome.report["ranks"][0]["threads"][0]["history"]]


def dump(capsys, job, *tables):
    assert cli.main(["dump", str(job.pid), *(f"--table={table}" for table in tables)]) == 0
    # Sites are numbered as they come, and among them are those of randomly sampled allocations.
    text = re.sub(r" site=\d+", "", capsys.readouterr().out)
    return [line for line in text.splitlines() if line.startswith(" ")]


@pytest.mark.parametrize(
    ("scenario", "level", "mpi"),
    [
        *(("traps", level, MPI) for level in UNSEEN_AT),
        ("traps_with_threads", "check", MPI),
        pytest.param("traps", "check", "mpich", marks=pytest.mark.debian, id="other-mpi"),
    ],
)
def test_plans_change_no_report_and_no_count(build, capsys, scenario, level, mpi):
    command = mpirun(2, build(PROGRAM, mpi=mpi), scenario, mpi=mpi)
    env = {**libraries(build, mpi), **({"NO_WRITES": "1"} if level == "watch" else {})}
    jobs = [Background(command, "--level", level, env={**env, **way}) for way in BOTH_WAYS]
    counts = [dump(capsys, job.ready(2), "channels", "counters") for job in jobs]
    requests = [dump(capsys, job, "requests") for job in jobs]
    open_gate()
    outcome = agreed([job.finish() for job in jobs])
    assert counts[0] == counts[1]
    # Plans keep the records of finished requests. Without them, a few records serve all.
    assert len(requests[0]) > 2 * len(requests[1]) > 0

    last = None if "threads" in scenario else line_with(PROGRAM, "/* Threads */")
    expected = {
        line: "" if kind.startswith(UNSEEN_AT[level]) else kind
        for line, kind in {**marks(PROGRAM, last), **marks(LIBRARY)}.items()
    }
    assert found_at(outcome, expected) == expected, outcome.stderr


def test_level_watch_catches_a_write_after_clean_turns(build):
    command = mpirun(1, build(PROGRAM), "watched_line")
    open_gate()
    outcome = checked(command, "--level", "watch")
    assert outcome.kinds == ["buffer-write"], outcome.stderr
    assert outcome.places()["written"] == at(PROGRAM, "WRITTEN TWICE")


def test_python_lines_are_told_apart():
    outcome = run_both_ways(mpirun(1, source(SCRIPT)))
    assert found_at(outcome, marks(SCRIPT)) == marks(SCRIPT), outcome.stderr
    assert {at(SCRIPT, "FIRST TEST"), at(SCRIPT, "SECOND TEST")} <= set(history(outcome))


def test_a_late_deadlock_names_what_is_still_awaited(build):
    outcome = run_both_ways(mpirun(2, build(PROGRAM), "late_deadlock"))
    assert outcome.kinds == ["deadlock"], outcome.stderr
    first, second = outcome.report["ranks"]
    awaited = {request["tag"]: bool(request["awaited_by"]) for request in first["requests"]}
    assert awaited == {1: True, 4: True, 5: False}
    call = first["call"]
    assert (place(call["where"]), call["request_count"]) == (at(PROGRAM, "WAITANY"), 2)
    callers = outcome.report["sites"][second["call"]["site"]]
    assert at(PROGRAM, "SECOND CALLER") in map(place, callers)


def test_a_test_is_not_taken_for_that_of_a_closed_library(build):
    command = mpirun(1, build(PROGRAM), "test_from_another_library")
    outcome = checked(command, env=libraries(build))
    outcome.assert_clean()
    tests = [line for line in history(outcome) if line.startswith(LIBRARY)]
    assert (tests[0], tests[-1]) == (at(LIBRARY, "FIRST TEST"), at(LIBRARY, "SECOND TEST"))


def test_a_request_is_checked_again_after_a_jump_out_of_its_wait(build):
    outcome = checked(mpirun(2, build(PROGRAM), "restarted_after_jump"))
    assert outcome.kinds == ["buffer-free"], outcome.stderr
    assert outcome.places()["freed"] == at(PROGRAM, "FREED AFTER JUMP")


@pytest.mark.open_mpi  # MPICH holds its lock in the callback
def test_a_handle_is_reused_while_another_thread_returns_from_its_wait(build):
    checked(mpirun(1, build(PROGRAM), "handle_from_a_waiting_thread")).assert_clean()
