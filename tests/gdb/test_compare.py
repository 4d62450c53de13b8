"""`mpi compare`, and the variables of a finding at the prompt and under inspect."""

from tests.support.commands import Background, mpidbg
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at


def split(name, most, last):
    return f"{name} is {most} on ranks 0-1, and {last} on rank 2"


def test_cpp(build):
    job = Background(mpirun(3, build("differing.cpp")), "--hold").blocked(3)
    survey, named, alike, wrong, unmatched, alone = gdb_answers(
        job.pid,
        "mpi compare",
        "mpi compare options sweeps + 1, same",
        "mpi compare -r 0,1 options",
        "mpi compare *(int*)8 missing comm restarts=4 never_set",
        "mpi compare sweeps)",
        "mpi compare -r 1",
    )
    grouped, rest = survey.split("Different on all or most ranks: ")
    for expected in (
        split("physics::gravity", 9.81, 1.62),
        split("options.scheme", "UPWIND", "CENTRED"),
        split("options.label", '"old"', '"new"'),
        split("options.strict", 0, 1),
        split("options.tolerance", 0.25, 0.1),
        split("restarts", 0, 1),
        split("calls", 0, 1) + "    (in count_calls())",
        split("solver.method", '"cg"', '"gmres"'),
        split("solver.field.size()", 100000, 100001),
        split("solver.table.size()", 0, 1),
        split("solver.mesh->cells", 8, 7),
        split("stage", '"early"', '"late"') + "    (in Solver::solve())",
        "solver.owners is {0, 0, 0, 0, ...} (hash ",
    ):
        assert expected in grouped
    assert not {"same", "heap", "never_set", "solver.comm", "rank"} & {
        line.split()[0] for line in grouped.splitlines()
    }
    assert rest.startswith("right\nThe rank's number: rank\n")
    assert "arrays over 64 KiB: solver.field\n" in rest and "not yet set: never_set" in rest

    assert split("options.strict", 0, 1) in named and split("sweeps + 1", 3, 4) in named
    assert "same is 5 on ranks 0-2" in named and "restarts" not in named
    assert alike == "The same on all ranks: 5 members.\n"
    for words in "Cannot access memory", '"missing"', "comm is a handle", "==", "not yet set":
        assert words in wrong
    assert "do not match" in unmatched and "at least two ranks" in alone


def test_fortran(build):
    job = Background(mpirun(3, build("differing.f90")), "--hold").blocked(3)
    survey, named = gdb_answers(job.pid, "mpi compare", "mpi compare STEP tiles")
    for expected in (
        split("settings::step", 1, 5),
        split("settings::restart", ".false.", ".true."),
        split("shape(settings::weights)", "not allocated", 2),
        split("shape(settings::tiles(1)%density)", "3 x 3", "3 x 4"),
        split("solver", '"cg"', '"jacobi"'),
        split("limit", 10, 20),
        split("levels", 2, 3),
    ):
        assert expected in survey
    assert "depth" not in survey and "never_set is" not in survey
    assert split("STEP", 1, 5) in named and "shape(tiles(1)%density)" in named


def test_a_setting_that_was_not_broadcast(build):
    job = Background(mpirun(3, build("setting_not_broadcast.f90")), "--hold")
    job.wait_for(lambda: "held for you" in job.stderr, "it was held")
    place = at("setting_not_broadcast.f90", "TEST")
    line = f'remap is "area" on rank 0, and "nearest" on ranks 1-2    (read at {place})'
    assert line in gdb_answers(job.pid, "mpi report")[0]
    assert line in mpidbg("inspect", job.pid).stdout
