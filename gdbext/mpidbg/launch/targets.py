"""From what the user names to what there is to look at: a pid, a report, or cores."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import UsageError
from ..read.core import is_core
from ..read.cores import job_of_cores
from ..read.discovery import LiveJob, find_job
from .fleet import Fleet
from .node import Node

_LONGEST_PID = 10


def _is_pid(word: str) -> bool:
    return word.strip().isdecimal() and len(word.strip()) <= _LONGEST_PID


def _starts_like_a_core(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(64)
    if head.startswith(b"\x7fELF") and len(head) == 64 and not is_core(head):
        raise UsageError(f"{path} is a program, not a core; name just the cores, which know theirs")
    return head.startswith(b"\x7fELF")


def report_among(words: Sequence[str]) -> str | None:
    """If they are one file that is no core."""
    if len(words) != 1 or _is_pid(words[0]) or not os.path.isfile(words[0]):
        return None
    return None if _starts_like_a_core(words[0]) else words[0]


def find_target(words: Sequence[str]) -> LiveJob:
    """A live job, or the one in some cores. A folder stands for the cores in it."""
    if not words or (len(words) == 1 and _is_pid(words[0])):
        return find_job(int(words[0]) if words else None)
    paths = []
    for word in words:
        if os.path.isdir(word):
            inside = sorted(str(p) for p in Path(word).glob("*core*") if p.is_file())
            paths += [path for path in inside if not path.endswith(".partial")]
        elif os.path.isfile(word):
            _starts_like_a_core(word)
            paths.append(word)
        else:
            raise UsageError(f"'{word}' is not a pid and not a file; `mpidbg ps` lists your jobs")
    if not paths:
        raise UsageError(f"there is no core in {words[0]}")
    return job_of_cores(paths)


def fleet_of(live: LiveJob) -> Fleet:
    return Fleet(Node(lambda: [live]))
