"""How long one look at a hung job takes, with mpidbg and with the peers."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from functools import partial

from mpidbg.read import procfs
from tests.bench.figures import (
    TURNS,
    heading,
    in_turns,
    output_of,
    ratios,
    row,
    seconds_for,
    spread,
)
from tests.support.commands import MPIDBG, Background
from tests.support.debugger import GDB
from tests.support.mpi import mpirun

SIZES = 8, 32, 64, 128

_SAMPLE_SECONDS = 0.05
_INSPECT, _EU_STACK = "`mpidbg inspect`", "`eu-stack -s` on each"
_NO_STACKS = "`mpidbg inspect --no-stacks`"


@contextlib.contextmanager
def _hung(build, ranks):
    job = Background(mpirun(ranks, build("workloads.c", "-O2"), "hang"), "--hold")
    try:
        job.wait_for(lambda: "held for you" in job.stderr, "it was held")
        yield job
    finally:
        job.process.send_signal(signal.SIGTERM)
        job.finish()


def _resident_kib(root):
    """Of a process and all beneath it."""
    family = (pid for pid in procfs.own_pids() if root in procfs.ancestors(pid))
    total = 0
    for pid in family:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/statm") as sizes:
            total += int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 10
    return total


def _peak_mb(command):
    peak = 0
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        while process.poll() is None:
            peak = max(peak, _resident_kib(process.pid))
            time.sleep(_SAMPLE_SECONDS)
    return peak * 1024 // 10**6


def _time(command, expected):
    def look():
        assert expected in output_of(command, statuses=(0, 66)).stdout, command

    return seconds_for(look)


def _looks(job):
    """Each command, and what it must print."""

    def loop(command):
        return ["sh", "-c", f"for pid in {' '.join(map(str, job.rank_pids))}; do {command}; done"]

    inspect = [*MPIDBG, "inspect", str(job.pid)]
    return {
        _INSPECT: (inspect, "[deadlock]"),
        _EU_STACK: (loop("eu-stack -s -p $pid"), "workloads.c:"),
        _NO_STACKS: ([*inspect, "--no-stacks"], "[deadlock]"),
        "`eu-stack` on each": (loop("eu-stack -p $pid"), "main"),
        "`gdb -batch` on each": (
            loop(f"{GDB} -nx -batch -ex 'thread apply all bt' -p $pid"),
            "workloads.c:",
        ),
    }


def _beside_peers(build):
    heading("A hung job of 32 ranks", "", "Seconds", "Peak MB")
    with _hung(build, 32) as job:
        looks = _looks(job)
        slowest = list(looks)[-1]
        measures = {name: partial(_time, *look) for name, look in looks.items() if name != slowest}
        values = in_turns(measures, min(TURNS, 3))
        values[slowest] = [_time(*looks[slowest])]
        for name, (command, _) in looks.items():
            row(name, spread(values[name]), _peak_mb(command) if "mpidbg" in name else "")


def _by_size(build):
    names = _INSPECT, _EU_STACK, _NO_STACKS
    heading("Seconds by size", "Ranks", *names, "`eu-stack -s` over `inspect`")
    for ranks in SIZES:
        with _hung(build, ranks) as job:
            looks = _looks(job)
            values = in_turns({name: partial(_time, *looks[name]) for name in names}, min(TURNS, 3))
            seconds = (spread(values[name]) for name in names)
            row(ranks, *seconds, ratios(values, _EU_STACK, _INSPECT))


def inspect(build):
    _beside_peers(build)
    _by_size(build)
