"""gdb's machine interface, as VS Code and Emacs drive it; its text interface; and moved sources."""

import os
import re
import shutil
import signal
from pathlib import Path

from tests.support.commands import MPIDBG, Background, checked, mpidbg
from tests.support.editor import Editor
from tests.support.mpi import mpi_tool, mpirun
from tests.support.processes import is_running_freely, run, wait_until
from tests.support.programs import at, line_of, source
from tests.support.screen import Screen

VS_CODE = [
    "-gdb-set mi-async on",
    "-gdb-set target-async on",
    "-enable-pretty-printing",
    '-interpreter-exec console "set pagination off"',
    "-gdb-set auto-solib-add on",
]
EMACS = [
    "-gdb-set height 0",
    "-gdb-set non-stop 1",
    "-enable-pretty-printing",
    "-enable-frame-filters",
    "-file-list-exec-source-file",
    "-gdb-show prompt",
    "-break-list",
]


def threads_of_ranks(editor):
    found = re.findall(
        r'id="(\d+)",target-id="[^"]*",name="rank (\d+)"', editor.ask("-thread-info")
    )
    return {int(rank): thread for thread, rank in found}


def test_a_job_that_the_editor_starts(build):
    editor = Editor("--interpreter=mi", "attach", "-nx", "--", *mpirun(2, build("chatty.c")))
    start = editor.until(r"\(gdb\)")
    assert re.findall(r'\*stopped,(reason)?.*func="(\w+)"', start) == [("", "main")], start
    for command in VS_CODE:
        editor.ask(command)
    threads = threads_of_ranks(editor)
    assert sorted(threads) == [0, 1]
    editor.ask(f"-break-insert -f {at('chatty.c', 'adds')}")
    editor.ask("-exec-continue")
    assert 'reason="breakpoint-hit"' in editor.until(r"\*stopped")
    assert re.findall(r'func="(\w+)"', editor.ask("-stack-list-frames")) == ["add", "main"]
    editor.ask("-break-delete")

    editor.console(f"mpi break {at('chatty.c', 'meets')} if step==2")
    for command, marker in ("mpi continue", "meets"), ("mpi next", "calls"):
        answer = editor.console(command)
        assert f"ranks 0-1 at {at('chatty.c', marker)}" in answer and answer.endswith("^done")
        assert (answer.count("*running"), answer.count("*stopped")) == (1, 0), answer
        assert f'line="{line_of("chatty.c", marker)}"' in editor.until(r"\*stopped")
    editor.console("mpi rank 0")
    assert f'=thread-selected,id="{threads[1]}"' in editor.console("mpi rank 1")
    assert "ranks 0-1: 2" in editor.console("mpi all print step")
    assert "^error,msg=\"'9' is not among" in editor.console("mpi next -r 9")
    assert '~"no record\\n"' in editor.console("shell echo no record")

    editor.console("mpi delete")
    editor.ask("-exec-continue")
    assert editor.until(r"\*stopped").count("=thread-group-exited") == 2
    assert editor.quit() == 0
    assert '~"^done,\\"\\\\\\377\\n"' in editor.lines
    # It may follow the unfinished line that a rank has printed to stdout.
    assert any(re.fullmatch(r'~".*rank 0 has 6\\n"', line) for line in editor.lines)


def test_a_running_job_runs_on_after_the_editor_has_paused_and_left_it(build):
    job = Background(mpirun(2, build("imbalance.c"), "balanced")).ready(2)
    pids = job.rank_pids
    editor = Editor("attach", "-i=mi", "-nx", job.pid)
    start = editor.until(r"\(gdb\)")
    assert start[0] in "^~@&*=" and start.count("*stopped") == 1 and "Attached to 2" in start
    for command in EMACS:
        editor.ask(command)
    for thread in threads_of_ranks(editor).values():
        assert 'func="main"' in editor.ask(f"-stack-list-frames --thread {thread}")
    assert "in balanced()" in editor.console("mpi bt")
    editor.ask("-exec-continue --all")
    editor.ask("-exec-interrupt --all")
    editor.until(r"\*stopped")
    editor.ask("-exec-continue")
    os.kill(pids[0], signal.SIGTRAP)  # VS Code's way
    assert "SIGTRAP" in editor.until(r"\*stopped")
    assert editor.quit() == 0
    wait_until(lambda: all(map(is_running_freely, pids)), "the ranks to run on")


def build_and_move(name):
    """As CMake would, and with the sources then only in another place."""
    for folder in "old/src", "old/build":
        os.makedirs(folder)
    shutil.copy(source(name), "old/src")
    done = run([mpi_tool("mpicc"), "-g", f"../src/{name}", "-o", "../../app"], cwd="old/build")
    assert done.returncode == 0, done.stderr
    shutil.copytree("old/src", "new place/src", copy_function=shutil.copy)
    shutil.rmtree("old")
    return Path("app").resolve()


def test_the_text_interface_with_moved_sources_and_a_terminal_for_the_job(build):
    Path("job.txt").touch()
    options = ["-tui", "-nx", "--source-path", "new place", "--tty", "job.txt"]
    job = mpirun(2, build_and_move("chatty.c"))
    screen = Screen(run, [*MPIDBG, "attach", *options, "--", *job], size=(120, 50))
    screen.shows(r"\(gdb\)")
    screen.type(f"mpi break {at('chatty.c', 'calls')}")
    screen.type("mpi continue")
    screen.shows(rf"ranks 0-1 at {at('chatty.c', 'calls')}")
    screen.shows(rf">\s+{line_of('chatty.c', 'calls')} +total = add")
    screen.press("C-d")
    screen.shows(r"\(y or n\)")
    screen.type("y")
    assert "^done" not in screen.close() and b"^done" in Path("job.txt").read_bytes()


def test_moved_sources_in_a_run_and_in_its_report(build):
    job = mpirun(2, build_and_move("wrong_tag.c"))
    moved = ["--source-path", "/usr", "--source-path", "new place"]
    assert "MPI_Recv(" not in checked(job, "--json", "saved.json").stderr.replace("MPI_Recv(4", "")
    for text in checked(job, *moved).stderr, mpidbg("inspect", *moved, "saved.json").stdout:
        assert re.search(r"wrong_tag.c:\d+ in main\(\) +(if|else|MPI_Recv\(&)", text), text
        assert "file changed" not in text


def test_wrong_options_are_refused_before_a_job_starts():
    for option, complaint in [
        ("--onyl", "unrecognized option '--onyl'"),
        ("--pid=1", "leave out --pid=1"),
        ("--source-path=nowhere", "'nowhere' is not a folder"),
    ]:
        done = mpidbg("attach", option, "--", "touch", "started")
        assert done.status == 2 and complaint in done.stderr and not Path("started").exists()
