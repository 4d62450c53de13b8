"""Looking at ranks never runs them, and a call of the user's runs only its own rank."""

from tests.support.mpi import mpirun
from tests.support.programs import at, line_with
from tests.support.started import play

NOTE_CALLS = "python calls = []; gdb.events.inferior_call.connect(calls.append)"
UNMOVED = "mpi all print turns", "ranks 0-1: 0\n"


def test_arrays_that_are_optimised_out_and_calls(build):
    play(
        mpirun(2, build("counting.f90", "-O2")),
        [
            (f"mpi tbreak {at('counting.f90', 'COUNT')}",),
            ("mpi continue", "ranks 0-1 at counting.f90"),
            (NOTE_CALLS,),
            ("mpi compare", "0 of ", "optimised out: sides, title"),
            ("mpi all print sides", "sides is optimised out"),
            ("mpi all info locals", "title = <optimized out>"),
            ("print title", "<optimized out>"),
            ("mpi watch sides", "optimised out"),
            ("python print('calls:', len(calls))", "calls: 0\n"),
            UNMOVED,
            ("print seven()", "= 7"),
            ("mpi all print seven()", "ranks 0-1: 7"),
            UNMOVED,
            ("show schedule-multiple", " is on"),
            ("set may-call-functions off",),
            ("mpi all print seven()", "may-call-functions is off"),
            ("mpi all print allocated(absent) .and. absent(1) > 0", "ranks 0-1: .FALSE."),
        ],
    )


def test_a_call_in_a_condition_of_gdbs_own_is_made_or_refused(build):
    *_, stop, after = play(
        mpirun(2, build("heat.c")),
        [
            (f"mpi until {line_with('heat.c', '= relax')}",),
            ("break relax if (int) getpid() == 1",),
            (f"break {line_with('heat.c', 'MPI_Reduce')}",),
            ("continue",),
            ("show indirect-call-timeout",),
        ],
    )
    assert ("only in gdb 15 or later" if "Undefined" in after else "MPI_Reduce") in stop
