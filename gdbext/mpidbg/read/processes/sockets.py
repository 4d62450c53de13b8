"""A process's TCP connections to other nodes."""

from __future__ import annotations

import contextlib
import os
import sys
from ipaddress import IPv4Address
from pathlib import Path

_ESTABLISHED = "01"


def _end(text: str) -> str:
    """`10.0.0.1:80` for the kernel's `0100000A:0050`."""
    address, port = (int(part, 16) for part in text.split(":"))
    return f"{IPv4Address(address.to_bytes(4, sys.byteorder))}:{port}"


def connections(pid: int) -> list[tuple[str, str]]:
    """The near and the far end of each, over IPv4. None if the process is gone."""
    files, rows = set(), []
    with contextlib.suppress(OSError):
        for entry in os.scandir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                files.add(os.readlink(entry))
        rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]]
    own = (row for row in rows if row[3] == _ESTABLISHED and f"socket:[{row[9]}]" in files)
    ends = ((_end(row[1]), _end(row[2])) for row in own)
    return [(near, far) for near, far in ends if not far.startswith("127.")]
