"""Whatever is killed, and whenever, nothing is left stopped, half written or in shared memory."""

import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from mpidbg.read import procfs
from mpidbg.read.processes.discovery import jobs_in
from mpidbg.read.processes.job_folders import job_folders
from mpidbg.read.processes.launchers import is_launcher
from tests.support.commands import Background, checked, saved_reports
from tests.support.mpi import mpirun
from tests.support.processes import processes_marked, wait_until

VICTIMS = ["mpidbg", "mpidbg", "rank", "launcher", "gdb"]
MOST_ATTEMPTS = 20


def kill_one(job, victim, generator):
    """Whether there was such a process."""
    pids = processes_marked(os.environ["TEST_MARK"])
    programs = {pid: os.path.basename(procfs.executable(pid)) for pid in pids}
    chosen = {
        "mpidbg": [pid for pid in pids if pid == job.pid],
        "rank": [pid for pid, name in programs.items() if name == "crashes"],
        "launcher": [
            pid
            for pid in pids
            if getattr(procfs.process(pid), "parent", 0) == job.pid and is_launcher(pid)
        ],
        "gdb": [pid for pid, name in programs.items() if name == "gdb"],
    }[victim]
    try:
        os.kill(generator.choice(chosen), signal.SIGKILL)
    except (ProcessLookupError, IndexError):
        return False
    return True


def has_started():
    """Whether some rank has told where Open MPI's shared memory is."""
    with contextlib.suppress(FileNotFoundError):
        jobs = [job for folder in job_folders() for job in jobs_in(folder)]
        return any(r.state and r.state.header.segments for job in jobs for r in job.living)


def kill_in_a_run(command, victim, moment, generator, shared):
    """At that moment, or as soon after it as there is such a process. Whether one was killed."""
    earlier = set(shared.glob("*_segment*"))
    job = Background(command)
    time.sleep(moment)
    is_early = is_killed = False
    while not is_killed and job.process.poll() is None:
        is_early = not has_started()
        is_killed = kill_one(job, victim, generator)
    outcome = job.finish()
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "all had ended")
    if is_early:  # Open MPI may just have made a segment that no rank could tell us of
        for segment in set(shared.glob("*_segment*")) - earlier:
            segment.unlink()
    if victim == "gdb" or not is_killed:
        assert (outcome.status, outcome.kinds) == (66, ["crash"]), outcome.stderr
    return is_killed


@pytest.mark.parametrize("seed", range(5))
def test_jobs_killed_at_random_moments(build, state_folder, seed):
    generator = random.Random(seed)
    command = mpirun(2, build("crashes.c", "-w"), "null_pointer")
    began = time.monotonic()
    checked(command)
    lifetime = time.monotonic() - began
    (untouched,) = saved_reports()
    untouched.unlink()
    for victim in VICTIMS:
        moments = (generator.uniform(0, lifetime / (1 + tries)) for tries in range(MOST_ATTEMPTS))
        assert any(
            kill_in_a_run(command, victim, moment, generator, state_folder.parent)
            for moment in moments
        ), f"no {victim} was ever there to be killed"
    checked(["true"]).assert_clean()
    reports = [json.loads(report.read_text()) for report in saved_reports()]
    assert reports and all(report["findings"] and report["ranks"] for report in reports)
    assert list(state_folder.iterdir()) == [] == list(Path().glob(".mpidbg*"))
    assert list(state_folder.parent.glob("*_segment*")) == []
