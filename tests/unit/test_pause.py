"""A pause stops only what it can stop unnoticed, and never outlasts the process that made it."""

import os
import signal
import subprocess
import sys

import pytest

from mpidbg.read import procfs
from mpidbg.snapshot.pause import Pause
from tests.support.processes import is_running_freely, wait_until

HOLDER = """
import sys
from mpidbg.snapshot.pause import Pause
pause = Pause(map(int, sys.argv[1:]))
pause.begin()
input()
"""
JOB_CONTROL = """
import os, subprocess
child = subprocess.Popen("cat")
print(child.pid, flush=True)
os.waitpid(child.pid, os.WUNTRACED)
"""


@pytest.fixture
def start():
    started = []

    def one(*command):
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return started[-1]

    yield one
    for process in started:
        process.kill()
        process.communicate()


def test_processes_run_on_when_the_one_that_paused_them_is_killed(start):
    pids = [start("cat").pid for _ in range(3)]
    os.kill(pids[0], signal.SIGSTOP)
    wait_until(lambda: procfs.is_stopped(pids[0]), "the user's own stop")
    holder = start(sys.executable, "-c", HOLDER, *map(str, pids))
    wait_until(lambda: all(map(procfs.is_stopped, pids)), "the pause")
    holder.kill()
    holder.wait()
    wait_until(lambda: all(map(is_running_freely, pids[1:])), "them to run on")
    assert procfs.is_stopped(pids[0])


def test_a_process_is_left_out_if_it_or_its_parent_would_notice(start):
    plain = start("cat").pid
    catcher = start("sh", "-c", "trap 'echo continued' CONT; echo; read line")
    catcher.stdout.readline()
    shell = start(sys.executable, "-c", JOB_CONTROL)
    watched = int(shell.stdout.readline())
    wait_until(lambda: procfs.system_call(shell.pid, shell.pid)[1:2] == [watched], "its wait")
    pause = Pause([catcher.pid, watched, plain, 1 << 30])
    pause.begin()
    wait_until(lambda: procfs.is_stopped(plain), "the pause")
    for pid in catcher.pid, watched:
        assert is_running_freely(pid) and not procfs.pending_signals(pid)
    pause.end()
    assert is_running_freely(plain) and shell.poll() is None
