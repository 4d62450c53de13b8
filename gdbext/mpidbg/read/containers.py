"""Reaches the files of ranks that run in a container, through /proc/PID/root.

That works only while a rank lives, so each waits for us before it ends: see the shim's
base/container.h. Reports keep the paths as the ranks know them.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

NAMESPACES = "mnt", "pid"

_roots: list[str] = []  # one for each container whose ranks we follow


def namespace(pid: int | str, kind: str) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/{kind}")
    return ""


def root_of(pid: int) -> str:
    """Empty unless it sees other files than we do."""
    return (
        f"/proc/{pid}/root" if namespace(pid, "mnt") not in ("", namespace("self", "mnt")) else ""
    )


def follow(pids: Iterable[int]) -> None:
    """Takes the living ranks, in place of the earlier ones."""
    _roots[:] = filter(None, map(root_of, pids))


def reachable(path: str) -> str:
    """Where we can open what a rank knows by that path."""
    if _roots and path.startswith("/") and not path.startswith("/proc/"):
        for root in _roots:
            with contextlib.suppress(OSError, ValueError):
                theirs = os.stat(root + path)
                is_shared = os.path.exists(path) and os.path.samestat(theirs, os.stat(path))
                return path if is_shared else root + path
    return path
