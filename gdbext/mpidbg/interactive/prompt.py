"""The command line that starts gdb at a prompt, with the extension loaded."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence

from .. import log
from ..errors import MpidbgError
from ..paths import GDB_SCRIPT, find_gdb, gdb_seconds


def check_python(gdb: str) -> str:
    """The version of gdb's Python, if the extension can run in it."""
    script = "python import sys; print(*sys.version_info[:2])"
    done = subprocess.run(
        [gdb, "-nx", "-batch", "-ex", script], capture_output=True, timeout=gdb_seconds()
    )
    version = tuple(int(word) for word in done.stdout.split() if word.isdigit())
    if version < (3, 9):
        raise MpidbgError(f"{gdb} lacks Python 3.9 or later: get gdb from conda-forge")
    return ".".join(map(str, version))


def gdb_command(
    words: Sequence[str],
    gdb_arguments: Sequence[str],
    slurm: str | None = None,
    only: int | None = None,
) -> list[str]:
    """For a prompt on the job that `words` name."""
    gdb = find_gdb()
    check_python(gdb)
    os.environ["MPIDBG_PYTHON"] = sys.executable  # for reaching other nodes
    if log.is_enabled():
        os.environ.update(log.inherited_setting())
    attach = (
        f"python import mpidbg.commands.attaching as a; a.attach_at_start{(words, slurm, only)!a}"
    )
    return [gdb, "-q", "-x", str(GDB_SCRIPT), "-ex", attach, *gdb_arguments]
