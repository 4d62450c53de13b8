"""The program's handlers and masks are as without the shim, and no mask hides a crash."""

import os

import pytest

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at, open_gate, scenarios

LIMITED = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh"]


@pytest.mark.parametrize("level", ["check", "watch"])
@pytest.mark.parametrize(
    ("name", "words"), [("handler_stacks.c", "on its own stack"), ("masks.c", "SigBlk")]
)
def test_it_sees_what_it_does_natively(build, name, words, level):
    command = [*LIMITED, *mpirun(1, build(name, "-w", "-O2", "-D_FORTIFY_SOURCE=2"))]
    native, outcome = run(command), checked(command, "--level", level)
    assert native.returncode == 0 and words in native.stdout and "another" not in native.stdout
    outcome.assert_clean()
    assert outcome.stdout.splitlines() == native.stdout.splitlines()


@pytest.mark.parametrize(
    ("scenario", "ranks"),
    [*((scenario, 1) for scenario in scenarios("blocked_crashes.c")), ("timer", 2), ("timer", 0)],
)
def test_a_crash_with_signals_blocked_is_named(build, scenario, ranks):
    program = build("blocked_crashes.c", "-w")
    command = mpirun(ranks, program, scenario) if ranks else [program, scenario]
    outcome = checked(command, env={"MPIDBG_GDB": "none"})
    assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr
    assert outcome.places()["crashed"] == at("blocked_crashes.c", "BUG")


def test_a_job_of_one_rank_that_is_killed_is_named(build):
    os.mkfifo("lifeline")
    open_gate()
    outcome = checked([build("followers.c", "-w"), "killed"])
    assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr


def test_timers_past_the_limit_still_run(build):
    outcome = checked(mpirun(1, build("many_timers.c")))
    outcome.assert_clean()
    assert outcome.stdout == "sum 780\n" and "8 timers" in outcome.blind["crashes"][0]
