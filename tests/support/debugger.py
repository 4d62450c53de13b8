"""Runs a real gdb, through the loader that users get."""

import os
import subprocess

from tests.support.machine import ROOT
from tests.support.processes import DEADLINE

GDB = os.environ.get("MPIDBG_GDB", "gdb")


def gdb(pid, *commands):
    """Both streams of `gdb -x mpidbg.py attach PID`, with the commands run in batch mode."""
    options = [word for command in commands for word in ("-ex", command)]
    done = subprocess.run(
        [GDB, "-x", "mpidbg.py", "attach", *([str(pid)] if pid else []), "-nx", "-batch", *options],
        cwd=ROOT / "gdbext",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=DEADLINE,
    )
    assert "Traceback" not in done.stdout and "Python Exception" not in done.stdout, done.stdout
    assert "a bug in mpidbg" not in done.stdout, done.stdout
    assert done.returncode in (0, 1), done.stdout  # that of its last command
    return done.stdout


def gdb_answers(pid, *commands):
    """What each command printed."""
    marked = [part for command in commands for part in (r"echo @@\n", command)]
    return gdb(pid, *marked, r"echo @@\n").split("@@\n")[1:-1]
