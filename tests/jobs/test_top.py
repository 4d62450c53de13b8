"""`mpidbg top` on jobs that move."""

import os
import re
import signal
import subprocess

from tests.support.commands import MPIDBG, Background, mpidbg
from tests.support.mpi import mpirun
from tests.support.processes import DEADLINE, run
from tests.support.programs import at
from tests.support.screen import Screen

PROGRAM = "imbalance.c"


def start(build, ranks, shape, *flags):
    return Background(mpirun(ranks, build(PROGRAM, *flags), shape)).ready(ranks)


def once(job):
    done = mpidbg("top", job.pid, "--once", "--window", "1.5")
    assert (done.status, done.stderr) == (0, "")
    return done.stdout


def test_a_rank_that_sleeps_is_named_with_its_line_until_the_job_ends(build):
    job = start(build, 2, "sleeper")
    screen = Screen(run, [*MPIDBG, "top", job.pid], size=(120, 20))
    screen.shows(rf"Rank 0 waits for rank 1.*\n.*% at +{at(PROGRAM, 'sleeps')} in write_output")
    screen.shows(rf"\n0 +[\d.]+ MiB .* in MPI_Barrier at {at(PROGRAM, 'barrier')}")
    job.process.terminate()
    assert "The job has ended.\nexit status 0" in screen.close()


def test_waits_are_followed_along_a_pipeline(build):
    text = once(start(build, 4, "pipeline", "-O2"))
    assert "Ranks 2-3 wait for rank 1," in text, text
    assert re.search(rf"after MPI_Send +{at(PROGRAM, 'passes')}", text), text
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        may_profile = int(setting.read()) <= 2
    assert not may_profile or at(PROGRAM, "computes") in text, text


def test_polling_is_waiting_unless_there_is_work_in_between(build):
    job = start(build, 3, "polling")
    # On a busy machine, a probe that yields its core can fill a whole window.
    text = job.wait_for(
        lambda: "Ranks 0,2 wait for rank 1," in (shown := once(job)) and shown, "rank 1 was named"
    )
    assert text.count(f"polling MPI_Test at {at(PROGRAM, 'polls')}") == 2, text


def test_a_python_rank_is_named_with_its_line(build):
    text = once(Background(mpirun(2, build("slow_python.py"))).ready(2))
    assert "Rank 0 waits for rank 1," in text, text
    assert re.search(rf"% at +{at('slow_python.py', 'computes')} in work", text), text


def test_a_balanced_job_in_a_pipe_until_one_rank_is_stopped(build):
    job = start(build, 2, "balanced")
    command = [*MPIDBG, "top", str(job.pid), "--window", "1.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
        verdicts = (line for line in top.stdout if re.match("No rank|Rank", line))
        assert next(verdicts) == "No rank holds the others up.\n"
        os.kill(job.rank_pids[0], signal.SIGSTOP)
        assert any("Rank 1 waits for rank 0" in line for line, _ in zip(verdicts, range(20)))
        top.send_signal(signal.SIGINT)
        assert "\x1b" not in top.stdout.read() and top.wait(DEADLINE) == 0
