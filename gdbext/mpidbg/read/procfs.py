"""What Linux says about processes."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    state: str
    parent: int
    start_time: int


class Task(NamedTuple):
    """A thread."""

    state: str
    ticks: int  # of CPU time
    switches: int


class Usage(NamedTuple):
    resident: int  # bytes
    cpu_seconds: float  # of all its threads


def _read(pid: int, name: str) -> bytes:
    """Empty if the process is gone or is not ours."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def process(pid: int) -> Process | None:
    """None also for a zombie."""
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    return Process(pid, fields[0].decode(), int(fields[1]), int(fields[19]))


def usage(pid: int) -> Usage | None:
    fields, pages = _read(pid, "stat").rpartition(b")")[2].split(), _read(pid, "statm").split()
    if not fields or not pages:
        return None
    ticks = int(fields[11]) + int(fields[12])
    return Usage(int(pages[1]) * os.sysconf("SC_PAGE_SIZE"), ticks / os.sysconf("SC_CLK_TCK"))


def runnable_threads() -> int:
    """On the whole machine, with our own."""
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])


def thread_ids(pid: int) -> set[int]:
    try:
        return set(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return set()


def task(pid: int, tid: int) -> Task | None:
    fields = _read(pid, f"task/{tid}/stat").rpartition(b")")[2].split()
    status = _read(pid, f"task/{tid}/status")
    if not fields or not status:
        return None
    switches = sum(map(int, re.findall(rb"ctxt_switches:\s*(\d+)", status)))
    return Task(fields[0].decode(), int(fields[11]) + int(fields[12]), switches)


def _signals(pid: int, field: bytes) -> set[int]:
    found = re.search(rb"^%b:\s*(\w+)" % field, _read(pid, "status"), re.MULTILINE)
    mask = int(found[1], 16) if found else 0
    return {bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1}


def caught_signals(pid: int) -> set[int]:
    """Those that have a handler."""
    return _signals(pid, b"SigCgt")


def pending_signals(pid: int) -> set[int]:
    return _signals(pid, b"ShdPnd")


def system_call(pid: int, tid: int) -> list[int]:
    """The number, arguments, sp and pc of the one that the thread sleeps in, if we may know."""
    words = _read(pid, f"task/{tid}/syscall").split()
    return [] if words == [b"running"] else [int(word, 0) for word in words]


def is_running(pid: int, start_time: int) -> bool:
    found = process(pid)
    return found is not None and found.start_time == start_time


def is_stopped(pid: int) -> bool:
    """By a signal, and not by a debugger."""
    found = process(pid)
    return found is not None and found.state == "T"


def ancestors(pid: int) -> Iterator[int]:
    """Nearest first, starting with the process itself."""
    while found := process(pid):
        yield pid
        pid = found.parent


def children(pid: int) -> Iterator[int]:
    for tid in thread_ids(pid):
        yield from map(int, _read(pid, f"task/{tid}/children").split())


def own_pids() -> Iterator[int]:
    for entry in os.scandir("/proc"):
        try:
            if entry.name.isdigit() and entry.stat().st_uid == os.getuid():
                yield int(entry.name)
        except OSError:
            continue


def command_line(pid: int) -> list[str]:
    return os.fsdecode(_read(pid, "cmdline")).split("\0")[:-1]


def environment(pid: int) -> dict[str, str]:
    """As the process got it."""
    entries = (entry.partition("=") for entry in os.fsdecode(_read(pid, "environ")).split("\0"))
    return {name: value for name, equals, value in entries if name and equals}


def tracer(pid: int) -> int:
    return int(_read(pid, "status").partition(b"\nTracerPid:")[2].partition(b"\n")[0] or 0)


def ptrace_scope() -> int:
    """Yama's setting; 0 without Yama."""
    path = Path("/proc/sys/kernel/yama/ptrace_scope")
    return int(path.read_text()) if path.exists() else 0


def limits(pid: int) -> dict[str, str]:
    """The soft ones."""
    return dict(re.findall(r"^Max (.*?)  +(\w+)", _read(pid, "limits").decode(), re.MULTILINE))


def personality(pid: int) -> int | None:
    text = _read(pid, "personality")
    return int(text, 16) if text else None


def randomises() -> bool:
    return Path("/proc/sys/kernel/randomize_va_space").read_text().strip() != "0"


def oom_kills() -> int:
    """On the whole machine, since it started."""
    found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def is_dying(pid: int) -> bool:
    """It has given up its memory, but has not ended yet."""
    return b"\nVmRSS:" not in _read(pid, "status")


def maps(pid: int) -> bytes:
    return _read(pid, "maps")


def executable(pid: int) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe")
    return ""
