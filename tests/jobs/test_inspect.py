"""`mpidbg inspect`, `ps` and `doctor`."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mpidbg.errors import DamagedError
from mpidbg.model import Job
from mpidbg.model.contract import layout
from mpidbg.read import procfs
from mpidbg.read.rank import RankReader
from mpidbg.read.state.file import State
from mpidbg.read.symbols import Symbols
from mpidbg.render import listings
from mpidbg.report.write import report_chunks
from mpidbg.snapshot.gdb_interface import Target
from mpidbg.snapshot.gdb_pool import GdbPool
from mpidbg.snapshot.reading import finish_job
from tests.support.commands import MPIDBG, Background, mpidbg
from tests.support.debugger import GDB
from tests.support.mpi import IS_MPICH, mpirun
from tests.support.processes import is_running_freely, wait_until
from tests.support.programs import at, open_gate, place

PROGRAM = "overwrite_later.c"


@pytest.fixture
def job(build):
    return Background(mpirun(2, build(PROGRAM), "wait")).ready(2)


@pytest.mark.alone
def test_shows_requests_and_stacks_and_the_job_runs_on(job):
    outcome = mpidbg("inspect")
    assert (outcome.status, outcome.stderr, outcome.report["format"]) == (0, "", 1)
    assert re.search(
        r"ranks 0-1:\n  overwrite_later.c:\d+ in main.*\n  gate.h:\d+ in pass_gate", outcome.stdout
    )
    for number, rank in enumerate(outcome.report["ranks"]):
        assert (rank["rank"], rank["pid"], rank["host"]) == (
            number,
            job.rank_pids[number],
            os.uname()[1],
        )
        assert "pass_gate" in [frame["function"] for frame in rank["stack"]]
        request = rank["requests"][0]
        assert (request["peer"], request["tag"], request["bytes"]) == (1 - number, 1, 16)
        assert (request["comm"], place(request["where"])) == (
            "MPI_COMM_WORLD",
            at(PROGRAM, "IRECV"),
        )
    open_gate()
    job.finish().assert_clean()


@pytest.mark.alone
def test_two_jobs_must_be_told_apart(job, build):
    second = Background(mpirun(2, build(PROGRAM), "wait")).ready(2)
    assert "there are 2 jobs" in mpidbg("inspect").stderr
    rows = [line.split()[:3] for line in mpidbg("ps").stdout.splitlines()[1:]]
    assert sorted(rows) == sorted([str(one.pid), "2", "yes"] for one in (job, second))
    assert [
        rank["pid"] for rank in mpidbg("inspect", second.pid).report["ranks"]
    ] == second.rank_pids


def test_a_job_without_the_shim_still_has_stacks(build):
    bare = Background(mpirun(2, build(PROGRAM), "wait"), shim=False).ready(2)
    outcome = mpidbg("inspect", bare.pid)
    assert "in pass_gate()" in outcome.stdout and "runs without the shim" in outcome.stdout


@pytest.mark.parametrize("obstacle", ["tracer", "no gdb"])
def test_without_ptrace_the_requests_are_still_shown(job, obstacle):
    pid = job.rank_pids[1]
    if obstacle == "tracer":
        other = subprocess.Popen([GDB, "-nx", "-p", str(pid)], stdin=subprocess.PIPE)
        wait_until(lambda: procfs.tracer(pid), "the other debugger")
        outcome = mpidbg("inspect", job.pid)
        other.communicate(b"")
        cause = f"cannot attach to rank 1: process {other.pid} is already debugging it"
    else:
        outcome = mpidbg("inspect", job.pid, env={"MPIDBG_GDB": "nonesuch"})
        cause = "nonesuch is not installed"
    assert cause in outcome.stdout
    assert [len(rank["requests"]) for rank in outcome.report["ranks"]] == [2, 2]
    assert all(map(is_running_freely, job.rank_pids))


def test_the_hidden_gdb_of_another_mpidbg_is_waited_for(job):
    hidden = GdbPool()
    hidden.read_stacks([Target(1, job.rank_pids[1], job.rank_pids[1])], attach=True)
    command = [*MPIDBG, "inspect", "--verbose", str(job.pid)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as user:
        has_waited = any("waiting for the hidden gdb" in line for line in user.stderr)
        hidden.close()
        shown = user.communicate()[0]
    assert has_waited and "cannot attach" not in shown and "pass_gate()" in shown, shown


def test_refused_ptrace_comes_with_its_remedy(job, build):
    outcome = mpidbg(
        "inspect", job.pid, env={"MPIDBG_GDB": str(build("no_ptrace.c")), "REAL_GDB": GDB}
    )
    assert "cannot attach to ranks 0-1: ptrace is refused" in outcome.stdout
    assert at(PROGRAM, "IRECV") in outcome.stdout


def test_a_binary_rebuilt_in_mid_run_keeps_its_lines(build):
    shutil.copy(build(PROGRAM), "app")
    job = Background(mpirun(2, "./app", "wait")).ready(2)
    os.unlink("app")
    shutil.copy(build("echo.c"), "app")
    requests = mpidbg("inspect", job.pid).report["ranks"][0]["requests"]
    assert place(requests[0]["where"]) == at(PROGRAM, "IRECV")


@pytest.mark.parametrize("offset", [0, 4096])
def test_one_damaged_rank_does_not_hide_the_other(job, state_folder, offset):
    (state,) = state_folder.glob(f"*/{job.rank_pids[0]}.*")
    with state.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xfe" * (state.stat().st_size - offset))
    outcome = mpidbg("inspect", job.pid)
    assert len([note for note in outcome.report["notes"] if "state of" in note]) == 1
    assert [len(rank["requests"]) for rank in outcome.report["ranks"]] == [0, 2]


class Bytes:
    def __init__(self, data):
        self._data = data

    def read(self, offset, size):
        return bytes(self._data[offset : offset + size])


def test_random_damage_raises_only_our_own_error(build, state_folder):
    Background(mpirun(2, build("pending.c"), "every_request")).ready(2)
    intact = next(state_folder.glob("*/*.state")).read_bytes()
    wild = bytearray(intact)
    wild[layout("header").offsets["rank"] + 3] = 127  # the analysis has a node for each rank
    with pytest.raises(DamagedError, match="claims to be rank"):
        RankReader(State(Bytes(wild)), Symbols(with_lines=False).resolved_site).rank()
    used = [i for i in range(0, len(intact), 4) if any(intact[i : i + 4])]
    generator = random.Random(1)
    refused = 0
    for _ in range(1500):
        data = bytearray(intact)
        for start in generator.choices(used, k=generator.choice([1, 3, 30])):
            data[start + generator.randrange(8)] = generator.choice([0, 1, 127, 128, 255])
        try:
            damaged = Job(
                [RankReader(State(Bytes(data)), Symbols(with_lines=False).resolved_site).rank()]
            )
        except DamagedError:
            refused += 1
            continue
        finish_job(damaged)
        views = (
            listings.rank_lines,
            listings.request_lines,
            listings.comm_lines,
            listings.stack_lines,
        )
        assert all(list(view(damaged.ranks)) for view in views) and list(report_chunks([damaged]))
    assert 0 < refused < 1500


def test_doctor():
    healthy = mpidbg("doctor", "--", *mpirun(2, "")[:-1])
    assert re.search(r"ok +job .* ran 2 ranks on 1 node", healthy.stdout), healthy.stdout
    assert healthy.status == 0 and "problem" not in healthy.stdout, healthy.stdout
    missing = {"MPIDBG_GDB": "nonesuch", "MPIDBG_LIBDW": "nonesuch"}
    ailing = mpidbg("doctor", "--", "nonesuch", env=missing)
    assert re.search(r"ok +libdw .*elfutils 0", healthy.stdout)
    assert re.search(r"problem +libdw .*nonesuch", ailing.stdout)
    assert ailing.status == 125 and re.search(r"problem +gdb .*conda-forge", ailing.stdout)
    assert re.search(r"ok +shim", ailing.stdout)


def test_more_ranks_than_one_gdb_takes(build):
    job = Background(mpirun(34, build("hangs.c"), "probes"), "--hold")
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    Path("ask.py").write_text("print('last', job.ranks[-1].eval('rank'))")
    outcome = mpidbg("inspect", "--script", "ask.py", job.pid)
    assert all(len(rank["threads"]) > 1 for rank in outcome.report["ranks"]), outcome.stdout
    assert "last 33" in outcome.stdout
    assert "ranks 0-33: the FIFO is empty" in outcome.stdout or IS_MPICH
    assert all(map(is_running_freely, job.rank_pids))
