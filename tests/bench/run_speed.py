"""What a job pays for running under mpidbg, and under the peers."""

import os
import re
import sysconfig
from functools import partial
from pathlib import Path
from statistics import median

from tests.bench.figures import (
    TURNS,
    duration,
    heading,
    in_turns,
    output_of,
    ratios,
    row,
    seconds_for,
    spread,
)
from tests.support.commands import MPIDBG, Background
from tests.support.mpi import mpi_tool, mpirun
from tests.support.programs import source

LEVELS = "record", "check", "watch"
_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
_FEWER_WHERE_SLOW = 40
_LONGER_AT_WATCH = 4  # it starts with an allowance, which a run of a second would be all about

# Each takes about a second.
MESSAGES = {
    "8-byte ping-pong": ("ping-pong", 1_500_000, 8),
    "The same with blocking calls": ("blocking", 1_500_000, 8),
    "64 messages in flight": ("window", 100_000, 0),
    "1 MiB ping-pong": ("ping-pong", 6_000, 1 << 20),
    "halo stencil": ("stencil", 20_000, 0),
}


def under(tool, command):
    """`tool` is a level, some options of `mpidbg run`, or else no business of mpidbg's."""
    options = ["--level", tool] if tool in LEVELS else tool.split()
    return [*MPIDBG, "run", *options, "--", *command] if options[0][0] == "-" else command


def _valgrind():
    (wrapper,) = _LIBRARIES.glob("valgrind/libmpiwrap-*.so")
    return ["env", f"LD_PRELOAD={wrapper}:libmpi.so.40", "MPIWRAP_DEBUG=quiet", "valgrind", "-q"]


def figure(text, name):
    return float(re.search(rf"^{name} (\S+)", text, re.MULTILINE)[1])


class Workloads:
    def __init__(self, build):
        self._build = build
        self.coverage = []

    def run(self, tool, name, rounds, size=0, ranks=2):
        flags = ["-O2", "-fsanitize=address"] if tool == "AddressSanitizer" else ["-O2"]
        front = _valgrind() if tool == "valgrind" else ["env", "ASAN_OPTIONS=detect_leaks=0"]
        if tool == "valgrind" or (tool, name) == ("AddressSanitizer", "heap"):
            rounds //= _FEWER_WHERE_SLOW
        elif tool == "watch" and (name == "stencil" or size > 8):
            rounds *= _LONGER_AT_WATCH
        program = [*front, self._build("workloads.c", *flags), name, rounds, size]
        options = ["--bind-to", "none"] if ranks == 1 else []
        done = output_of(under(tool, mpirun(ranks, *program, options=options)))
        self.coverage += re.findall(r"watched [\d,]+ of [\d,]+", done.stderr)
        return done.stdout

    def seconds(self, *arguments, **options):
        return figure(self.run(*arguments, **options), "seconds")

    def compare(self, tools, *arguments, turns=TURNS, **options):
        measures = {t: partial(self.seconds, t, *arguments, **options) for t in ("native", *tools)}
        return in_turns(measures, turns)


def messages(build):
    slow = "watch", "AddressSanitizer", "valgrind"
    heading("Time against native", "", "Native", *LEVELS, *slow[1:], "Byte for byte at watch")
    workloads = Workloads(build)
    for title, arguments in MESSAGES.items():
        quick = workloads.compare(LEVELS[:2], *arguments)
        others = workloads.compare(slow, *arguments, turns=min(TURNS, 3))
        cells = [ratios(quick, tool) for tool in LEVELS[:2]] + [ratios(others, t) for t in slow]
        row(
            title,
            duration(median(quick["native"])),
            *cells,
            workloads.coverage[-1].removeprefix("watched "),
        )


def _lammps(steps):
    script = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    Path("in.melt").write_text(re.sub(r"run\s+250", f"run {steps}", script))
    return ["lmp", "-in", "in.melt"]


def time_lammps(tool):
    front, fewer = (_valgrind(), _FEWER_WHERE_SLOW) if tool == "valgrind" else ([], 1)
    stdout = output_of(under(tool, mpirun(2, *front, *_lammps(3000 // fewer)))).stdout
    return figure(stdout, "Loop time of") * fewer


def _time_hpcc(tool):
    """By its own clock, so without the start of the job."""
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10] = "2000 Ns", "1 Ps"
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")
    timed = ["bash", "-c", 'TIMEFORMAT="seconds %R"; time hpcc']
    return figure(output_of(under(tool, mpirun(2, *timed))).stderr, "seconds")


def programs(_):
    heading("Real programs: time against native", "", "Native", *LEVELS)
    for title, measure in ("LAMMPS", time_lammps), ("hpcc", _time_hpcc):
        values = in_turns({t: partial(measure, t) for t in ("native", *LEVELS)})
        row(title, duration(median(values["native"])), *(ratios(values, t) for t in LEVELS))


def _time_doubles(build, tool):
    front = _valgrind() if tool == "valgrind" else []
    command = mpirun(2, *front, build("patterns.c", "-O2"), "exchange", 256 << 10, 0)
    return figure(output_of(under(tool, command)).stdout, "seconds")


def numbers(build):
    tools = "check", "--nans", "--uninitialized", "valgrind"
    heading("Wrong numbers: time against native", "", "Native", *tools)
    seconds = Workloads(build).seconds
    measures = {
        "LAMMPS": time_lammps,
        "halo stencil": lambda tool: seconds(tool, *MESSAGES["halo stencil"]),
        "Messages of 256 KiB of doubles": partial(_time_doubles, build),
        "An exception on every turn": lambda tool: seconds(tool, "harmless", 10**9),
    }
    for title, measure in measures.items():
        values = in_turns({t: partial(measure, t) for t in ("native", *tools)}, min(TURNS, 3))
        row(title, duration(median(values["native"])), *(ratios(values, t) for t in tools))


def heap(build):
    tools = *LEVELS[:2], "AddressSanitizer"
    heading("malloc and free: time against native", "Threads", "Native", *tools)
    for threads in 1, 4:
        values = Workloads(build).compare(tools, "heap", 30_000_000 // threads, threads, ranks=1)
        row(threads, duration(median(values["native"])), *(ratios(values, t) for t in tools))


def _time_numpy(tool):
    return figure(output_of(under(tool, mpirun(2, source("jacobi.py")))).stdout, "seconds")


def fences(build):
    tools = "watch", "--redzones", "--redzones --level watch"
    heading("Heap overruns: time against native", "", "Native", *tools)
    seconds = Workloads(build).seconds
    measures = {
        "LAMMPS": time_lammps,
        "hpcc": _time_hpcc,
        "numpy": _time_numpy,
        "malloc and free": lambda tool: seconds(tool, "heap", 5_000_000, 1, ranks=1),
        "8-byte blocking ping-pong": lambda tool: seconds(tool, "blocking", 500_000, 8),
    }
    for title, measure in measures.items():
        values = in_turns({t: partial(measure, t) for t in ("native", *tools)}, min(TURNS, 3))
        row(title, duration(median(values["native"])), *(ratios(values, t) for t in tools))


def pending(build):
    tools = "native", *LEVELS[:2]
    heading("A receive, a send and their wait, in ns", "Other requests pending", *tools)
    for crowd in 10, 1_000, 100_000, 1_000_000:
        values = Workloads(build).compare(tools[1:], "crowd", 1_000_000, crowd, ranks=1)
        row(f"{crowd:,}", *(spread([1e9 * value for value in values[t]]) for t in tools))


def _lammps_mib(tool):
    output_of(under(tool, mpirun(2, "time", "-f", "%M", "-o", "peak", *_lammps(250))))
    return int(Path("peak").read_text()) / 1024


def memory(build):
    heading("Peak memory of a rank, in MiB", "", "native", *LEVELS[:2])
    tools = "native", *LEVELS[:2]
    values = in_turns({tool: partial(_lammps_mib, tool) for tool in tools}, min(TURNS, 3))
    row("LAMMPS", *(f"{median(values[tool]):.1f}" for tool in tools))
    outputs = [Workloads(build).run(tool, "churn", 10**8, ranks=1) for tool in tools]
    for title, name in ("After 10^6 messages", "early_kib"), ("After 10^8", "late_kib"):
        row(title, *(f"{figure(output, name) / 1024:.1f}" for output in outputs))


def start(build):
    command = mpirun(2, build("workloads.c", "-O2"))
    heading("Starting a job of two ranks that does nothing", "", "Seconds")
    values = in_turns(
        {
            t: partial(seconds_for, partial(output_of, under(t, command)))
            for t in ("native", "check")
        },
        3 * TURNS,
    )
    row("Native", spread(values["native"]))
    row("Added by `mpidbg run`", spread([a - b for a, b in zip(values["check"], values["native"])]))
    cold = {**os.environ, "MPIDBG_CACHE": os.path.abspath("empty")}
    row(
        "The first run, which builds the shim",
        f"{seconds_for(partial(output_of, under('check', command), env=cold)):.1f}",
    )


def _many_lines(count):
    """Each has a call with a local variable and a block that a member points at."""
    call = "MPI_Allreduce(&part, grid->cells, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);"
    Path("lines.c").write_text(
        "#include <mpi.h>\n#include <stdlib.h>\nstruct grid { double *cells; } *grid;\n"
        + "".join(f"void step{i}(void) {{ double part = {i};\n{call} }}\n" for i in range(count))
        + "int main(void) { MPI_Init(0, 0); grid = malloc(8); grid->cells = malloc(8);\n"
        + "".join(f"step{i}();\n" for i in range(count))
        + "return MPI_Finalize(); }\n"
    )
    output_of([mpi_tool("mpicc"), "-g", "-O2", "-fno-inline", "lines.c", "-o", f"lines{count}"])
    return [f"./lines{count}"]


def variables(_):
    """Level `record` looks up no variable, and these jobs give the other checks little to do."""
    heading("Seconds of a whole short job", "", "record", "Added at check")
    jobs = {f"{count} lines that call MPI": _many_lines(count) for count in (20, 200)}
    for title, job in {"LAMMPS, 10 steps": _lammps(10), **jobs}.items():
        runs = {t: partial(output_of, under(t, mpirun(2, *job))) for t in LEVELS[:2]}
        values = in_turns({tool: partial(seconds_for, run) for tool, run in runs.items()})
        added = [a - b for a, b in zip(values["check"], values["record"])]
        row(title, spread(values["record"]), spread(added))


def verdict(build):
    heading("From a deadlock of two ranks to its report", "", "Seconds")

    def measure():
        job = Background(mpirun(2, build("workloads.c", "-O2"), "hang", 10**6)).ready(2)
        seconds = seconds_for(partial(job.wait_for, lambda: "[deadlock]" in job.stderr, "a proof"))
        job.finish()
        return seconds

    row("`mpidbg run`", spread([measure() for _ in range(TURNS)]))
