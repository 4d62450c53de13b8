"""An error is printed and saved while its job runs on, and only once."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest

from mpidbg.read import procfs
from tests.support.commands import Background, checked, saved_reports
from tests.support.mpi import mpirun
from tests.support.processes import processes_marked, run, wait_until
from tests.support.programs import at, open_gate, place


@pytest.mark.parametrize(
    ("fault", "then", "kind", "marker"),
    [
        ("overwrite", "iterate", "buffer-write", "OVERWRITTEN"),
        ("local", "compute", "buffer-overrun", "LOCAL"),
        ("types", "compute", "type-mismatch", "AS_INT"),
        ("types", "iterate", "type-mismatch", "AS_INT"),
        ("operations", "iterate", "collective-mismatch", "OPERATIONS"),
    ],
)
def test_an_error_is_told_while_the_job_runs(build, fault, then, kind, marker):
    job = Background(mpirun(2, build("runs_on.c"), fault, then), "--html", "page.html")
    job.wait_for(lambda: "the job runs on" in job.stderr, "the error was saved")
    assert f"[{kind}]" in job.stderr and "finished" not in job.stdout
    for report in *saved_reports(), *Path().glob("job*.json"):
        (finding,) = json.loads(report.read_text())["findings"]
        assert at("runs_on.c", marker) in map(place, finding["locations"])
    assert len(saved_reports()) == 1 and kind in Path("page.html").read_text()
    open_gate()
    outcome = job.finish()
    assert (outcome.status, outcome.kinds, outcome.stderr.count("error:")) == (66, [kind], 1)
    assert outcome.stdout.count("finished") == 2


def test_ranks_that_are_deadlocked_are_named_while_another_computes(build):
    job = Background(mpirun(3, build("runs_on.c"), "deadlock", "compute"), "--stall-after", "1h")
    job.wait_for(lambda: "the job runs on" in job.stderr, "the deadlock was told")
    open_gate()
    outcome = job.finish()
    assert (outcome.status, outcome.kinds) == (66, ["deadlock"])
    assert outcome.stderr.count("error:") == 1 and "which is deadlocked" in outcome.stderr


def test_a_clean_job_runs_without_gdb_and_libdw(build):
    Path("gdb").write_text("#!/bin/sh\ntouch started\n")
    Path("gdb").chmod(0o700)
    code = '#include <stdlib.h>\n__attribute__((constructor)) void f() { system("./gdb"); }'
    assert run(["gcc", "-shared", "-fPIC", "-xc", "-", "-olibdw.so"], input=code).returncode == 0
    command = mpirun(2, build("runs_on.c"), "generous", "iterate")
    telltales = {"MPIDBG_GDB": "./gdb", "MPIDBG_LIBDW": "./libdw.so"}
    job = Background(command, "--stop-on-error", env=telltales).ready(2)
    job.wait_for(lambda: job.snapshot().ranks[0].latest_call.number > 1200, "it had run a while")
    assert (job.stderr, Path("started").exists()) == ("", False)
    open_gate()
    assert job.finish().status == 0


def test_stop_on_error_ends_the_job(build):
    outcome = checked(mpirun(2, build("runs_on.c"), "overwrite", "iterate"), "--stop-on-error")
    assert (outcome.status, outcome.kinds) == (66, ["buffer-write"])
    assert outcome.stderr.count("error:") == 1 and "finished" not in outcome.stdout
    assert processes_marked(os.environ["TEST_MARK"]) == []


def test_stop_on_error_with_hold_keeps_the_job_there(build):
    command = mpirun(2, build("runs_on.c"), "overwrite", "iterate")
    job = Background(command, "--stop-on-error", "--hold")
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    pids = job.rank_pids
    wait_until(lambda: all(map(procfs.is_stopped, pids)), "the ranks to stop")
    job.process.send_signal(signal.SIGTERM)
    outcome = job.finish()
    assert (outcome.status, outcome.kinds) == (66, ["buffer-write"])
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "the ranks to end")


def test_a_blind_spot_is_told_at_once_and_outlasts_later_clean_jobs(build):
    blind = shlex.join(mpirun(1, build("runs_on.c", "-DOWN_ALLOCATOR"), "compute"))
    clean = shlex.join(mpirun(1, build("runs_on.c")))
    job = Background(["sh", "-c", f"{blind}; {clean}; {blind}; {clean}"])
    job.wait_for(lambda: "allocator" in job.stderr, "the blind spot was told")
    open_gate()
    outcome = job.finish()
    outcome.assert_clean()
    assert outcome.stderr.count("allocator") == 1 and "allocator" in outcome.blind["buffers"][0]
    assert len(outcome.report["worlds"]) == 2
