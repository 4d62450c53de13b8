"""Why is my MPI job stuck, who touched this buffer, and why did it crash?"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Job


def open(target: int | None = None) -> Job:
    """A snapshot of a live job, taken without stopping it.

    `target` is the pid of a launcher, an `mpidbg run` or any rank; without it, your only job.
    """
    from .read.discovery import find_job
    from .snapshot import take_snapshot

    return take_snapshot(find_job(target))
