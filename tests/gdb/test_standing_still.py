"""Looking at ranks never runs them, and a call of the user's runs only its own rank."""

from tests.support.mpi import mpirun
from tests.support.programs import at
from tests.support.started import play

COUNT_CALLS = "python calls = []; gdb.events.inferior_call.connect(calls.append)"
UNMOVED = "mpi all print turns", "ranks 0-1: 0\n"


def test_constants_and_calls(build):
    play(
        mpirun(2, build("constants.f90")),
        [
            (f"mpi tbreak {at('constants.f90', 'COUNT')}",),
            ("mpi continue", "ranks 0-1 at constants.f90"),
            (COUNT_CALLS,),
            ("mpi compare", "0 of "),
            ("mpi all print weights", "ranks 0-1: (1, 2, 3)"),
            ("mpi all print title", "ranks 0-1: 'constants'"),
            ("mpi all info locals", "sides = (4, 5)"),
            ("print weights", "= (1, 2, 3)"),
            ("mpi watch weights", "ranks 0-1: "),
            ("python print(len(calls), 'calls')", "0 calls"),
            UNMOVED,
            ("print slow_seven()", "= 7"),
            ("mpi all print slow_seven()", "ranks 0-1: 7"),
            UNMOVED,
            ("show schedule-multiple", " is on"),
            ("set may-call-functions off",),
            ("mpi all print slow_seven()", "may-call-functions is off"),
            ("mpi all print allocated(absent) .and. absent(1) > 0", "ranks 0-1: .FALSE."),
        ],
    )
