"""The environment variables that users can set. The manual's table is made from this file."""

from __future__ import annotations

import os
import re
from typing import NamedTuple


class Variable(NamedTuple):
    name: str
    help: str  # in Markdown
    is_forwarded: bool = False  # to the processes that mpidbg starts on other nodes

    @property
    def value(self) -> str:
        return os.environ.get(self.name, "")

    def seconds(self, default: float) -> float:
        text = self.value.strip().removesuffix("s")
        return (float(text) if re.fullmatch(r"\d{0,6}\.?\d{1,6}", text) else 0) or default


DEFAULT_GDB_SECONDS = 30
DEFAULT_NODE_SECONDS = 10

OPTIONS = Variable(
    "MPIDBG_OPTIONS",
    "[Options](ci.md#options-from-the-environment) for every `mpidbg run`, quoted as in a shell.",
)
MPICC = Variable("MPIDBG_MPICC", "The default for `--mpicc`.")
REPORT_DIR = Variable("MPIDBG_REPORT_DIR", "The default for `--report-dir`.")
VERBOSE = Variable("MPIDBG_VERBOSE", "With `1`, mpidbg acts as with `--verbose`, also inside gdb.")
SOURCE_PATH = Variable(
    "MPIDBG_SOURCE_PATH",
    "The default for `--source-path`. Separate the folders with colons.",
    is_forwarded=True,
)
LIBRARIES = Variable(
    "MPIDBG_LIBRARIES",
    "Parts of paths that mark code as"
    " [a library's and not yours](findings.md#which-code-counts-as-yours), such as `/opt/solver`."
    " Separate them with colons.",
    is_forwarded=True,
)
CACHE = Variable(
    "MPIDBG_CACHE",
    "The folder for built shims. The default is `mpidbg` in `$XDG_CACHE_HOME` or `~/.cache`.",
    is_forwarded=True,
)
STATE_DIR = Variable(
    "MPIDBG_STATE_DIR",
    "The folder for the state files, in which the shim records what each rank does."
    " The default is `/dev/shm`, or failing that `$TMPDIR` or `/tmp`.",
    is_forwarded=True,
)
GDB = Variable("MPIDBG_GDB", "The gdb to use. It must have Python support.", is_forwarded=True)
GDB_TIMEOUT = Variable(
    "MPIDBG_GDB_TIMEOUT",
    f"How many seconds gdb has to answer. The default is {DEFAULT_GDB_SECONDS}."
    " Each rank adds a fifteenth of this value.",
    is_forwarded=True,
)
LIBDW = Variable(
    "MPIDBG_LIBDW",
    "The `libdw.so.1` of elfutils with which to read source lines."
    " By default mpidbg looks where the loader does, and then beside gdb, beside Python"
    " and in the active conda environment.",
    is_forwarded=True,
)
NODE_TIMEOUT = Variable(
    "MPIDBG_NODE_TIMEOUT",
    f"How many seconds another node has to answer. The default is {DEFAULT_NODE_SECONDS}.",
    is_forwarded=True,
)
WATCH_WITHOUT = Variable(  # the shim reads it
    "MPIDBG_WATCH_WITHOUT",
    "[Mechanisms](watching.md#how-buffers-are-watched) that level `watch` must not use:"
    " `keys` (protection keys), `steps` (single-stepping) or `keys,steps`.",
)
NO_TRAPS = Variable(  # the shim reads it
    "MPIDBG_NO_TRAPS",
    "With `1`, `--nans` and `--uninitialized` [do without floating-point"
    " traps](wrong-numbers.md#where-the-processor-cannot-trap).",
)

VARIABLES = [value for value in globals().values() if isinstance(value, Variable)]
