"""Whatever is killed, and whenever, nothing is left stopped, half written or in shared memory."""

import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from harness import Background, checked, mpirun, processes_marked, saved_reports, wait_until
from mpidbg.read import procfs
from mpidbg.read.discovery import jobs_in
from mpidbg.read.folders import job_folders

ROUNDS = 10


def kill_one(job, victim, generator):
    pids = processes_marked(os.environ["TEST_MARK"])
    programs = {pid: os.path.basename(procfs.executable(pid)) for pid in pids}
    chosen = {
        "mpidbg": [job.pid],
        "rank": [pid for pid, name in programs.items() if name == "crashes"],
        "launcher": [
            pid
            for pid in pids
            if getattr(procfs.process(pid), "parent", 0) == job.pid
            and programs[pid] not in ("gdb", "cat")
        ],
        "gdb": [pid for pid, name in programs.items() if name == "gdb"],
    }[victim]
    with contextlib.suppress(ProcessLookupError, IndexError):
        os.kill(generator.choice(chosen), signal.SIGKILL)


def has_started():
    """Whether some rank has told where Open MPI's shared memory is."""
    with contextlib.suppress(FileNotFoundError):
        jobs = [job for folder in job_folders() for job in jobs_in(folder)]
        return any(r.state and r.state.header.segments for job in jobs for r in job.living)


@pytest.mark.parametrize("seed", range(5))
def test_jobs_killed_at_random_moments(build, state_folder, seed):
    generator = random.Random(seed)
    command = mpirun(2, build("crashes.c", "-w"), "null_pointer")
    began = time.monotonic()
    checked(command)
    lifetime = time.monotonic() - began
    for _ in range(ROUNDS):
        earlier = set(state_folder.parent.glob("*_segment*"))
        job = Background(command)
        time.sleep(generator.uniform(0, lifetime))  # the random moment
        is_early = not has_started()
        kill_one(job, generator.choice(["mpidbg", "mpidbg", "rank", "launcher", "gdb"]), generator)
        job.finish()
        wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "all had ended")
        if is_early:  # Open MPI may just have made a segment that no rank could tell us of
            for segment in set(state_folder.parent.glob("*_segment*")) - earlier:
                segment.unlink()
    checked(["true"]).assert_clean()
    assert all(json.loads(report.read_text())["findings"] for report in saved_reports())
    assert list(state_folder.iterdir()) == [] == list(Path().glob(".mpidbg*"))
    assert list(state_folder.parent.glob("*_segment*")) == []
