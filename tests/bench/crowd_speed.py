"""Whether time follows the job when it has very many buffers, stacks, threads or libraries."""

import resource
from functools import partial
from statistics import median

from tests.bench.figures import TURNS, heading, in_turns, output_of, row
from tests.bench.run_speed import LEVELS, under
from tests.support.mpi import mpirun

COUNTS = 20_000, 200_000

# The scenarios are in tests/programs/crowds.c.
CROWDS = {
    "columns": "Columns of a matrix, one Waitall",
    "faces": "Faces of a cube, waited for in any order",
    "indexed": "Indexed columns, Waitany and Testsome",
    "ghost_cells": "Cells in two unsorted datatypes",
    "sliding_windows": "Sends that overlap each other",
    "small_blocks": "Datatypes, with malloc and free between their parts",
    "pending": "Scalars, then wide buffers",
    "pages": "Pages (a sixteenth as many)",
    "tree": "Leaves of a recursion",
    "deep_recursion": "Calls, in a recursion a sixteenth as deep",
    "threads": "Threads (a sixteenth as many)",
    "libraries": "dlopen and dlclose (a sixteenth as many)",
    "guard_pages": "mprotect calls (half as many)",
}


def _cpu_seconds(command):
    """Of all its processes, so with mpidbg's reader."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2])


def crowds(build):
    tools = "native", *LEVELS
    heading(f"CPU seconds for {COUNTS[0]:,} and for {COUNTS[1]:,}", "", *tools)
    for scenario, title in CROWDS.items():
        measures = {
            (tool, count): partial(
                _cpu_seconds, under(tool, mpirun(1, build("crowds.c", "-O2"), scenario, count))
            )
            for tool in tools
            for count in COUNTS
        }
        values = in_turns(measures, min(TURNS, 3))
        row(title, *(", ".join(f"{median(values[t, n]):.2f}" for n in COUNTS) for t in tools))
