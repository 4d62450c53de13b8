"""A pane for each rank, in a real tmux inside the user's own."""

import os
import re
import sys
from pathlib import Path

from tests.support.commands import MPIDBG, Background
from tests.support.mpi import mpirun
from tests.support.processes import is_running_freely, processes_marked, run, wait_until
from tests.support.programs import line_with
from tests.support.screen import Screen
from tests.support.traces import traced, two_runs

HOST = os.uname().nodename


def tmux(*arguments, program=MPIDBG):
    return Screen(
        lambda words: run(words, env={"TERM": "xterm", "LANG": "C.UTF-8"}),
        [*program, "tmux", *arguments],
    )


def assert_nothing_left(state_folder):
    wait_until(lambda: not processes_marked(os.environ["TEST_MARK"]), "all had ended")
    assert list(state_folder.iterdir()) == []


def test_four_panes_from_the_start(build, state_folder):
    screen = tmux("--", *mpirun(4, build("heat.c")))
    screen.shows(r"rank \d at heat.c:\d+", 4)
    assert set(screen.panes()) == {
        "the job's input and output",
        *(f"rank {n} on {HOST}" for n in range(4)),
    }
    line = line_with("heat.c", "MPI_Send(&rod[CELLS]")
    screen.type(f"break {line}")
    screen.type("continue")
    screen.shows(r"Breakpoint 1, exchange", 4)
    screen.press("F2")
    screen.shows("ONE pane")
    screen.type("next")
    screen.shows(rf"{line + 1} +MPI_Recv")
    screen.press("C-b", "o")
    screen.type("mpi requests")
    screen.shows("ranks 0-3: no requests")
    screen.type("mpi hang")
    screen.shows("No rank is waiting|stall")
    panes = screen.panes()
    assert [title for title, text in panes.items() if "(gdb) next" in text] == [f"rank 0 on {HOST}"]
    assert [title for title, text in panes.items() if "no requests" in text] == [
        f"rank 1 on {HOST}"
    ]
    assert "break" not in panes["the job's input and output"]
    screen.type("mpi all print rank")
    screen.shows(r"covers only rank 1;.*\n.*rank 1: 1")
    screen.type("mpi next -r 2")
    screen.shows("has only rank 1, and not rank 2")
    screen.press("F10")
    last = screen.close()
    assert "exit status 0" in last and "total heat" not in last
    assert_nothing_left(state_folder)


def test_chosen_ranks_of_a_running_job_spread_over_windows_and_it_runs_on(build, state_folder):
    job = Background(mpirun(8, build("slow.c"), "computing")).ready(1)
    job.wait_for(lambda: len(job.rank_pids) == 8, "all ranks were seen")
    pids = job.rank_pids
    screen = tmux("--ranks", "0,2-7", job.pid)
    screen.shows(r"\(gdb\)", 6)
    screen.shows("0:ranks 0,2-6.*1:rank 7")
    assert (
        len(screen.panes()) == 7 and is_running_freely(pids[1]) and not is_running_freely(pids[2])
    )
    screen.press("C-b", "d")
    screen.close()
    assert all(map(is_running_freely, pids))
    job.process.terminate()
    job.finish()
    assert_nothing_left(state_folder)


def test_files_in_the_users_folder_do_not_pass_for_modules(build, state_folder):
    for name in "mpidbg.py", "argparse.py", "runpy.py":
        Path(name).write_text("raise SystemExit('the wrong file')")
    installed = Path(sys.executable).with_name("mpidbg")
    screen = tmux("--", *mpirun(1, build("heat.c")), program=[installed])
    screen.shows(r"rank 0 at heat.c:\d+")
    screen.press("F10")
    assert "exit status 0" in screen.close()
    assert_nothing_left(state_folder)


def test_panes_on_a_replay(build, state_folder):
    job = two_runs(build, ranks=2)
    traced("good", job)
    screen = tmux("--replay", "good", "--stop-at", "1:13", "--", *job)
    screen.shows(r"rank \d at two_runs.c:\d+", 2)
    screen.type("continue")
    screen.shows("rank 1: stopped at call 13 of its trace")
    screen.press("F10")
    screen.close()
    assert_nothing_left(state_folder)


def test_suspects_after_a_hang(build, state_folder):
    screen = tmux("--ranks", "suspects", "--", *mpirun(4, build("hangs.c"), "pair_with_bystanders"))
    screen.shows(r"\(gdb\)", 3)
    assert sorted(screen.panes())[:-1] == [f"rank {n} on {HOST}" for n in range(3)]
    screen.type("mpi hang")
    wait_until(
        lambda: all("ranks 0-1 wait for each other" in text for text in screen.panes().values()),
        "the verdicts",
    )
    screen.type("quit")
    screen.shows("Quit anyway", 3)
    screen.type("y")
    assert re.search("the report is saved.*exit status 66", screen.close(), re.DOTALL)
    assert_nothing_left(state_folder)


def test_the_jobs_pane_takes_its_input_and_words_stay_words(build, state_folder):
    wrapper = ["sh", "-c", 'read -r line; echo "got $line $1"; exit 3', "sh", "#{pid} $(id);"]
    screen = tmux("--", *wrapper)
    screen.shows("the job's input and output")
    screen.type("hello")
    text = screen.close()
    assert "got hello #{pid} $(id);" in text and "exit status 3" in text
    assert_nothing_left(state_folder)
