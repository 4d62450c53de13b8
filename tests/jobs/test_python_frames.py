"""The shim reads CPython's frames by their layout. `make matrix` runs this on every version."""

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at, place

PROGRAM = "python_frames.py"
STACK = {
    "receive": "RECEIVE",
    "größe": "LATIN",
    "受信": "GENERATOR",
    "__init__": "CONSTRUCTOR",
    "<module>": "MODULE",
}


def test_every_frame_has_its_function_and_line(build):
    outcome = checked(mpirun(1, build(PROGRAM)))
    assert (outcome.kinds, outcome.blind) == (["deadlock"], {}), outcome.stderr
    stack = outcome.findings[0]["locations"][0]["stack"]
    assert [(frame["function"], place(frame)) for frame in stack if PROGRAM in place(frame)] == [
        (function, at(PROGRAM, marker)) for function, marker in STACK.items()
    ]
    history = outcome.report["ranks"][0]["threads"][0]["history"]
    barriers = [place(call["where"]) for call in history if call["call"] == "MPI_Barrier"]
    assert barriers[-5:] == [f"generated:{line}" for line in range(46, 51)]
