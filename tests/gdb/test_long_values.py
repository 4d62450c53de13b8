"""Values that differ are never folded as equal, however long they are."""

import contextlib

import pytest

from mpidbg.snapshot import gdb_pool
from mpidbg.snapshot.gdb_interface import Target
from mpidbg.wire import MethodCall
from tests.support.commands import Background, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun


def waiting(build, name, ranks):
    return Background(mpirun(ranks, build(name)), "--hold").blocked(ranks)


@pytest.mark.debian  # conda's libstdc++ comes without its pretty printers
def test_mpi_all_compares_all_of_a_value(build):
    job = waiting(build, "long_values.cpp", 3)
    places = {
        "print field": "[271][82]: -1 on rank 2, 0 on ranks 0-1",
        "print *(double *) field@30000": "[27182]: -1 on rank 2, 0 on ranks 0-1",
        "print counts": "[4711]: -1 on rank 2, 0 on ranks 0-1",
        "output counts": "[4711]: -1 on rank 2, 0 on ranks 0-1",
        "print text": "[5000]: 88 'X' on rank 2, 89 'Y' on ranks 0-1",
        "print name": "[5000]: 'X' on rank 2, 'Y' on ranks 0-1",
        "print table": "[299]: 1 on rank 2, 0 on ranks 0-1",
        "print nest": ".in" * 22 + ".core: 1 on rank 2, 0 on ranks 0-1",
        "info locals -q counts": "counts[4711]: -1 on rank 2, 0 on ranks 0-1",
    }
    others = "print same", "print cells", "print third", "print same[0]++", "print same[0]"
    commands = [f"mpi all {command}" for command in (*places, *others)]
    grid = "*(double *) field@30000"
    sizes = f"mpi all -r 0 print {grid}", "mpi all -r 0 output " + grid, "show values 1"
    *answers, same, cells, third, _, changed, limit, printed, put_out, history = gdb_answers(
        job.pid, *commands, "show max-value-size", *sizes
    )
    assert printed == put_out and printed.startswith("rank 0: {0, 1, 2")
    assert "$1 = " in history and "{{0, 1, 2" not in history  # no rank's copy of `field` is kept
    for answer, place in zip(answers, places.values()):
        assert answer.startswith("ranks 0-1: ") and "<-- differs" in answer, answer
        assert answer.endswith(f"first difference at {place}\n"), answer
    for answer in same, cells:
        assert answer.startswith("ranks 0-2: ") and answer.count("\n") == 1, answer
    assert "<-- differs" in third
    assert changed == "ranks 0-2: 1\n" and "65536" in limit

    names = "field; counts; pointer; name; packed; third; same"
    script = mpidbg(
        "inspect", job.pid, "--script", "odd_one_out", env={"MPIDBG_EXPRESSIONS": names}
    )
    assert script.stdout.count("  rank 2: ") == 6, script.stdout + script.stderr
    assert script.stdout.count("  ranks 0-2: ") == 1
    assert "[271][82] is -1.0, and 0.0 on ranks 0-1" in script.stdout
    assert script.stdout.count("[5000:] is 'X") == 2


def test_fortran_arrays_and_strings(build):
    job = waiting(build, "long_values.f90", 2)
    places = {
        "grid": "(150,90): 1 on rank 1, 0 on rank 0",
        "blocks": "(3).cells(77): 1 on rank 1, 0 on rank 0",
        "title": "(400): 'B' on rank 1, 'A' on rank 0",
    }
    expressions = *places, "grid(0:199:2,:)", "grid(1:199:2,:)", "unset"
    *answers, even, odd, unset = gdb_answers(job.pid, *(f"mpi all print {e}" for e in expressions))
    for answer, place in zip(answers, places.values()):
        assert answer.endswith(f"first difference at {place}\n"), answer
    assert "first difference" in even
    assert odd.startswith("ranks 0-1: ") and unset.startswith("ranks 0-1: ")


def test_the_parts_of_a_value_come_from_all_hidden_gdbs(build, monkeypatch):
    job = waiting(build, "long_values.cpp", 2)
    targets = [Target(rank, pid, pid) for rank, pid in enumerate(job.rank_pids)]
    monkeypatch.setattr(gdb_pool, "_RANKS_EACH", 1)
    with contextlib.closing(gdb_pool.GdbPool()) as pool:
        pool.read_stacks(targets, attach=True)
        calls = MethodCall("execute", ("print counts",), {}), MethodCall("parts", ([],), {})
        answers, parts = (pool.run(targets, "lookup.each_rank", call) for call in calls)
    assert answers[0][0].digest != answers[1][1].digest
    assert [list(some) for some in parts] == [[0], [1]] and parts[0][0] != parts[1][1]
