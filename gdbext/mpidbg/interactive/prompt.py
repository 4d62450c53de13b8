"""The command line that starts gdb at a prompt, with the extension loaded."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

from .. import log
from ..errors import MpidbgError, UsageError
from ..model.gdb_options import GdbOption, is_for_editor, split_options
from ..paths import GDB_SCRIPT, find_gdb, gdb_seconds

_OWN_TARGET = "args", "p", "pid", "c", "core"
_USUAL = "ex", "x", "batch", "nx", "q"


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


def check_options(options: Sequence[GdbOption]) -> None:
    """Before a job is started or stopped."""
    for option in options:
        if option.name in _OWN_TARGET:
            raise UsageError(f"leave out {option.words[0]}: name a PID, cores, or -- COMMAND")
    if words := [word for one in options if one.name not in _USUAL for word in one.words]:
        done = subprocess.run(
            [find_gdb(), "--version", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=gdb_seconds(),
        )
        if done.returncode:
            complaint = os.fsdecode(done.stderr).partition("\n")[0].partition(": ")[2]
            raise UsageError(f"{complaint or shlex.join(words)}; see `mpidbg attach --help`")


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
    arguments = words, slurm, only, is_for_editor(split_options(gdb_arguments)[0])
    attach = f"python import mpidbg.commands.startup as s; s.attach_for_prompt{arguments!a}"
    return [gdb, "-q", "-x", str(GDB_SCRIPT), "-ex", attach, *gdb_arguments]
