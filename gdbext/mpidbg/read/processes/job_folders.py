"""Job folders: one private folder for each `mpidbg run`, on storage local to the node."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ... import environment
from .. import procfs

_NAME = re.compile(r"mpidbg-(\d+)-(\d+)-(\d+)-\w+")


def candidate_roots() -> list[Path]:
    """Where job folders may be, best first."""
    chosen = environment.STATE_DIR.value
    roots = [chosen] if chosen else ["/dev/shm", os.environ.get("TMPDIR") or "/tmp", "/tmp"]
    return list(dict.fromkeys(Path(root).absolute() for root in roots))


def _pid_space() -> int:
    """Pids mean nothing on another node or in another container, which may share the storage."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return int(boot[:8], 16) ^ os.stat("/proc/self/ns/pid").st_ino


def folder_prefix() -> str:
    """For a folder of this process. The name says whose it is even when the disk is full."""
    me = procfs.process(os.getpid())
    return f"mpidbg-{_pid_space()}-{os.getpid()}-{me.start_time if me else 0}-"


def is_left_over(name: str) -> bool:
    """Whether a name was made with folder_prefix() by a process on this node that has ended."""
    match = _NAME.fullmatch(name)
    return bool(
        match
        and int(match[1]) == _pid_space()
        and not procfs.is_running(int(match[2]), int(match[3]))
    )


class JobFolder(NamedTuple):
    path: Path
    owner: int  # the pid of its `mpidbg run`
    owner_start_time: int

    @property
    def is_supervised(self) -> bool:
        """By its `mpidbg run`, or by the process that it left to follow a daemon."""
        if procfs.is_running(self.owner, self.owner_start_time):
            return True
        with contextlib.suppress(FileNotFoundError):
            fd = os.open(self.path, os.O_RDONLY)
            try:
                fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            finally:
                os.close(fd)
        return False

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.path))
        except OSError:
            return []

    def state_files(self) -> list[Path]:
        return [self.path / name for name in self.names() if name.endswith(".state")]

    def incident_files(self) -> list[Path]:
        kinds = ".crash", ".crashed", ".overrun"
        return [self.path / name for name in self.names() if name.endswith(kinds)]

    def shared_names(self) -> set[str]:
        """Those that two worlds have had at one time. See the shim's base/world.h."""
        with contextlib.suppress(OSError):
            return {os.readlink(self.path / n) for n in self.names() if n.endswith(".shared")}
        return set()

    def give_notice(self, topic: str, text: str) -> None:
        with contextlib.suppress(FileExistsError):
            (self.path / f"{topic}.notice").symlink_to(text)

    def notice(self, topic: str) -> str | None:
        try:
            return os.readlink(self.path / f"{topic}.notice")
        except OSError:
            return None


def job_folder(path: Path) -> JobFolder | None:
    """None unless it is a job folder of this user, on this node."""
    match = _NAME.fullmatch(path.name)
    try:
        status = path.lstat()
    except OSError:
        return None
    private = stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077
    if not match or not private or status.st_uid != os.getuid() or int(match[1]) != _pid_space():
        return None
    return JobFolder(path, int(match[2]), int(match[3]))


def job_folders() -> Iterator[JobFolder]:
    for root in candidate_roots():
        yield from filter(None, map(job_folder, sorted(root.glob("mpidbg-*"))))
