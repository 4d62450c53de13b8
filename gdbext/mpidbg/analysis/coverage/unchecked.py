"""Says why a whole step of a script, or a whole job, was not checked."""

from __future__ import annotations

from collections.abc import Callable

from ...model import BlindSpot
from ...model.coverage import CHECKS

_CAUSES = {
    "environment": (
        "{program} runs without the shim; pass LD_PRELOAD and the MPIDBG_ variables on to it"
    ),
    "slurm": (
        "{program} runs without the shim, as Slurm's --export={detail} leaves LD_PRELOAD out;"
        " give --export=ALL"
    ),
    "static": "{program} has MPI linked statically; link it to MPI's shared library",
    "mismatch": (
        "{program} uses {detail}, which is not the MPI that the shim was built for;"
        " give that MPI's compiler with --mpicc"
    ),
    "storage": (
        "{program} could not make its state file ({detail});"
        " set MPIDBG_STATE_DIR to a local folder with room"
    ),
    "bypass": "{program} starts MPI through {detail}, whose calls bypass the shim",
    "unreached": (
        "no process called MPI_Init through the shim; the program must be linked to MPI's shared"
        " library and inherit LD_PRELOAD, and its node must see mpidbg's cache (MPIDBG_CACHE)"
    ),
    "queued": (
        "a job that sbatch only queues is out of reach;"
        " put `mpidbg run --` inside its script, before srun or mpirun"
    ),
    "inside": (
        "each rank of {program} has an mpidbg of its own, so they are not compared;"
        " put `mpidbg run --` before the launcher"
    ),
    "container": (
        "ranks in a container cannot reach the shim unless it shares {detail}, /dev/shm,"
        " the environment and the process ids with the host; for Apptainer, add --bind {detail},"
        " and leave out --contain, --containall, --cleanenv and --pid"
    ),
    "inspected": (
        "this job runs without the shim, so there are only stacks;"
        " start it with `mpidbg run --` for requests and checks"
    ),
}


FROM_OPEN_MPI = BlindSpot(
    [check for check in CHECKS if check != "deadlocks"],
    "this job runs without the shim, so this comes from Open MPI's own structures; `mpidbg run --`"
    " would add the lines that posted and sent, earlier calls, and the checks of buffers and types",
    state="blind",
)


def unchecked(reason: str) -> BlindSpot:
    return BlindSpot(CHECKS, reason, state="blind")


def unchecked_for(cause: str, program: str = "", detail: str = "") -> BlindSpot:
    return unchecked(_CAUSES[cause].format(program=program, detail=detail))


def stateless_spots(notice: Callable[[str], str | None] | None) -> list[BlindSpot]:
    """Why no rank has a state. `notice` reads what the shim left in the job's folder."""
    details = ((cause, notice and notice(cause)) for cause in ("mismatch", "storage"))
    spots = [unchecked_for(cause, "a rank", detail) for cause, detail in details if detail]
    return spots or [unchecked_for("unreached" if notice else "inspected")]
