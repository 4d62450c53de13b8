"""Makes and removes the folders that ranks keep their state in."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import DamagedError, MpidbgError
from ..model.contract import CONSTANTS
from ..read.containers import NAMESPACES, namespace
from ..read.processes.discovery import LiveJob, jobs_in
from ..read.processes.hosts import Host, this_host
from ..read.processes.job_folders import (
    JobFolder,
    candidate_roots,
    folder_prefix,
    job_folder,
    job_folders,
)
from ..read.state.options import HOSTS_VARIABLE

_ROOM_NEEDED = 1 << 20
_POLL_SECONDS = 0.01
_SEGMENT = re.compile(r"(vader|sm)_segment\.[\w.-]+\.\d+\.[0-9a-f]+\.")


def create_folder() -> JobFolder:
    causes = []
    for root in candidate_roots():
        try:
            with tempfile.TemporaryFile(dir=root) as probe:
                os.posix_fallocate(probe.fileno(), 0, _ROOM_NEEDED)
            path = Path(tempfile.mkdtemp(prefix=folder_prefix(), dir=root))
            if folder := job_folder(path):
                for kind in NAMESPACES:
                    folder.give_notice(kind, namespace("self", kind) or "unknown")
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


def create_rendezvous(folder: JobFolder, cache: Path, settings: Mapping[str, str]) -> Path | None:
    """Where processes on other nodes make themselves known. See the shim's base/rendezvous.h."""
    path = cache / folder.path.name
    exports = {**settings, HOSTS_VARIABLE: str(path)}
    preload = shlex.quote(exports.pop("LD_PRELOAD")) + '"${LD_PRELOAD:+:$LD_PRELOAD}"'
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in exports.items()]
    lines += [f'case "$LD_PRELOAD" in *libmpidbg*) ;; *) export LD_PRELOAD={preload} ;; esac\n']
    try:
        folder.give_notice("hosts", str(path))
        path.mkdir(mode=0o700)
        (path / "settings").write_bytes(os.fsencode("".join(lines)))
    except OSError:
        return None  # the notes will say that ranks are missing, if any are
    return path


def announce_this_host(rendezvous: Path) -> None:
    """So that a look from another node comes here too."""
    with contextlib.suppress(OSError):
        (rendezvous / str(this_host())).symlink_to("here")


def answer_host(rendezvous: Path, host: Host, folder: Path | None) -> None:
    """Tells the processes on that node where their folder is, or that they will get none."""
    with contextlib.suppress(OSError):
        fresh = rendezvous / f"{host}.{os.getpid()}"
        fresh.symlink_to(folder or "/none")
        fresh.replace(rendezvous / f"{host}.folder")


def remove_segments(job: LiveJob) -> None:
    """Open MPI's shared memory, of ranks that have ended. A launcher that was killed leaves it."""
    for state in (rank.state for rank in job.ranks if rank.state):
        with contextlib.suppress(DamagedError, OSError, ValueError):
            stem = Path(state.text(state.header.segments))
            if _SEGMENT.fullmatch(stem.name) and state.header.phase != CONSTANTS["PHASE_FINALIZED"]:
                for path in stem.parent.glob(f"{stem.name}[0-9]*"):
                    path.unlink()
                return


def remove_unless_in_use(folder: JobFolder, patience: float = 0) -> None:
    """Ranks can outlive their `mpidbg run`, and can then still be inspected."""
    jobs, deadline = jobs_in(folder), time.monotonic() + patience
    while any(job.living for job in jobs) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not any(job.living for job in jobs):
        for job in jobs:
            remove_segments(job)
        rendezvous = Path(folder.notice("hosts") or "")
        if rendezvous.name == folder.path.name:  # on other nodes, it is not ours
            shutil.rmtree(rendezvous, ignore_errors=True)
        shutil.rmtree(folder.path, ignore_errors=True)


def remove_stale_folders() -> None:
    for folder in job_folders():
        if not folder.is_supervised:
            remove_unless_in_use(folder)
