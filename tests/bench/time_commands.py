"""For `gdb -x`: times the commands in commands.json, and writes the results to timings.json."""

import json
import os
import time
from pathlib import Path

import gdb


def cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def timed(command):
    """Its wall and CPU seconds, what it printed, and its error."""
    text = error = ""
    wall, cpu = time.perf_counter(), cpu_seconds()
    try:
        text = gdb.execute(command, to_string=True)
    except gdb.error as failure:
        error = str(failure)
    return time.perf_counter() - wall, cpu_seconds() - cpu, text, error


commands = json.loads(Path("commands.json").read_text())
Path("timings.json").write_text(json.dumps([timed(command) for command in commands]))
