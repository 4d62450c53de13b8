"""What a trace costs, and how long `mpidbg diff` takes."""

import shutil
from functools import partial
from pathlib import Path
from statistics import median

from mpidbg.trace.folder import Trace
from mpidbg.trace.kernel import count_events
from tests.bench.figures import duration, heading, in_turns, output_of, ratios, row, spread
from tests.bench.run_speed import MESSAGES, Workloads, time_lammps
from tests.support.commands import MPIDBG
from tests.support.mpi import mpirun

_TRACED = "--trace latest"


def _afresh(measure, tool):
    if tool == _TRACED:
        shutil.rmtree("latest", ignore_errors=True)
    return measure(tool)


def _calls(folder):
    traces = Trace(folder).rank_traces()
    return sum(count_events(trace, lambda shape: shape.step == "call") for _, trace in traces)


def _costs(build):
    tools = "check", _TRACED
    heading("Tracing: time against native", "", "Native", "check", "--trace", "Bytes for each call")
    seconds = Workloads(build).seconds
    measures = {"LAMMPS": time_lammps}
    for title, arguments in MESSAGES.items():
        measures[title] = lambda tool, arguments=arguments: seconds(tool, *arguments)
    for title, measure in measures.items():
        values = in_turns({t: partial(_afresh, measure, t) for t in ("native", *tools)})
        size = sum(path.stat().st_size for path in Path("latest").glob("*.trace"))
        cells = *(ratios(values, tool) for tool in tools), f"{size / _calls('latest'):.1f}"
        row(title, duration(median(values["native"])), *cells)


def _diff(a, b):
    command = ["time", "-f", "%e %M", *MPIDBG, "diff", a, b]
    return [*map(float, output_of(command, (0, 66)).stderr.split()[-2:])]


def _diffs(build):
    heading("mpidbg diff", "Runs", "Calls in B", "Seconds", "Peak MiB")
    program = build("long_pair.c", "-O2")
    for steps in 125_000, 1_250_000:
        for folder, ranks, wrong in ("one", 1, 0), ("two", 2, 0), ("late", 2, steps - 9):
            shutil.rmtree(folder, ignore_errors=True)
            output_of(
                [*MPIDBG, "run", "--trace", folder, "--", *mpirun(ranks, program, steps, wrong)]
            )
        pairs = {
            "The same": "two two",
            "Apart near the end": "two late",
            "1 rank and 2": "one late",
        }
        for title, pair in pairs.items():
            seconds, kib = zip(*(_diff(*pair.split()) for _ in range(3)))
            row(title, f"{_calls('two'):,}", spread(seconds), f"{max(kib) / 1024:.0f}")


def traces(build):
    _costs(build)
    _diffs(build)
