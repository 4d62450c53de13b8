"""The shim's messages about the programs that a process starts (base/unchecked_programs.h)."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from ..model.launcher_names import LAUNCHER
from ..read.processes.programs import uses_mpi
from ..read.state.options import JOB_VARIABLE


class ProgramStart(NamedTuple):
    topic: str
    detail: str
    pid: int
    folder: str
    words: Sequence[str]

    def path_of(self, word: str) -> str:
        own = os.path.join(self.folder, word)
        return own if "/" in word or os.path.isfile(own) else shutil.which(word) or own


def parse_start(message: bytes) -> ProgramStart | None:
    texts = os.fsdecode(message).split("\0")[:-1]
    if len(texts) < 5 or not texts[2].isdecimal():
        return None
    return ProgramStart(texts[0], texts[1], int(texts[2]), texts[3], texts[4:])


def names_launcher(word: str) -> bool:
    name = os.path.basename(word)
    return name == "sbatch" or bool(LAUNCHER.fullmatch(name))


def mpi_program(start: ProgramStart) -> str | None:
    """The program itself, or the one that it is a launcher for. A script may never get there."""
    first = start.path_of(start.words[0])
    if not names_launcher(first):
        return first if uses_mpi(first, scripts=False) else None
    paths = (start.path_of(word) for word in start.words[1:] if not word.startswith("-"))
    return next((path for path in paths if uses_mpi(path, scripts=True)), None)


def only_queues(start: ProgramStart) -> bool:
    """Whether it is an sbatch that returns before its job has run."""
    waits = "SBATCH_WAIT" in os.environ or not {"--wait", "-W"}.isdisjoint(start.words)
    return os.path.basename(start.words[0]) == "sbatch" and not waits


def narrow_export(start: ProgramStart) -> str | None:
    """What srun or sbatch is to pass on, without the values, unless that includes the shim."""
    chosen = start.detail
    for word, following in zip(start.words, [*start.words[1:], ""]):
        if word.startswith("--export=") or word == "--export":
            chosen = word.partition("=")[2] or following
    names = [entry.partition("=")[0] for entry in chosen.split(",")]
    if "ALL" in map(str.upper, names) or {"LD_PRELOAD", JOB_VARIABLE} <= {*names}:
        return None
    return ",".join(names)
