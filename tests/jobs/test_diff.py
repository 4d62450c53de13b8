"""`--trace` and `mpidbg diff`, on real jobs."""

import re
import shlex
import stat
import subprocess
from pathlib import Path

import pytest

from mpidbg.trace.events import changed_unit
from mpidbg.trace.folder import Trace
from mpidbg.trace.kernel import events_of
from mpidbg.trace.rank_file import Mark
from tests.support.commands import MPIDBG, checked, mpidbg
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import run
from tests.support.programs import at, place, source
from tests.support.traces import diff, traced, two_runs

NAME = "two_runs.c"


@pytest.fixture
def good(build):
    return traced("good", two_runs(build))


def details(finding):
    return [where["detail"] for where in finding["locations"]]


def test_runs_that_differ_only_in_their_timings_or_rounding(build, good):
    assert good.stdout == run(two_runs(build)).stdout
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (Path("good"), *Path("good").iterdir())}
    assert modes == {0o700, 0o600}
    traced("again", two_runs(build, "rounding"))
    exact, loose = diff("good", "again"), diff("good", "again", "--tolerance", "1d-9")
    assert (exact.status, exact.findings[0]["ranks"]) == (66, [2]), exact.stdout
    assert "That may be rounding" in exact.stdout and "element 123" in exact.stdout
    loose.assert_clean()
    assert "No difference in 912 calls" in loose.stdout
    assert f"times that the program has measured: {at(NAME, 'timing')}" in loose.stdout
    refused = checked(two_runs(build), "--trace", "good")
    assert (refused.status, refused.stdout) == (2, "") and "already holds" in refused.stderr


def test_a_changed_element_is_named_where_it_began_and_gdb_stops_there(build, good):
    traced("bad", two_runs(build, "element"))
    outcome = diff("good", "bad", "--html", "page.html")
    (finding,) = outcome.findings
    assert (outcome.status, finding["variant"], finding["ranks"]) == (66, "contents", [2])
    assert outcome.places() == dict.fromkeys(("in A", "in B"), at(NAME, "send_down"))
    assert details(finding)[0].startswith("iteration 7: MPI_Isend to rank 3, tag 0, 300 doubles")
    assert "element 123, from 0, which is 0.25 more in B" in finding["advice"]
    assert "Ranks 0-1,3 differ only after" in finding["advice"]
    assert "<polyline" in Path("page.html").read_text()

    _, verb, *words = shlex.split(re.search("at that call: (.*)", outcome.stdout)[1])
    commands = "-nx", "-batch", "-ex", "print step", "-ex", "print rank", "-ex", "frame"
    shown = run([*MPIDBG, verb, *commands, *words]).stdout
    assert "$1 = 7\n$2 = 2\n" in shown and at(NAME, "send_down") in shown.split("$2")[1], shown

    traced("first", two_runs(build, "first"))
    assert "More than one element differs" in diff("good", "first").findings[0]["advice"]

    ignored = diff("good", "bad", "--ignore", at(NAME, "send_down"))
    assert ignored.places()["in A"] != at(NAME, "send_down")


def test_a_missing_call_is_named_between_builds_whose_lines_have_moved(build, good):
    text = source(NAME).read_text().replace("exchange(dye); // removed", "")
    Path(NAME).write_text("\n" * 9 + text)
    run([mpi_tool("mpicc"), "-g", "-O2", "-D_GNU_SOURCE", NAME, "-lm", "-o", "edited"], check=True)
    edited = mpirun(4, "./edited", "none", 20)
    traced("new", edited)
    for a, b, wording in ("good", "new", "A makes is missing in B"), ("new", "good", "B makes"):
        outcome = diff(a, b)
        (finding,) = outcome.findings
        assert (wording in finding["message"], finding["ranks"]) == (True, [0, 1, 2, 3])
        assert outcome.places()["missing"] == at(NAME, "removed")
        assert "leaves out 5 MPI calls" in finding["advice"]
    replay = checked(edited, "--replay", "good")
    assert (replay.status, replay.kinds) == (66, ["divergence"]), replay.stderr
    assert "now: MPI_Allreduce; in the trace: MPI_Irecv from rank" in replay.stderr


def test_one_rank_against_four(build, good):
    traced("one", two_runs(build, ranks=1))
    same = diff("one", "good")
    same.assert_clean()
    assert "No difference in 21 results" in same.stdout and "number of ranks" in same.stdout
    traced("stale", two_runs(build, "stale"))
    outcome = diff("one", "stale")
    assert (outcome.status, outcome.places()["in B"]) == (66, at(NAME, "norm"))
    assert "at iteration 7" in outcome.stdout and "this is a jump" in outcome.stdout
    other_size = checked(two_runs(build, ranks=2), "--replay", "good")
    assert other_size.kinds == ["divergence"] and "the trace has 4 ranks" in other_size.stderr


def test_growing_rounding_noise_is_no_error(build):
    for ranks in 1, 3:
        traced(f"on{ranks}", two_runs(build, "chaos", ranks, 200))
    outcome = diff("on1", "on3")
    outcome.assert_clean()
    (finding,) = outcome.findings
    assert (finding["variant"], place(finding["locations"][0])) == ("rounding", at(NAME, "chaos"))


def test_a_trace_survives_a_kill(build, good):
    checked(two_runs(build, "killed"), "--trace", "killed")
    outcome = diff("good", "killed")
    assert (outcome.status, outcome.findings[0]["variant"]) == (66, "absence"), outcome.stdout
    assert 1 in outcome.findings[0]["ranks"]
    lines = mpidbg("dump", "killed", "-r", "1").stdout.splitlines()
    assert sum("the result of MPI_Allreduce" in line for line in lines) == 6
    assert lines[-1] == "  the end: killed"


def test_a_limit_or_a_full_disk_ends_the_trace_and_not_the_job(build):
    job = two_runs(build, ranks=2, steps=20000)
    limited = traced("short", job, "--trace-limit", "64K")
    assert "of ranks 0-1 ends early: it reached its limit" in limited.stderr
    assert max(path.stat().st_size for path in Path("short").iterdir()) <= 1 << 16
    Path("disk").mkdir()
    script = 'mount -t tmpfs -o size=700k tmpfs disk && "$@" && cp -r disk/full .'
    command = [*MPIDBG, "run", "--trace", "disk/full", "--", *job]
    done = run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command])
    assert (done.returncode, done.stdout) == (0, limited.stdout), done.stderr
    assert "No space left on device" in done.stderr
    outcome = diff("short", "full")
    outcome.assert_clean()
    assert outcome.stdout.count("ends early") == 2


def test_python_ranks_and_the_jobs_of_a_script(tmp_path):
    program = tmp_path / "sums.py"
    program.write_text(
        "import sys, numpy\nfrom mpi4py import MPI\nfor step in range(5):\n"
        "    part = numpy.full(2, step, 'f') + [0, float(sys.argv[1]) * (step == 3)]\n"
        "    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, part.astype('f'))\n"
    )
    for folder, change in ("a", 0), ("b", 0.1):
        jobs = (subprocess.list2cmdline(mpirun(n, program, x)) for n, x in ((1, 0), (2, change)))
        traced(folder, ["sh", "-c", " && ".join(jobs)])
    program.unlink()
    outcome = diff("a", "b")
    assert outcome.places()["in B"] == "sums.py:5" and "in job 2" in outcome.stdout
    pattern = r"iteration 4: MPI_Allreduce(_c)?, MPI_SUM, 2 floats: 3, 3\.1"
    assert re.fullmatch(pattern, details(outcome.findings[0])[1])


def test_a_summary_has_the_sum_and_points_at_a_changed_bit_in_any_layout(build):
    lines = traced("sent", mpirun(1, build("summaries.c"), 7)).stdout.splitlines()
    sends = [*events_of(Trace("sent").jobs[1][0], lambda shape: shape.marks & Mark.SENDS)]
    assert len(sends) == 3 * len(lines) == 600
    for line, dense, gappy, changed in zip(lines, sends[::3], sends[1::3], sends[2::3]):
        element, total = line.split()
        assert dense.data[:3] == gappy.data[:3]
        assert dense.values == [pytest.approx(float(total), rel=1e-10)]
        assert changed_unit(dense, changed) == int(element)


RESULTS = """
import sys, numpy
from mpi4py import MPI
comm, fault, began = MPI.COMM_WORLD, sys.argv[1], MPI.Wtime()
terms = numpy.array_split(numpy.sin(numpy.arange(1, 401.0)) * 1e3, comm.size)[comm.rank]
for step in range(1, 6):
    wrong = fault if step == 4 and comm.size > 1 else ""
    comm.allreduce(terms.sum() * (1.1 if wrong == "pickled" else 1))
    balance = numpy.array([terms.sum() - numpy.sin(numpy.arange(1, 401.0)).sum() * 1e3 / comm.size])
    comm.Allreduce(MPI.IN_PLACE, balance)
    joules = numpy.array([(terms**2).sum() * (1.1e-25 if wrong == "tiny" else 1e-25)])
    comm.Allreduce(MPI.IN_PLACE, joules)
    part = numpy.array_split(numpy.arange(400.0), comm.size)[comm.rank]
    comm.Gather(part[::-1].copy() if wrong == "order" else part, numpy.empty(400))
comm.reduce(MPI.Wtime() - began, op=MPI.MAX)
comm.Allreduce(MPI.IN_PLACE, numpy.array([len(terms)]), op=MPI.MAX)
"""


def test_results_that_are_pickled_tiny_cancelled_or_out_of_order():
    Path("results.py").write_text(RESULTS)
    for fault, ranks in ("one", 1), ("none", 2), ("pickled", 2), ("tiny", 2), ("order", 2):
        traced(fault, mpirun(ranks, "results.py", fault))
    same = diff("one", "none")
    same.assert_clean()
    assert "results.py:16 (400 against 200)" in same.stdout
    for fault, line in ("pickled", 8), ("tiny", 12), ("order", 14):
        outcome = diff("one", fault)
        assert outcome.places()["in B"] == f"results.py:{line}", outcome.stdout
        assert "at iteration 4" in outcome.stdout
    assert diff("none", "order").places()["in B"] == "results.py:14"
