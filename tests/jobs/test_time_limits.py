"""A job that is cut short gets a report of where it stands, whatever it is doing."""

import contextlib
import json
import os
import shutil
import signal

import pytest

from tests.support.commands import Background, checked, saved_reports
from tests.support.mpi import mpirun
from tests.support.processes import processes_marked
from tests.support.programs import at, place


def lines_of(finding, role):
    return [place(where) for where in finding["locations"] if where["role"] == role]


def assert_names_the_loop(outcome):
    (report,) = saved_reports()
    loop = [at("runs_on.c", "EVERY_OTHER"), at("runs_on.c", "EVERY_TURN")]
    for findings in outcome.findings, json.loads(report.read_text())["findings"]:
        assert (findings[-1]["kind"], lines_of(findings[-1], "repeats")) == ("stall", loop)
    assert outcome.stderr.count("[stall]") == 1 and "ranks 0-1: MPI_Allreduce" in outcome.stderr


@pytest.mark.parametrize("target", ["mpidbg", "ranks", "one rank"])
def test_a_signal_names_the_loop_of_a_job_that_communicates(build, target):
    grace = {"OMPI_MCA_odls_base_sigkill_timeout": "1"}  # as users have it
    job = Background(mpirun(2, build("runs_on.c"), "iterate"), env=grace)
    pids = job.ready(2).rank_pids
    if target == "mpidbg":
        job.process.send_signal(signal.SIGHUP)
    elif target == "one rank":
        job.followed(2)
        os.kill(pids[1], signal.SIGTERM)
    else:
        job.followed(2)
        for number in signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):  # the first takes the other along
                    os.kill(pid, number)
    outcome = job.finish()
    assert_names_the_loop(outcome)
    assert outcome.kinds == []


def test_sigterm_names_the_line_of_a_job_that_only_computes(build):
    job = Background(mpirun(2, build("runs_on.c"), "compute")).ready(2)
    job.process.terminate()
    outcome = job.finish()
    (note,) = outcome.findings
    assert lines_of(note, "outside")[-1] == at("runs_on.c", "COMPUTES") in outcome.stderr
    assert lines_of(note, "repeats") == [] and len(saved_reports()) == 1


def test_a_program_that_catches_sigterm_and_ends_properly_is_not_accused(build):
    job = Background(mpirun(2, build("runs_on.c"), "catch", "iterate"))
    os.kill(job.ready(2).rank_pids[0], signal.SIGTERM)
    outcome = job.finish()
    assert (outcome.status, outcome.findings, saved_reports()) == (0, [], [])


def test_timeout_wins_over_an_error_and_names_the_loop(build):
    outcome = checked(
        mpirun(2, build("runs_on.c"), "overwrite", "iterate"), "--timeout", "00:00:04"
    )
    assert (outcome.status, outcome.kinds) == (124, ["buffer-write"])
    assert_names_the_loop(outcome)
    assert processes_marked(os.environ["TEST_MARK"]) == []


@pytest.mark.parametrize("how", ["plain", "repeated", "unchecked"])
def test_timeout_gives_124_whatever_the_command_does(how):
    script = f"trap 'exit 3' TERM; {shutil.which('sleep')} 1000 & wait"
    options = ["--repeat", "3"] if how == "repeated" else []
    env = {"PATH": "/nonexistent"} if how == "unchecked" else {}
    outcome = checked([shutil.which("sh"), "-c", script], "--timeout", "0.3s", *options, env=env)
    assert (outcome.status, outcome.stderr.count("at its --timeout of 0.3 s")) == (124, 1)
    assert processes_marked(os.environ["TEST_MARK"]) == []
