"""One prompt drives every rank, and a rank that blocks in MPI never takes it away."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from mpidbg.read import procfs
from tests.support.commands import MPIDBG, Background
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.processes import DEADLINE, is_running_freely, run, wait_until
from tests.support.programs import at, line_with, open_gate
from tests.support.started import started


def heat(text):
    return f"heat.c:{line_with('heat.c', text)}"


def test_a_job_from_its_first_line_to_its_end(build):
    script = {
        "mpi break exchange": f"MPI breakpoint 1 at {heat('int left')}, on ranks 0-3\n",
        "mpi continue": f"ranks 0-3 at {heat('int left')}\n",
        "mpi all print rank / 3": "ranks 0-2: 0\nrank 3: 1    <-- differs\n",
        "mpi next": f"ranks 0-3 at {heat('int right')}\n",
        "mpi next -r 0-3": "ranks 0-3 at",
        "mpi next -r 1-3": f"ranks 1-3 at {heat('MPI_Recv(&rod[0]')}\n",
        "mpi next -t 1 -r 1-3": f"2-3 at {heat('&rod[1]')}; rank 1 still running in MPI_Recv\n",
        "mpi next -r 0,1": f"rank 0 at {heat('&rod[0]')}; rank 1 at {heat('&rod[1]')}\n",
        "mpi delete 1": "",
        "mpi finish": f"ranks 0-3 at {heat('= relax')}\n",
        f"mpi break -r 2 {heat('= relax')} if step == 5": "if step == 5, on rank 2\n",
        "mpi continue -t 1": f"rank 2 at {heat('= relax')}; ranks 0-1,3 still running in MPI_Recv",
        "print step": "= 5\n",
        "mpi step -r 2": f"rank 2 at {heat('double before')}\n",
        "mpi continue -r all": "ranks 0-3 ended\n",
        "mpi step": "ranks 0-3 ended\n",
    }
    command = mpirun(4, build("heat.c"))
    (start, *answers), done = started(command, *script)
    assert f"ranks 0-3 at {heat('double rod')}" in start
    for expected, answer in zip(script.values(), answers):
        assert expected in answer and "SIG" not in answer, done.stdout
    assert done.returncode == 0 and run(command).stdout in done.stdout


@pytest.mark.parametrize(
    ("name", "words"), [("hung.F90", "at hung.F90:"), ("hung.py", "Started 4 ranks")]
)
def test_other_languages_start_held_and_quitting_ends_the_job(build, name, words, state_folder):
    (start, ranks), _ = started(mpirun(4, build(name, "-DUSE_MPI")), "mpi ranks")
    assert words in start and ranks.count("before MPI_Init") == 4
    assert list(state_folder.iterdir()) == []


@pytest.mark.parametrize("through_a_shell", [False, True])
def test_a_started_job_does_nothing_more_once_gdb_quits(build, through_a_shell):
    command = mpirun(2, build("heat.c"))
    if through_a_shell:
        command = ["sh", "-c", f"{shlex.join(map(str, command))}; true"]
    _, done = started(command, f"mpi break {heat('MPI_Reduce')}", "mpi continue")
    assert (done.returncode, "total heat" in done.stdout) == (0, False), done.stderr


@pytest.mark.parametrize("motion", ["next", "step"])
def test_a_step_out_of_main_runs_to_the_end(build, motion):
    commands = f"mpi break {heat('return 0')}", "mpi continue", "mpi finish", *[f"mpi {motion}"] * 2
    (*_, refusal, _, end), _ = started(mpirun(2, build("heat.c")), *commands)
    assert "ranks 0-1 cannot finish" in refusal and "ranks 0-1 ended" in end


@pytest.mark.parametrize("shim", [True, False])
def test_a_running_job_is_driven_and_left_to_run_on(build, shim):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait"), shim=shim).ready(2)
    pids = job.rank_pids
    _, stop = gdb_answers(job.pid, "mpi break pass_gate", "mpi next")
    assert stop.startswith("ranks 0-1 at gate.h:") and all(map(is_running_freely, pids))
    open_gate()
    assert job.finish().status == 0


def test_ranks_may_exit_just_as_a_slice_of_running_ends(build):
    shorten = "python import mpidbg.commands.control.run_control as r; r._SLICE_SECONDS = 0.01"
    (*_, end), done = started(mpirun(4, build("heat.c")), shorten, "mpi continue")
    assert "ranks 0-3 ended" in end and done.returncode == 0, done.stderr


@pytest.mark.parametrize("in_a_library", [False, True])
def test_a_step_that_is_cut_short_ends_in_the_same_place(build, in_a_library):
    program = build("heat.c")
    if in_a_library:  # whose calls then go through the dynamic linker
        library, program = build("heat.c", "-Dstatic=", "-fPIC", "-shared"), "./heat"
        assert run(["gcc", library, "-o", program]).returncode == 0
    hasten = (
        "python from mpidbg.commands.control import interrupts, stepping;"
        " stepping._STEP_SECONDS, interrupts._POLL_SECONDS = 0, 0.0005"
    )
    script = [
        ("continue", "int left"),
        ("next", "int right"),
        ("finish", "= relax"),
        ("step", "double before"),
    ] * 12
    commands = hasten, f"mpi break {heat('int left')}", *(f"mpi {motion}" for motion, _ in script)
    (*answers, _, step), _ = started(mpirun(2, program), *commands, "mpi finish", "mpi all p step")
    stops = [answer.splitlines()[0] for answer in answers[3:]]
    assert stops == [f"ranks 0-1 at {heat(line)}" for _, line in script]
    assert "ranks 0-1: 11\n" in step


def test_a_crash_is_a_stop(build):
    command, line = (
        mpirun(2, build("crashes.c", "-w"), "null_pointer"),
        at("crashes.c", "null_pointer"),
    )
    (_, stop, *later), done = started(command, *["mpi continue -t 1"] * 3)
    assert f"rank 1 received SIGSEGV at {line}; rank 0 still running" in stop
    assert all(f"rank 1 crashed at {line}; rank 0 still running" in answer for answer in later)
    assert "received signal" not in done.stdout and "cannot attach" not in done.stderr
    assert done.returncode == 66


def test_ranks_that_were_killed_while_they_stood_still(build):
    Path("kill.py").write_text(
        "import os\nfrom mpidbg.read import procfs\n"
        "for pid in [inferior.pid for inferior in gdb.inferiors()]:\n"
        "    os.kill(pid, 9)\n"
        "    while procfs.process(pid) and not procfs.is_dying(pid): pass\n"
    )
    commands = "mpi break relax", "mpi continue", "source kill.py", "mpi finish"
    (*_, end), done = started(mpirun(2, build("heat.c")), *commands)
    assert "ranks 0-1 ended" in end and "No such process" not in done.stderr


def test_ctrl_c_stops_them_all(build):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait")).ready(2)
    pids = job.rank_pids
    commands = "-ex", "shell touch going", "-ex", "mpi continue"
    debugger = subprocess.Popen(
        [*MPIDBG, "attach", str(job.pid), "-nx", "-batch", *commands],
        stdout=subprocess.PIPE,
        text=True,
    )
    wait_until(lambda: os.path.exists("going") and any(map(is_moving, pids)), "they ran")
    debugger.send_signal(signal.SIGINT)
    assert "ranks 0-1 still running at gate.h" in debugger.communicate(timeout=DEADLINE)[0]
    open_gate()
    job.finish().assert_clean()


def is_moving(pid):
    return procfs.process(pid).state != "t"
