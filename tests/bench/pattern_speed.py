"""What each way of using MPI costs, in time and in instructions."""

import os
import re
from functools import partial
from pathlib import Path
from statistics import median

from tests.bench.figures import TURNS, duration, heading, in_turns, output_of, ratios, row
from tests.bench.run_speed import figure, under
from tests.support.mpi import mpirun

SMALL, LARGE = 8, 256 << 10
C, FORTRAN, PYTHON = "patterns.c", "patterns.F90", "patterns.py"

# The program, its pattern, and the compiler's flags.
PATTERNS = {
    "Nonblocking messages": (C, "exchange"),
    "`MPI_Sendrecv`": (C, "sendrecv"),
    "`MPI_Waitany` for each": (C, "waitany"),
    "Persistent requests": (C, "persistent"),
    "Columns of a matrix": (C, "columns"),
    "A new tag for each message": (C, "tags"),
    "A new buffer for each message": (C, "buffers"),
    "Under 40 frames": (C, "deep"),
    "Four threads": (C, "threads"),
    "`MPI_Barrier`": (C, "barrier"),
    "`MPI_Bcast`": (C, "bcast"),
    "`MPI_Allreduce`": (C, "allreduce"),
    "`MPI_Alltoallv`": (C, "alltoallv"),
    "`MPI_Iallreduce`": (C, "iallreduce"),
    "`MPI_Put` between fences": (C, "put"),
    "`MPI_Put` along an array, one flush": (C, "stream"),
    "`MPI_Get` and `MPI_Win_flush`": (C, "get"),
    "`MPI_Put` between start and complete": (C, "exposed"),
    "`MPI_Put` with a lock for each": (C, "locked"),
    "`MPI_File_write_at`": (C, "write"),
    "Nonblocking messages while a file is open": (C, "beside_file"),
    "`MPI_Iprobe` in vain": (C, "iprobe"),
    "`MPI_Test` in vain": (C, "test"),
    "`MPI_Testany` of 64 in vain": (C, "testany"),
    "`MPI_Comm_rank`": (C, "rank"),
    "`MPI_Pack`": (C, "pack"),
    "A datatype is made, committed and freed": (C, "datatypes"),
    "Fortran, `mpif.h`": (FORTRAN, "exchange"),
    "Fortran, `use mpi`": (FORTRAN, "exchange", "-DUSE_MPI"),
    "Fortran, `use mpi_f08`": (FORTRAN, "exchange", "-DUSE_MPI_F08"),
    "mpi4py, arrays": (PYTHON, "arrays"),
    "mpi4py, pickled objects": (PYTHON, "objects"),
}
_WITHOUT_DATA = "barrier", "iprobe", "test", "testany", "rank", "pack", "datatypes"
_MPIS = {"Open MPI": "openmpi", "MPICH": "mpich"}
_POSTS_IN_ROUND = 64
_FEW_ROUNDS, _MANY_ROUNDS = 200, 1200


def _seconds(tool, command):
    return figure(output_of(under(tool, command)).stdout, "seconds")


def _cell(build, mpi, size, source, pattern, *flags):
    # Debian has mpi4py only for Open MPI.
    if (size == LARGE and pattern in _WITHOUT_DATA) or (source == PYTHON and mpi != "openmpi"):
        return ""
    options = ["--bind-to", "none" if pattern == "threads" else "core"]
    program = build(source, "-O2", *flags, mpi=mpi)
    command = mpirun(2, program, pattern, size, 0, options=options, mpi=mpi)
    measures = {tool: partial(_seconds, tool, command) for tool in ("native", "check")}
    values = in_turns(measures, min(TURNS, 5))
    return f"{ratios(values, 'check')} of {duration(median(values['native']))}"


def patterns(build):
    columns = [(title, size) for size in (SMALL, LARGE) for title in _MPIS]
    sizes = {SMALL: "8 bytes", LARGE: "256 KiB"}
    heading("Time at check against native", "", *(f"{m}, {sizes[size]}" for m, size in columns))
    wanted = os.environ.get("BENCH_PATTERNS", "").split()
    for title, how in PATTERNS.items():
        if not wanted or how[1] in wanted:
            row(title, *(_cell(build, _MPIS[mpi], size, *how) for mpi, size in columns))


def _instructions(build, tool, pattern, rounds):
    counter = "valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=counts"
    output_of(under(tool, mpirun(1, *counter, build(C, "-O2"), pattern, SMALL, rounds)))
    return int(re.search(r"^summary: (\d+)", Path("counts").read_text(), re.MULTILINE)[1])


def instructions(build):
    tools = "record", "check"
    heading("Instructions for a post and its completion", "", "Native", *tools)
    for title, (source, pattern, *_) in PATTERNS.items():
        if source != C or pattern not in ("exchange", "persistent", "tags", "buffers"):
            continue
        counts = {}
        for tool in "native", *tools:
            few, many = (
                _instructions(build, tool, pattern, n) for n in (_FEW_ROUNDS, _MANY_ROUNDS)
            )
            counts[tool] = (many - few) / (_MANY_ROUNDS - _FEW_ROUNDS) / _POSTS_IN_ROUND
        native = counts["native"]
        row(title, f"{native:,.0f}", *(f"+{counts[tool] - native:,.0f}" for tool in tools))
