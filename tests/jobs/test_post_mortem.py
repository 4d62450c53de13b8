"""Rare bugs, and reading them afterwards: --repeat, saved reports, cores and scripts."""

import json
import math
import os
import pty
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import mpidbg as api
from mpidbg.errors import DamagedError
from mpidbg.read.memory.core import Core
from mpidbg.read.processes.cores import job_of_cores
from mpidbg.render.html_report import page_chunks
from mpidbg.render.overview import overview_lines
from mpidbg.report.load import load_report
from mpidbg.report.write import report_chunks
from tests.support.commands import MPIDBG, Background, checked, mpidbg, saved_reports
from tests.support.mpi import mpirun
from tests.support.processes import DEADLINE, is_running_freely, run
from tests.support.programs import at, place

ALLOWING_CORES = ["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh"]


def rare(build, unlucky=1, ranks=2):
    shutil.copy(build("rare.c"), "app")
    return mpirun(ranks, "./app", unlucky)


def findings_text(stderr):
    return re.search(r"^error: .*\n(  .*\n)+", stderr, re.MULTILINE)[0]


def script(text):
    Path("script.py").write_text(text)
    return "--script", "script.py"


def test_repeat_catches_one_run_in_fifty_and_a_script_reads_its_core(build):
    outcome = checked(rare(build, unlucky=50), "--repeat", "200", "--cores")
    assert (outcome.status, outcome.stdout.count("run "), Path("runs").stat().st_size) == (
        66,
        1,
        50,
    )
    assert "run 50" in outcome.stdout and "40/200 runs passed" in outcome.stderr
    ((report,), (cores,)) = saved_reports(), Path().glob("*.cores")
    assert {path.stat().st_mode & 0o077 for path in (report, cores, *cores.iterdir())} == {0}
    reading = (
        'for r in job.ranks:\n  if r.crash: print("got", r.rank, r.eval("run"), r.eval("weights"))'
    )
    looked = mpidbg("inspect", *cores.iterdir(), *script(reading))
    assert "got 1 50 0\n" in looked.stdout and findings_text(outcome.stderr) in looked.stdout


def test_repeat_draws_a_bar_and_gives_each_run_its_input():
    Path("input").write_text("word\n")
    ours, theirs = pty.openpty()
    command = [*MPIDBG, "run", "--repeat", "3", "--", "sh", "-c", "cat >>seen; echo noise"]
    with open("input") as given:
        done = subprocess.run(command, stdin=given, stdout=theirs, stderr=theirs, timeout=DEADLINE)
    shown = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert (done.returncode, Path("seen").read_text(), saved_reports()) == (0, "word\n" * 3, [])
    assert re.search(r"\rmpidbg: \[\S{10} {20}\] 1/3 runs passed", shown), shown
    assert "all 3 runs passed" in shown and "noise" not in shown


def test_repeat_owns_up_to_warnings(build):
    outcome = checked(mpirun(1, build("signs.c")), "--repeat", "2")
    assert "2 runs had warnings" in outcome.stderr and outcome.stderr.count("warning: ") == 1


@pytest.mark.parametrize("scenario", ["bad_rank", "aborted", "aborted_by_handler"])
def test_an_abort_waits_for_cores_and_scripts(build, scenario):
    reading = script('print("ranks", [rank.eval("rank") for rank in job.ranks])')
    outcome = checked(mpirun(2, build("mismatches.c"), scenario), "--cores", *reading)
    assert (outcome.status, outcome.kinds) == (66, ["mpi-error"]), outcome.stderr
    assert outcome.stdout.count("ranks [0, 1]") == 1
    assert "[mpi-error]" in mpidbg("inspect", *Path().glob("*.cores")).stdout


def test_a_signal_ends_the_repeating():
    job = Background(["sh", "-c", "touch started; exec sleep 1000"], "--repeat", "5")
    job.wait_for(Path("started").exists, "it started")
    job.process.terminate()
    assert job.finish().status == 128 + signal.SIGTERM


def test_a_report_reads_the_same_without_the_binary(build):
    command = rare(build)
    first = checked(command)
    Path("runs").unlink()
    checked(command)
    checked(command).assert_clean()
    reports = saved_reports()
    os.unlink("app")
    texts = [mpidbg("inspect", report, env={"MPIDBG_GDB": "none"}) for report in reports]
    assert len(reports) == 2 and [text.status for text in texts] == [66, 66]
    assert any(findings_text(first.stderr) in text.stdout for text in texts)
    for words in (
        "weights = 0x0",
        f">{at('rare.c', 'BUG')[7:]:>6}",
        "Latest MPI calls",
        "randomised",
    ):
        assert words in texts[0].stdout
    assert texts[0].report == json.loads(reports[0].read_text())


def test_a_live_look_reads_the_same_from_its_report(build):
    job = Background(mpirun(2, build("pending.c"), "every_request")).ready(2)
    live = run([*MPIDBG, "inspect", job.pid, "--json", "live.json"])
    assert mpidbg("inspect", "live.json").stdout == live.stdout


def test_any_wrong_value_in_a_report_costs_only_its_own_part(build):
    text = json.dumps(checked(rare(build)).report)
    values = list(re.finditer(r'(?<=": )("[^"\\]*"|-?\d+|null|true|false|\[\]|\{\})', text))
    generator = random.Random(6)
    shown = 0
    for value in generator.sample(values, 600):
        wrong = generator.choice(
            ["null", "-7", "1e400", '""', '"x"', "[]", "[1]", "{}", "9" * 30, "true"]
        )
        Path("bad.json").write_text(text[: value.start()] + wrong + text[value.end() :])
        try:
            jobs = load_report("bad.json")
        except DamagedError:
            continue
        shown += bool([*overview_lines(jobs[0]), *report_chunks(jobs), *page_chunks(jobs)])
    assert 300 < shown < 600


@pytest.fixture
def cores(build):
    checked(rare(build), "--cores", "--report-dir", Path().absolute())
    (folder,) = Path().glob("*.cores")
    return folder.rename("the cores")


def assert_shows_the_crash(job):
    first, last = job.ranks
    column, particles = last.requests
    assert [finding.kind for finding in job.findings] == ["crash"]
    assert [f"rare.c:{rank.stack.where.line}" for rank in job.ranks] == [
        at("rare.c", m) for m in ("BARRIER", "BUG")
    ]
    assert (last.stack[0].function, column.tag, last.crash.address) == ("main", 1, 0)
    if last.access:
        assert (first.eval("rank + size"), last.eval("grid[3]")) == (2, [9, 10, 11])
        assert last.eval("particles[1]") == {"id": 8, "mass": 2.5, "kind": "gas"}
        assert (last.contents(column), last.contents(particles)) == (
            [2, 5, 8, 11],
            [7, 1.5, 8, 2.5],
        )
        assert math.isnan(first.eval("halo[2]"))
        for expression in "nonesuch", "getpid()", "*weights":
            with pytest.raises(api.MpidbgError):
                last.eval(expression)


def test_the_api_is_the_same_on_cores_a_report_and_a_live_job(build, cores):
    assert_shows_the_crash(api.open(cores))
    assert_shows_the_crash(report := api.open(saved_reports()[0]))
    with pytest.raises(api.MpidbgError, match="no memory"):
        report.ranks[0].eval("rank")
    assert any(
        "_segment" in path or "/dev/shm" in path for path in Core(f"{cores}/rank-0.core").paths
    )
    held = Background(mpirun(2, "./app", 2), "--hold")
    held.wait_for(lambda: "mpidbg attach" in held.stderr, "it was held")
    assert_shows_the_crash(api.open(held.pid))
    assert all(map(is_running_freely, held.rank_pids))


def test_a_cut_off_core_and_a_rebuilt_binary_are_named(build, cores):
    first = cores / "rank-0.core"
    os.truncate(first, first.stat().st_size // 2)
    outcome = mpidbg("inspect", cores)
    assert "rank-0.core is cut off" in outcome.stdout and outcome.places()["crashed"] == at(
        "rare.c", "BUG"
    )
    assert "is cut off" in mpidbg("inspect", first).stderr
    os.unlink("app")
    shutil.copy(build("echo.c"), "app")
    outcome = mpidbg("inspect", cores)
    assert (
        "app was rebuilt" in outcome.stdout and outcome.findings[0]["locations"][0]["line"] is None
    )
    assert "not a core" in mpidbg("inspect", "app", cores).stderr


def test_damage_to_a_core_raises_only_our_own_error(cores):
    path, generator = cores / "rank-1.core", random.Random(7)
    size, refused = path.stat().st_size, 0
    with path.open("r+b", buffering=0) as file:
        for _ in range(150):
            offset = generator.choice(
                [generator.randrange(n) for n in (64, 300, 20000)]
                + [size - generator.randrange(8, 60000)]
            )
            intact = os.pread(file.fileno(), 8, offset)
            os.pwrite(file.fileno(), generator.randbytes(8), offset)
            try:
                job_of_cores([str(path)])
            except DamagedError:
                refused += 1
            os.pwrite(file.fileno(), intact, offset)
    assert 0 < refused < 150


@pytest.mark.skipif(
    not re.fullmatch(r"core[^/]*", Path("/proc/sys/kernel/core_pattern").read_text()),
    reason="this kernel does not write cores to the current folder",
)
@pytest.mark.parametrize("shim", [True, False])
@pytest.mark.open_mpi  # under MPICH, UCX raises the signal anew
def test_the_kernels_own_core(build, shim):
    command = [*ALLOWING_CORES, *rare(build)]
    checked(command) if shim else run(command)
    outcome = mpidbg("inspect", *Path().glob("core*"))
    (rank,) = outcome.report["ranks"]
    assert (rank["rank"], len(rank["requests"]), place(rank["crash"]["where"])) == (
        1,
        2 * shim,
        at("rare.c", "BUG"),
    )
    assert "null pointer" in outcome.findings[0]["message"]


def test_the_bundled_scripts_and_one_that_fails(build):
    failing = script("job.findings.clear()\njob.ranks[0].requests.clear()\nraise KeyError('oops')")
    bundled = [
        w
        for name in ("nan_in_buffers", "odd_one_out", "first_difference")
        for w in ("--script", name)
    ]
    outcome = checked(rare(build), *failing, *bundled)
    assert (outcome.status, outcome.kinds, len(outcome.report["ranks"][0]["requests"])) == (
        66,
        ["crash"],
        2,
    )
    assert "script.py:3: KeyError: 'oops'" in outcome.stderr and len(saved_reports()) == 1
    for words in (
        f"rank 0: nan at element 2 of the recv buffer of {at('rare.c', 'HALO')}",
        f"rank 1: nan at element 2 of the send buffer of {at('rare.c', 'HALO')}",
        "is_unlucky\n  rank 0: 0\n  rank 1: 1\n",
        f"  rank 0: MPI_Barrier at {at('rare.c', 'BARRIER')}",
    ):
        assert words in outcome.stdout


def test_a_script_sees_a_hang_and_cannot_hold_up_its_end(build):
    forever = script('print("size", job.ranks[1].eval("size"), flush=True)\nwhile True: pass')
    job = Background(mpirun(2, build("hangs.c"), "probes"), *forever, "--cores")
    job.wait_for(lambda: "size 2" in job.stdout, "the script ran")
    assert len(saved_reports()) == 1
    job.process.terminate()
    assert job.finish().kinds == ["deadlock"]
    assert mpidbg("inspect", *Path().glob("*.cores")).kinds == ["deadlock"]
