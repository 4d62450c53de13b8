"""Makes and removes the folders that ranks keep their state in."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import MpidbgError
from ..read.discovery import jobs_in
from ..read.folders import JobFolder, candidate_roots, folder_prefix, job_folder, job_folders

_ROOM_NEEDED = 1 << 20


def create_folder() -> JobFolder:
    causes = []
    for root in candidate_roots():
        try:
            with tempfile.TemporaryFile(dir=root) as probe:
                os.posix_fallocate(probe.fileno(), 0, _ROOM_NEEDED)
            path = Path(tempfile.mkdtemp(prefix=folder_prefix(), dir=root))
            if folder := job_folder(path):
                return folder
            path.rmdir()
            causes.append(f"{root}: cannot be made private")
        except OSError as error:
            causes.append(f"{root}: {error.strerror}")
    raise MpidbgError(
        f"there is nowhere to keep the job's state ({'; '.join(causes)}):"
        " set MPIDBG_STATE_DIR to a local folder with room"
    )


@contextlib.contextmanager
def locked(folder: JobFolder) -> Iterator[JobFolder]:
    """Ranks wait for us only while it is, which ends with us however we end."""
    fd = os.open(folder.path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield folder
    finally:
        os.close(fd)


def remove_unless_in_use(folder: JobFolder) -> None:
    """Ranks can outlive their `mpidbg run`, and can then still be inspected."""
    if not any(job.living for job in jobs_in(folder)):
        shutil.rmtree(folder.path, ignore_errors=True)


def remove_stale_folders() -> None:
    for folder in job_folders():
        if not folder.is_supervised:
            remove_unless_in_use(folder)
