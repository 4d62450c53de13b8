"""The gdb extension, through the loader that users get."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from mpidbg.read import procfs
from tests.support.commands import MPIDBG, Background, mpidbg
from tests.support.debugger import GDB, gdb, gdb_answers
from tests.support.machine import ROOT
from tests.support.mpi import mpirun
from tests.support.processes import DEADLINE, is_running_freely, run, wait_until
from tests.support.programs import at, open_gate


@pytest.fixture
def ring(build):
    return Background(mpirun(4, build("hung_ring.c")), "--hold").blocked(4)


def by_rank(listing):
    return re.split(r"^rank \d+: \d+ requests\n", listing, flags=re.MULTILINE)[1:]


@pytest.mark.parametrize(
    "target", [pytest.param("none", marks=pytest.mark.alone), "run", "launcher", "rank"]
)
def test_attach_finds_every_rank(ring, target):
    pids = ring.rank_pids
    launcher = procfs.process(pids[0]).parent
    pid = {"none": None, "run": ring.pid, "launcher": launcher, "rank": pids[2]}[target]
    (inferiors,) = gdb_answers(pid, "info inferiors")
    assert sorted(map(int, re.findall(r"process (\d+)", inferiors))) == sorted(pids)
    assert all(map(is_running_freely, [*pids, launcher, ring.pid]))


def test_requests_of_c_have_their_lines_and_callers(ring):
    listings = by_rank(gdb_answers(ring.pid, "mpi requests")[0])
    assert len(listings) == 4
    for rank, listing in enumerate(listings):
        for marker in "HELPER", "FIRST", "SECOND", "ISSEND":
            assert at("hung_ring.c", marker) in listing
        assert re.search(rf"#1 MPI_Irecv 40 bytes .* from rank {(rank + 3) % 4}, tag 7,", listing)
        assert re.search(rf"#3 MPI_Issend 32 bytes .* to rank {2 + rank % 2}, tag 9,", listing)


@pytest.mark.parametrize(
    ("name", "flags"),
    [*(("hung.F90", [f"-DBINDING={n}"]) for n in (77, 90, 2008)), ("hung.py", [])],
)
def test_requests_of_other_languages_have_their_lines(build, name, flags):
    job = Background(mpirun(4, build(name, *flags)), "--hold").blocked(4)
    size, requests, stacks, by_variable, handle = gdb_answers(
        job.pid,
        "mpi all print size",
        "mpi requests",
        "mpi bt",
        "mpi requests pending(2)",
        "print world",
    )
    assert len(by_rank(requests)) == 4 and (size == "ranks 0-3: 4\n" or name == "hung.py"), size
    for rank, listing in enumerate(by_rank(requests)):
        pattern = rf"{at(name, 'IRECV')} .*MPI_Irecv(_c)? 40 bytes .* rank {(rank + 1) % 4}, tag 7"
        assert re.search(pattern, listing, re.DOTALL)
        assert at(name, "ISEND") in listing
    assert re.search(
        rf"\Aranks 0-3:\n(.*\n)?(.*\n)?  {at(name, 'WAITALL')} .*\n  MPI_Waitall\n\Z", stacks
    )
    if flags:
        assert "#2 MPI_Isend" in by_variable
    if flags == ["-DBINDING=2008"]:
        assert "MPI_COMM_WORLD: rank 0 of 4" in handle


def test_views(ring):
    ranks, stacks, comms, history, some = gdb_answers(
        ring.pid, "mpi ranks", "mpi bt", "mpi comms", "mpi history -n 2 -r 3", "mpi bt -r 1, 3"
    )
    assert re.search(rf"^\* 0 .* in MPI_Waitall.* at {at('hung_ring.c', 'WAITALL')}", ranks, re.M)
    assert [line.split()[0] for line in stacks.splitlines()] == [
        *("ranks", at("hung_ring.c", "WAITALL"), "MPI_Waitall"),
        *("rank", at("hung_ring.c", "BARRIER"), "MPI_Barrier"),
    ]
    assert "ranks 0-2:" in stacks and "rank 1:" in some
    assert re.search(
        rf"odd +intra +ranks 1,3 \(in the order 3,1\).*{at('hung_ring.c', 'SPLIT')}", comms
    )
    assert re.fullmatch(r"rank 3:\n.*MPI_Wait\(\).*\n.*MPI_Barrier.*\[in progress\]\n", history)


def test_rank_and_all(ring):
    switched, value, same, different, failed, after = gdb_answers(
        ring.pid,
        "mpi rank 2",
        "print rank",
        "mpi all print size",
        "mpi all -r 1-3 print -pretty -- rank % 2",
        "mpi all print nonesuch",
        "print rank",
    )
    assert "rank 2, pid" in switched and value.endswith("= 2\n") and after.endswith("= 2\n")
    assert (same, different) == ("ranks 0-3: 4\n", "ranks 1,3: 1\nrank 2: 0    <-- differs\n")
    assert failed.startswith("ranks 0-3: No symbol")


def test_print_says_what_handles_mean(ring):
    expected = {
        "requests[1]": rf"#2 MPI_Irecv .*from any rank, tag 8.*{at('hung_ring.c', 'HELPER')}",
        "none": "MPI_REQUEST_NULL",
        "pair": "even: rank 1 of 2, world ranks 0,2",
        "column": r"vector of MPI_DOUBLE: 32 bytes, extent 152 \[4 x 8 bytes every 48",
        "status": "source 3, tag 5, 12 bytes",
        "(MPI_Request) 77": r"0x4d \(no pending request\)",
        "size": "= 4$",
    }
    answers = gdb_answers(ring.pid, *(f"print {expression}" for expression in expected))
    assert len(answers) == len(expected)
    for pattern, answer in zip(expected.values(), answers):
        assert re.search(pattern, answer)


def test_help_completion_and_mistakes(ring):
    overview, one, commands, ranks, *mistakes = gdb_answers(
        ring.pid,
        "help mpi",
        "help mpi watch",
        "complete mpi ra",
        "complete mpi rank ",
        *("mpi rank 9", "mpi bt -r x", "mpi requests 99", "mpi watch nonesuch", "mpi dance"),
    )
    for name in "attach ranks rank all bt requests comms history watch unwatch report hang".split():
        assert f"mpi {name} -- " in overview
    assert "\nUsage: mpi watch" in one
    assert commands.split("\n") == ["mpi rank", "mpi ranks", ""]
    assert re.findall(r"\d", ranks) == list("0123")
    assert [len(mistake.splitlines()) for mistake in mistakes] == [1] * 5


def test_a_bundled_script_is_completed_and_takes_arguments(ring):
    Path("first.py").touch()
    _, bundled, own, answer = gdb_answers(
        ring.pid,
        f"cd {os.getcwd()}",
        "complete mpi script odd_",
        "complete mpi script fir",
        "mpi script odd_one_out size 'rank / 3'",
    )
    assert bundled == "mpi script odd_one_out\n" and own.startswith("mpi script first.py")
    assert answer == "size\n  ranks 0-3: 4\nrank / 3\n  rank 3: 1\n  ranks 0-2: 0\n"


def test_long_options_and_text_as_typed(ring):
    short, long, printed, completed = gdb_answers(
        ring.pid,
        "mpi history -n 2 -r 3",
        "mpi history --count=2 --ranks 3",
        r"""mpi all --ranks 1 printf "%d -r 2  \"\\%c", -rank, 'x' """,
        "complete mpi history -r 1 --c",
    )
    assert long == short and short.startswith("rank 3:\n")
    assert printed == 'rank 1: -1 -r 2  "\\x\n'
    assert completed == "mpi history -r 1 --count\n"


def test_a_bug_of_ours_is_one_line_unless_verbose():
    def errors(*commands, **variables):
        spoil = "python import mpidbg.commands.session as s; s.required = lambda: 1 / 0"
        options = [f"-ex={command}" for command in (spoil, *commands)]
        loader = ROOT / "gdbext/mpidbg.py"
        return run([GDB, "-nx", "-batch", "-x", loader, *options], env=variables).stderr

    line = (
        "a bug in mpidbg: ZeroDivisionError: division by zero; `set mpi-verbose on` shows where\n"
    )
    switched = errors("mpi bt", "set mpi-verbose on", "mpi bt", "set mpi-verbose off", "mpi bt")
    first, logged, last, _ = switched.split(line)
    assert (first, last) == ("", "") and "Traceback" in logged
    assert "Traceback" in errors("mpi bt", MPIDBG_VERBOSE="1")


def test_names_stay_text(build):
    job = Background(mpirun(4, build("hung_ring.c"), "\x1b[2J$(id)%s\nü"), "--hold").blocked(4)
    output = gdb(job.pid, "mpi comms", "print pair") + mpidbg("inspect", job.pid).stdout
    assert "\x1b" not in output and output.count(r"\x1b[2J$(id)%s\n") >= 3


def test_mpidbg_attach_passes_on_commands(ring):
    outcome = mpidbg("attach", ring.pid, "-nx", "-batch", "-ex", "mpi all print size")
    assert (outcome.status, "ranks 0-3: 4" in outcome.stdout) == (0, True)


@pytest.mark.alone
def test_a_link_to_the_loader_works_and_a_copy_explains(ring):
    os.symlink(mpidbg("gdb-script").stdout.strip(), "mpidbg.py")
    assert "Attached to 4 ranks" in run([GDB, "-x", "mpidbg.py", "attach", "-batch"]).stdout
    with open("copy.py", "w") as copy:
        copy.write((ROOT / "gdbext/mpidbg.py").read_text())
    assert "ln -s" in run([GDB, "-x", "copy.py", "-batch"]).stderr


@pytest.mark.alone
def test_attach_without_a_job_says_so():
    assert "you have no MPI job" in gdb(None)
    assert "no MPI job is attached" in gdb(None, "mpi ranks")


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("ending", ["quit", signal.SIGTERM, signal.SIGHUP])
def test_leaving_gdb_leaves_the_job_running(build, ending, running):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    pids = job.rank_pids
    commands = ["-ex", "mpi watch", "-ex", "shell touch watching", *["-ex", "continue"] * running]
    debugger = subprocess.Popen(
        [
            *(["nohup"] if ending == signal.SIGTERM else []),
            *MPIDBG,
            "attach",
            str(job.pid),
            "-nx",
            *commands,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    wait_until(lambda: os.path.exists("watching"), "gdb to watch")
    if running:
        wait_until(
            lambda: all(procfs.process(pid).state != "t" for pid in pids), "the ranks to run"
        )
    if ending != "quit":
        debugger.send_signal(ending)
        debugger.wait(DEADLINE)
    elif running:
        debugger.send_signal(signal.SIGINT)
    debugger.communicate(b"quit\n" if ending == "quit" else b"", DEADLINE)
    wait_until(lambda: all(map(is_running_freely, pids)), "the ranks to run")
    open_gate()
    job.finish().assert_clean()
