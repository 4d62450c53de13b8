"""`mpi memory`."""

import re
from pathlib import Path

from tests.support.commands import Background, checked
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at, line_of

PROGRAM = "allocations.c"


def share(answer, marker, program=PROGRAM):
    """The lines under that of the marker."""
    found = re.search(rf"^{at(program, marker)} .*\n((  .*\n)+)", answer, re.MULTILINE)
    assert found, answer
    return found[1]


def test_the_lines_that_hold_each_ranks_memory(build):
    job = Background(mpirun(2, build(PROGRAM))).ready(2)
    both, one, wrong = gdb_answers(job.pid, "mpi memory", "mpi memory -r 0", "mpi memory -r 5")
    assert share(both, "ALIGNED") == "  rank 1: 200 MiB in 1 block\n"
    assert share(both, "EARLY") == "  ranks 0-1: 40 MiB in 1 block\n"
    assert share(both, "GROWN") == "  ranks 0-1: 24 MiB in 1 block\n"
    assert share(both, "AMID") == "  ranks 0-1: 30 MiB in 30 blocks\n"
    # Two threads have kept 64 MiB together.
    assert 40 < float(re.search(r"rank 0: ([\d.]+) MiB", share(one, "SMALL"))[1]) < 90
    assert re.search(r"^all other lines\n  ranks 0-1: [\d.]+ .iB", both, re.MULTILINE), both
    for marker in "PASSING", "GONE", "CHILD":
        assert f"{PROGRAM}:{line_of(PROGRAM, marker)} " not in both
    assert at(PROGRAM, "ALIGNED") not in one
    assert re.search(r"^rank 1: [\d.]+ MiB resident", one, re.MULTILINE), one
    assert "not among the ranks 0-1" in wrong


def test_it_works_on_cores(build):
    program = build("exhaustion.c", "-w")
    checked(mpirun(1, program, "null_pointer"), "--cores", "--report-dir", Path().absolute())
    (folder,) = Path().absolute().glob("*.cores")
    (answer,) = gdb_answers(folder, "mpi memory")
    assert re.search(r"rank 0: \d+ MiB in \d+ blocks", share(answer, "GROW", "exhaustion.c"))
    assert "(last seen)" in answer and "a request for 1 MiB failed" in answer
