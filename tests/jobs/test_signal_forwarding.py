"""A signal to `mpidbg run` does what it would have done to the launcher."""

import os
import signal
import subprocess
import sys

import pytest

from mpidbg.read import procfs
from tests.support.commands import MPIDBG, Background
from tests.support.mpi import mpirun
from tests.support.processes import idle_witness, wait_until
from tests.support.programs import open_gate

ECHO = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(0, flush=True)
while (number := signal.sigwaitinfo(signal.valid_signals()).si_signo) != signal.SIGRTMAX:
    print(number, flush=True)
"""
NUMBERS = [
    *(signal.SIGALRM, signal.SIGTSTP, signal.SIGCONT, signal.SIGURG, signal.SIGABRT),
    *(signal.SIGXCPU, signal.SIGPIPE, signal.SIGWINCH, signal.SIGSEGV, signal.SIGRTMIN + 3),
]


def start(*command):
    """In a process group of its own, as a shell would."""
    words = [*MPIDBG, "run", "--", *map(str, command)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    return subprocess.Popen(words, **streams, text=True, preexec_fn=os.setpgrp)  # noqa: PLW1509


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_reaches_the_command_once(send):
    with start(sys.executable, "-c", ECHO) as job:
        assert job.stdout.readline() == "0\n"
        for number in NUMBERS:
            wait_until(lambda: idle_witness(job.pid), "the last signal was dealt with")
            send(job.pid, number)
            assert job.stdout.readline() == f"{number}\n"
        job.send_signal(signal.SIGRTMAX)
        assert (job.stdout.read(), job.wait()) == ("", 0)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_we_stop_and_go_on_with_the_command(send):
    with start("sh", "-c", "echo $$; exec sleep 1000") as job:
        command = int(job.stdout.readline())
        for _ in range(2):
            wait_until(lambda: idle_witness(job.pid), "the last signal was dealt with")
            send(job.pid, signal.SIGTSTP)
            assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
            assert procfs.is_stopped(command)
            send(job.pid, signal.SIGCONT)
            wait_until(lambda: not procfs.is_stopped(command), "the command to go on")
        job.terminate()
        assert job.wait() == 128 + signal.SIGTERM


@pytest.mark.open_mpi
def test_a_job_checkpoints_on_an_alarm(build):
    job = Background(mpirun(2, build("runs_on.c"), "catch", "compute")).ready(2)
    job.process.send_signal(signal.SIGALRM)
    outcome = job.finish()
    outcome.assert_clean()
    assert outcome.stdout.count(f"finished with signal {signal.SIGALRM:d}") == 2


@pytest.mark.open_mpi
def test_ranks_that_mpirun_has_stopped_are_not_deadlocked(build):
    job = Background(mpirun(2, build("runs_on.c"), "iterate"), "--stall-after", "0.5").ready(2)
    pids = job.rank_pids
    job.process.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(map(procfs.is_stopped, pids)), "the ranks to stop")
    polls = procfs.task(job.pid, job.pid).switches
    job.wait_for(lambda: procfs.task(job.pid, job.pid).switches > polls + 20, "it looked again")
    assert "deadlock]" not in job.stderr
    job.process.send_signal(signal.SIGCONT)
    open_gate()
    job.finish().assert_clean()
