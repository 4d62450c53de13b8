"""Cores and scripts, in gdb."""

import shutil
from pathlib import Path

from tests.support.commands import MPIDBG, Background, checked
from tests.support.debugger import GDB, gdb_answers
from tests.support.machine import ROOT
from tests.support.mpi import mpirun
from tests.support.processes import run
from tests.support.programs import at


def test_the_commands_work_on_cores(build):
    shutil.copy(build("rare.c"), "app")
    checked(mpirun(2, "./app", 1), "--cores", "--report-dir", Path().absolute())
    (folder,) = Path().glob("*.cores")
    cores = folder.rename("the cores")
    Path("mine.py").write_text(
        "import mpidbg\n@mpidbg.command('total')\n"
        "def total(job, text):\n    print(sum(rank.eval(text) for rank in job.ranks))\n"
    )
    commands = (
        "mpi bt",
        "mpi requests",
        "mpi all print rank",
        "mpi total rank + 10",
        "mpi total -r 1 size",
        "print requests[0]",
    )
    options = [word for command in commands for word in ("-ex", command)]
    shown = run([*MPIDBG, "attach", cores, "-nx", "-batch", "-x", "mine.py", *options]).stdout
    for words in (
        "Read the cores of 2 ranks",
        at("rare.c", "BARRIER"),
        "rank 0: 0\nrank 1: 1\n21\n2\n$",
        "= #1 MPI_Isend",
    ):
        assert words in shown, shown
    by_hand = [GDB, "-nx", "-batch", "-x", ROOT / "gdbext/mpidbg.py", "app", cores / "rank-1.core"]
    assert "null pointer" in run([*by_hand, "-ex", "mpi report"]).stdout


def test_in_gdb_the_api_is_of_the_attached_job(build):
    job = Background(mpirun(2, build("hung_ring.c")), "--hold").blocked(2)
    (answer,) = gdb_answers(
        job.pid, "python import mpidbg; print([r.eval('rank') for r in mpidbg.open().ranks])"
    )
    assert answer == "[0, 1]\n"
