"""Known findings are set aside in real jobs, and hide nothing else."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.commands import Background, checked, mpidbg, saved_reports
from tests.support.machine import TESTS
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import at, open_gate, source

NAME = "known_and_new.c"
KNOWN = "--suppressions", "known.supp"


@pytest.fixture
def job(build):
    return lambda *mistakes: mpirun(2, build(NAME), *mistakes)


def know(*entries):
    Path("known.supp").write_text("\n".join(entries))


def test_a_written_file_survives_an_edit_and_hides_no_other_mistake(job):
    first = checked(job("old", "mismatch"), "--write-suppressions", "known.supp")
    assert first.status == 66 and "added 2 suppressions" in first.stderr
    moved = source(NAME).read_text().replace("#include <mpi.h>", "\n\n#include <mpi.h>")
    Path(NAME).write_text(moved.replace("MPI_Isend(&value, 1,", "\tMPI_Isend( &value,\n1,"))
    assert not run([mpi_tool("mpicc"), "-g", f"-I{TESTS}/programs", NAME, "-o", "moved"]).returncode
    Path(NAME).touch()  # as a later job of a CI pipeline checks it out again

    same = checked(mpirun(2, "./moved", "old", "mismatch"), *KNOWN)
    assert (same.status, same.findings, len(saved_reports())) == (0, [], 1)
    assert same.stderr.startswith("mpidbg: known.supp set aside 2 findings: buffer-write at ")
    assert [found["suppressed_by"][:11] for found in same.report["suppressed"]] == [
        "known.supp:"
    ] * 2

    # A mismatch would explain any hang, and take its place in the report.
    more = checked(job("new", "mismatch", "deadlock"), *KNOWN, "--sarif", "s", "--junit", "j")
    assert (more.status, more.kinds) == (66, ["buffer-write", "deadlock"]), more.stderr
    assert more.places()["posted"] == at(NAME, "new")
    assert "known.supp: nothing matched the entry on line 8\n" in more.stderr
    (sarif,) = json.loads(Path("s").read_text())["runs"]
    assert [result["ruleId"] for result in sarif["results"]] == more.kinds
    suite = ElementTree.parse("j").find("testsuite")
    assert (suite.get("failures"), suite.get("skipped")) == ("2", "1")


def test_a_suppressed_deadlock_is_still_ended(job):
    know("deadlock function:deadlock")
    outcome = checked(job("deadlock"), *KNOWN)
    assert outcome.status not in (0, 66) and not outcome.findings and outcome.report["deadlocked"]
    assert "ending the job, which is deadlocked" in outcome.stderr
    assert f"set aside 1 finding: deadlock at {at(NAME, 'deadlock')}" in outcome.stderr


def test_only_a_new_error_stops_a_running_job(job):
    know("buffer-write function:old", "collective-mismatch *")
    mistakes = "old", "mismatch", "gate", "new", "deadlock"
    running = Background(job(*mistakes), *KNOWN, "--stop-on-error", "--verbose")
    running.ready(2).wait_for(lambda: "compared the ranks" in running.stderr, "it was looked at")
    live = mpidbg("inspect", "--no-stacks", *KNOWN, running.pid)
    assert (live.status, len(live.report["suppressed"])) == (
        0,
        2,
    ) and "error:" not in running.stderr
    open_gate()
    outcome = running.finish()
    assert (outcome.status, outcome.places()["posted"]) == (66, at(NAME, "new"))
    assert len(outcome.report["suppressed"]) == 2 and "nothing matched" not in outcome.stderr


def test_level_watch_lets_a_known_access_pass(job):
    know("function:old")
    outcome = checked(job("old", "warning"), *KNOWN, "--level", "watch")
    assert (outcome.status, outcome.kinds) == (0, ["request-leak"]), outcome.stderr


def test_repeated_runs_and_scripts_with_options_from_the_environment(job):
    know("function:old", "function:nowhere", "function:new")
    variable = {"MPIDBG_OPTIONS": f"--suppressions '{Path('known.supp').absolute()}'"}
    script = "sh", "-c", f"{shlex.join(job('old'))} && {shlex.join(job('new', 'warning'))}"
    passed = checked(job("old"), "--repeat", "2", env=variable)
    assert passed.status == 0 and passed.stderr.count("set aside 1 finding") == 1
    failed = checked(script, "--repeat", "2", "--fail-on", "warning", env=variable)
    assert failed.status == 66 and "run 1 failed" in failed.stderr
    assert "set aside 2 findings" in failed.stderr and "entry on line 2\n" in failed.stderr
