"""The control group that limits a process's memory, of either version."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

_MOUNT = Path("/sys/fs/cgroup")
_NO_LIMIT = 1 << 62  # version 1 has no word for it


class _Version(NamedTuple):
    line: str  # of /proc/PID/cgroup
    folder: str
    events: str
    limit: str


_VERSIONS = (
    _Version(
        r"^\d+:(?:.*,)?memory(?:,[^:]*)?:/(.*)",
        "memory",
        "memory.oom_control",
        "memory.limit_in_bytes",
    ),
    _Version(r"^0::/(.*)", "", "memory.events", "memory.max"),
)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""


def _kills(events: Path) -> int | None:
    found = re.search(r"^oom_kill (\d+)", _text(events), re.MULTILINE)
    return int(found[1]) if found else None


class Cgroup(NamedTuple):
    events: Path
    kills: int  # when it was found
    limit: int | None  # the lowest of its own and those above it

    def may_have_lost_a_process(self) -> bool:
        """To the out-of-memory killer. A batch system may have removed the group by now."""
        return _kills(self.events) != self.kills


def cgroup_in(listing: str, mount: Path = _MOUNT) -> Cgroup | None:
    """`listing` is the text of /proc/PID/cgroup."""
    for version in _VERSIONS:
        if found := re.search(version.line, listing, re.MULTILINE):
            own = Path(found[1])
            folders = [mount / version.folder / path for path in (own, *own.parents)]
            texts = [_text(folder / version.limit).strip() for folder in folders]
            limits = [int(text) for text in texts if text.isdecimal() and int(text) < _NO_LIMIT]
            for events in (folder / version.events for folder in folders):
                if (kills := _kills(events)) is not None:
                    return Cgroup(events, kills, min(limits, default=None))
    return None


def cgroup_of(pid: int) -> Cgroup | None:
    return cgroup_in(_text(Path(f"/proc/{pid}/cgroup")))
