"""Attaching shows one moment of the job and of its threads, and leaves the job as it was."""

import os
import re
import signal
import subprocess
from pathlib import Path

from mpidbg.read import procfs
from tests.support.commands import MPIDBG, Background, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.processes import is_running_freely, wait_until
from tests.support.programs import at, open_gate


def test_the_slow_rank_is_caught_at_work_and_no_rank_stays_stopped(build):
    job = Background(mpirun(3, build("slow_rank.c"))).ready(3)
    pids = job.rank_pids
    slow = f"{at('slow_rank.c', 'SLOW')} in slow_io()"
    # It is elsewhere for a moment in each turn, and for longer on a busy machine.
    wait_until(lambda: slow in mpidbg("inspect", job.pid).stdout, "inspect to catch it")
    commands = "mpi bt", "break slow_io", "continue"
    _, _, stop = wait_until(
        lambda: slow in (answers := gdb_answers(job.pid, *commands))[0] and answers, "attach"
    )
    assert "hit Breakpoint" in stop and "SIG" not in stop
    assert all(map(is_running_freely, pids))

    os.kill(pids[2], signal.SIGSTOP)
    wait_until(lambda: procfs.is_stopped(pids[2]), "the user's own stop")
    stuck = Path("stuck-gdb")
    stuck.write_text("#!/bin/sh\nexec cat >/dev/null\n")
    stuck.chmod(0o700)
    environment = {**os.environ, "MPIDBG_GDB": str(stuck.resolve())}
    with subprocess.Popen([*MPIDBG, "inspect", str(job.pid)], env=environment) as looker:
        wait_until(lambda: all(map(procfs.is_stopped, pids)), "the pause")
        looker.kill()
    wait_until(lambda: all(map(is_running_freely, pids[:2])), "the ranks to run on")
    assert "rank 2" in mpidbg("inspect", job.pid).stdout
    wait_until(lambda: procfs.is_stopped(pids[2]), "the user's stop to stand")
    os.kill(pids[2], signal.SIGCONT)
    open_gate()
    job.finish().assert_clean()


def test_a_stall_and_the_stacks_name_the_busy_thread(build):
    program = build("busy_threads.cpp", "-O2", "-fopenmp")
    job = Background(mpirun(3, program)).ready(2)
    newton = f"{at('busy_threads.cpp', 'NEWTON')} in newton()"
    job.wait_for(lambda: job.snapshot().ranks[0].lead_thread.call, "rank 0 waited")
    stall, stacks = gdb_answers(job.pid, "mpi hang", "mpi bt")
    assert set(re.findall(r"outside  (\S+ in \S+)", stall)) == {newton}
    assert "ranks 1-2: outside MPI, on thread 2\n" in stall
    for rank in 1, 2:
        assert re.search(rf"rank {rank}, thread 2:\n(  .*\n)*  {re.escape(newton)}", stacks), stacks
    assert "rank 0, thread 0:" in stacks and "thread 4" not in stacks
    assert "rank 0, threads 1-3; rank 1, threads 1,3: idle OpenMP workers\n" in stacks
    assert re.search(r"rank 2, thread 1:\n.* in wait_for_finish\(\)", stacks)
    open_gate()
    job.finish().assert_clean()


def test_a_stall_passes_over_python_threads_that_wait(build):
    job = Background(mpirun(2, build("busy_threads.py")), "--stall-after", "1").ready(1)
    newton = f"{at('busy_threads.py', 'NEWTON')} in newton()"
    job.wait_for(lambda: newton in job.stderr, "a stall named the busy thread")
    stall, selected = gdb_answers(job.pid, "mpi hang", "mpi rank 1")
    assert re.findall(r"outside  (\S+ in \S+)", stall) == [newton]
    assert "rank 1: outside MPI, on thread 2\n" in stall
    assert f"at {at('busy_threads.py', 'JOIN')} in <module>;" in selected
    open_gate()
    job.finish().assert_clean()
