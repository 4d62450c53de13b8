"""A rank that a signal could set going again is not deadlocked. Any other still is."""

import os
import signal

import pytest

from tests.support.commands import Background, checked, mpidbg
from tests.support.mpi import mpirun


def is_proven_before(job, number):
    """Whether a look at the waiting rank proves a deadlock. Then the signal releases it."""
    job.ready(1)
    job.wait_for(lambda: any(t.call for t in job.snapshot().ranks[0].threads), "it waited")
    report = mpidbg("inspect", "--no-stacks", job.pid).report
    os.kill(report["ranks"][0]["pid"], number)
    job.finish().assert_clean()
    return report["deadlocked"]


@pytest.mark.parametrize(
    ("how", "number"),
    [
        ("caught", signal.SIGTERM),
        ("caught", signal.SIGWINCH),
        ("caught_before_init", signal.SIGQUIT),
        ("sigwait", signal.SIGINT),
        ("jump", signal.SIGUSR2),
    ],
)
def test_a_signal_may_release_a_rank(build, how, number):
    job = Background(mpirun(1, build("wakers.c", "-O2", "-fopenmp"), how, int(number)))
    assert not is_proven_before(job, number)


@pytest.mark.open_mpi
def test_ctrl_c_may_release_a_thread_of_python(build):
    job = Background(mpirun(1, build("wakers.py"), "thread_receives"))
    assert not is_proven_before(job, signal.SIGINT)


def test_a_watchdog_gets_its_turn(build):
    checked(mpirun(1, build("wakers.c", "-O2", "-fopenmp"), "watchdog", 2)).assert_clean()


@pytest.mark.parametrize(
    ("how", "number"),
    [
        ("uncaught", signal.SIGHUP),
        ("workers", signal.SIGTERM),
        ("watchdog", 7200),
        ("heartbeat", 1),
    ],
)
def test_handlers_that_wake_nothing_leave_the_proof(build, how, number):
    outcome = checked(mpirun(1, build("wakers.c", "-O2", "-fopenmp"), how, int(number)))
    assert (outcome.status, outcome.kinds) == (66, ["deadlock"]), outcome.stderr


@pytest.mark.parametrize(
    "name", [pytest.param("wakers.py", marks=pytest.mark.open_mpi), "idle_workers.f90"]
)
def test_a_runtimes_handlers_leave_the_proof(build, name):
    outcome = checked(mpirun(1, build(name, "-fopenmp"), "main_receives"))
    assert (outcome.status, outcome.kinds) == (66, ["deadlock"]), outcome.stderr
