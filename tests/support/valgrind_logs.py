"""Writes memcheck's text for MPI libraries that are not at hand, and reads logs as users do."""

import json
import re
import zlib
from pathlib import Path

from mpidbg.output import Reports
from mpidbg.valgrind.summary import summarise_logs
from tests.support.commands import Outcome
from tests.support.programs import place

MALLOC = "malloc (vg_replace_malloc.c:299)"


def stack(frames):
    """Frames are parted by ` < `. Those of app.c, or marked with `!`, lie in the executable."""
    for position, frame in enumerate(frames.split(" < ")):
        base = 0x400000 if "(app." in frame or frame[0] == "!" else 0x5000000
        address = base + zlib.crc32(frame.encode()) % 0x100000
        yield f"   {'by' if position else 'at'} 0x{address:X}: {frame.lstrip('!')}"


def report(*parts, pid=100):
    """Each part is a line, or a list that holds a stack."""
    lines = [line for part in parts for line in (stack(*part) if type(part) is list else [part])]
    return "".join(f"=={pid}== {line}\n" for line in [*lines, ""])


def overrun(pid=100, line=7):
    return report(
        "Invalid write of size 4",
        [f"fill (app.c:{line}) < main (app.c:30)"],
        " Address 0x5204050 is 0 bytes after a block of size 16 alloc'd",
        [f"{MALLOC} < main (app.c:28)"],
        pid=pid,
    )


def read_files(*paths):
    status = summarise_logs([str(path) for path in paths], Reports(json="report.json"))
    return Outcome(status, "", "", json.loads(Path("report.json").read_text()))


def read_text(text):
    Path("job.log").write_text(text)
    return read_files("job.log")


def set_aside(outcome):
    found = (re.match(r"set aside ([\d,]+) .*?: (.*)", note) for note in outcome.report["notes"])
    return {match[2]: int(match[1].replace(",", "")) for match in found if match}


def gist(outcome):
    """What must not depend on the form that a log came in."""
    findings = [
        (
            [finding[key] for key in ("severity", "message", "ranks", "count")],
            [(at["role"], at["function"], place(at), at["detail"]) for at in finding["locations"]],
        )
        for finding in outcome.findings
    ]
    return outcome.status, findings, set_aside(outcome)
