"""How long each `mpi` command takes. One that fails, or prints the wrong thing, fails the run."""

import json
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

from mpidbg.paths import GDB_SCRIPT
from tests.bench.figures import heading, output_of, row, seconds_for
from tests.support.commands import MPIDBG, Background
from tests.support.debugger import GDB
from tests.support.mpi import mpirun
from tests.support.programs import at

SIZES = [int(word) for word in os.environ.get("BENCH_RANKS", "4 64").split()]
LARGE_BYTES = 400_000_000  # over all ranks
PROGRAM = "commands.c"
TOP_SECONDS = 0.5
POSTED, TOGETHER, LATER, LAST = (at(PROGRAM, m) for m in ("posted", "together", "later", "last"))

# Each command has a pattern for what it must print, in which N is the last rank.
# The views see rank 0 at a breakpoint, and the others waiting for it in MPI.
VIEWS = {
    "ranks": r" N .* in MPI_Barrier",
    "rank 1": r"rank 1, pid",
    "bt": r"ranks 1-N:\n.* in work\(\)",
    "hang": r"for rank 0; likewise ranks 2-N",
    "report": r"No findings",
    "history": r"rank N:\n(.*\n)*.*MPI_Barrier",
    "requests": r"rank N: \d+ requests",
    "comms": r"MPI_COMM_WORLD +intra +ranks 0-N",
    "queues": r"rank N:\n(.*\n)*.* unexpected",
    "fifos": r"to rank N: \d+ undelivered",
    "classes": r"opal_object_t",
    "object pending[0]": r"recv_request_t, 1 reference, alive",
    "memory": r"MiB",
    "all print step": r"ranks 1-N: 1",
    "all print *field@count": r"first difference at .* on ranks 0,2-N",
    "all info locals": r"rank N:\n(.*\n)*.*parity = 1",
    "compare": r"step is 0 on rank 0, and 1 on ranks 1-N",
    "array field@count": r"min 0 on ranks 0-N",
}
ARRIVING = {
    f"break -r 0 {POSTED}": r"on rank 0",
    "continue # rank 0 to it": rf"rank 0 at {POSTED}",
}
# In an order that the program allows. What follows # only tells two rows apart.
OTHERS = {
    "array field@count --save field.npz": r"Saved ranks 0-N",
    "array field@count --plot field.png": r"field\.png",
    "script nan_in_buffers": r"Every value in the buffers is finite",
    f"break {TOGETHER}": r"on ranks 0-N",
    "continue # all ranks to it": rf"ranks 0-N at {TOGETHER}",
    "next": r"ranks 0-N at ",
    "step": r"ranks 0-N at ",
    "display step": r"ranks 0-N: 6",
    f"until {LATER}": rf"ranks 0-N at {LATER}",
    "watch dt": r"on ranks 0-N",
    "continue # to the write": r"dt changed (.*\n)*ranks 0-N stopped by the write",
    "unwatch": r"No longer watching dt",
    "delete": r"",
    f"tbreak {LAST}": r"on ranks 0-N",
    "continue # to the end of the function": rf"ranks 0-N at {LAST}",
    "finish": r"ranks 0-N at ",
}
STEPS = {**ARRIVING, **VIEWS, **OTHERS}
ATTACH, RESTART = "attach PID", "restart"


def _check_that_all_are_timed():
    listing = output_of([GDB, "-nx", "-batch", "-x", GDB_SCRIPT, "-ex", "help mpi"]).stdout
    timed = {step.split()[0] for step in (ATTACH, RESTART, *STEPS)}
    missing = set(re.findall(r"^mpi (\w+)", listing, re.MULTILINE)) - timed
    assert not missing, f"add these commands to {__file__}: {missing}"


def _timed(ranks, patterns, gdb, job=()):
    """The wall and CPU seconds of each of the (command, pattern) pairs, in one gdb."""
    Path("commands.json").write_text(json.dumps([command for command, _ in patterns]))
    script = Path(__file__).with_name("time_commands.py")
    output_of([*gdb, "-nx", "-batch", "-x", script, *job])
    timings = json.loads(Path("timings.json").read_text())
    for (command, pattern), (_, _, text, error) in zip(patterns, timings):
        if error or not re.search(re.sub(r"\bN\b", str(ranks - 1), pattern), text):
            sys.exit(f"`{command}` went wrong at {ranks} ranks: {error or text[:2000]}")
    return [(wall, cpu) for wall, cpu, _, _ in timings]


def _measure(build, ranks):
    """For each step, its times with small data and, unless it comes before that, with large."""
    naps = build("naps.c", "-shared", "-fPIC", "-g0", mpi=None)
    launch = mpirun(ranks, build(PROGRAM, "-Wl,--no-as-needed", naps), LARGE_BYTES // 8 // ranks)
    times = defaultdict(list)
    Path("go").unlink(missing_ok=True)
    job = Background(launch, "--stall-after", "1h").ready(ranks)
    try:
        top = [*MPIDBG, "top", job.pid, "--once", "--window", TOP_SECONDS]
        top_seconds = seconds_for(lambda: output_of(top))
        start = [(f"mpi attach {job.pid}", f"Attached to {ranks} ranks"), ("shell touch go", "")]
        steps = [(f"mpi {step.partition(' #')[0]}", pattern) for step, pattern in STEPS.items()]
        attach, _, *rest = _timed(ranks, [*start, *steps, *steps], [GDB, "-x", GDB_SCRIPT])
    finally:
        job.process.terminate()
        job.finish()
    again = [("mpi restart", f"Started {ranks} ranks")]
    (restart,) = _timed(ranks, again, [*MPIDBG, "attach"], ["--", *launch])
    for step, pair in zip([ATTACH, *STEPS, *STEPS, RESTART], [attach, *rest, restart]):
        times[step].append(pair)
    return times, top_seconds


def _table(title, steps, results):
    heading(title, "", *(f"{n} ranks, {data}" for n in SIZES for data in ("small", "large")))
    for step in steps:
        command, _, remark = step.partition(" # ")
        cells = []
        for times, _ in results:
            small, *large = (f"{wall:.2f} ({cpu:.2f})" for wall, cpu in times[step])
            cells += small, "".join(large)
        row(f"`mpi {command}` {remark}".rstrip(), *cells)


def commands(build):
    _check_that_all_are_timed()
    results = [_measure(build, ranks) for ranks in SIZES]
    _table("Views: seconds, and in brackets gdb's CPU seconds", VIEWS, results)
    _table("Other commands", [ATTACH, *ARRIVING, *OTHERS, RESTART], results)
    heading(f"`mpidbg top --once --window {TOP_SECONDS}`", "Ranks", "Seconds")
    for ranks, (_, seconds) in zip(SIZES, results):
        row(ranks, f"{seconds:.2f}")
