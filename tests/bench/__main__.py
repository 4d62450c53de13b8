"""Prints tables of what mpidbg and its peers cost: python -m tests.bench [SECTION...]."""

import os
import sys
import tempfile
from pathlib import Path

from tests.bench import (
    command_speed,
    crowd_speed,
    large_jobs_speed,
    look_speed,
    pattern_speed,
    run_speed,
    trace_speed,
)
from tests.support.commands import checked
from tests.support.mpi import MPI_SETTINGS, mpi_tool
from tests.support.programs import Builder

SECTIONS = {
    "messages": run_speed.messages,
    "patterns": pattern_speed.patterns,
    "instructions": pattern_speed.instructions,
    "programs": run_speed.programs,
    "numbers": run_speed.numbers,
    "traces": trace_speed.traces,
    "heap": run_speed.heap,
    "fences": run_speed.fences,
    "pending": run_speed.pending,
    "crowds": crowd_speed.crowds,
    "memory": run_speed.memory,
    "start": run_speed.start,
    "variables": run_speed.variables,
    "verdict": run_speed.verdict,
    "inspect": look_speed.inspect,
    "commands": command_speed.commands,
    "analysis": large_jobs_speed.analysis,
}


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"there is no section {unknown.pop()}; choose from: {' '.join(SECTIONS)}")
    # Open MPI's own choices: it binds and spins where the ranks fit, and yields where they do not.
    own_choices = "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_mpi_yield_when_idle"
    os.environ.update({k: v for k, v in MPI_SETTINGS.items() if k not in own_choices})
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        os.chdir(folder)
        os.environ["MPIDBG_CACHE"] = os.environ.get("TEST_CACHE", f"{folder}/cache")
        os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/compiled"  # as an installed package has
        os.environ["MPIDBG_PYTHON"] = sys.executable  # which has matplotlib
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        checked([mpi_tool("mpirun"), "--version"])
        build = Builder(Path(folder))
        for name in names or SECTIONS:
            SECTIONS[name](build)


if __name__ == "__main__":
    main(sys.argv[1:])
