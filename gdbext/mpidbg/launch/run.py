"""`mpidbg run`: starts the user's command under the shim, and reports when it ends."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..analysis.limits import folder_notes
from ..errors import MpidbgError, UsageError
from ..model import Job
from ..read import procfs
from ..read.discovery import LiveJob, jobs_in
from ..read.folders import JobFolder
from ..render.findings import findings_lines, note_lines
from ..render.json_report import report_chunks
from ..snapshot import take_snapshot
from . import statuses
from .child import Child, exit_status
from .job_folder import create_folder, remove_stale_folders, remove_unless_in_use
from .output import check_writable, say, warn, write_private
from .shim import LIBRARY_NAME, shim_for
from .toolchain import LAUNCHER, find_mpicc, programs_in

_POLL_SECONDS = 1.0


@dataclass
class RunOptions:
    command: Sequence[str]
    level: str = "check"
    mpicc: str | None = None
    json: str | None = None


def _preloaded(shim: Path, folder: JobFolder, level: str) -> dict[str, str]:
    if re.search(r"[ :$]", str(shim)):  # LD_PRELOAD has no way to quote these
        (folder.path / LIBRARY_NAME).symlink_to(shim)
        shim = folder.path / LIBRARY_NAME
    given = procfs.environment(os.getpid())  # without what Python's start-up adds
    others = [p for p in re.split("[ :]", given.get("LD_PRELOAD", "")) if LIBRARY_NAME not in p]
    return {
        **given,
        "LD_PRELOAD": ":".join(filter(None, [str(shim), *others])),
        # Otherwise AddressSanitizer refuses to start behind any preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{given.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "MPIDBG_JOB": str(folder.path),
        "MPIDBG_LEVEL": level,
    }


def _why_no_ranks(command: Sequence[str], folder: JobFolder) -> list[str]:
    for program in programs_in(command):
        if program.defines("PMPI_Init", "PMPI_Init_thread") or (
            program.is_static and folder.notice("launched")
        ):
            return [
                f"{program.path} has MPI linked statically, so it ran unchecked;"
                " link it to MPI's shared library"
            ]
    if folder.notice("launched") or LAUNCHER.fullmatch(os.path.basename(command[0])):
        return [
            "no process on this node called MPI_Init through the shim, so nothing was checked;"
            " the program must be linked to MPI's shared library and inherit LD_PRELOAD"
        ]
    return []


class _Supervisor:
    """Collects each MPI job of the command as it ends: a script may run thousands."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self.jobs: list[Job] = []

    def _collect(self, live: LiveJob) -> None:
        job = take_snapshot(live)
        warn(findings_lines(job.findings))
        if self.jobs and not self.jobs[-1].findings:
            job.notes[:0] = dict.fromkeys(self.jobs.pop().notes)
        self.jobs.append(job)

    def collect_ended(self) -> None:
        for live in jobs_in(self._folder):
            if live.ranks and not live.living and not live.problems:
                self._collect(live)
                for path in filter(None, (rank.path for rank in live.ranks)):
                    path.unlink(missing_ok=True)

    def collect_all(self) -> None:
        for live in jobs_in(self._folder):
            self._collect(live)


def _supervise(child: Child, options: RunOptions, folder: JobFolder) -> tuple[list[Job], list[str]]:
    supervisor = _Supervisor(folder)
    while not child.wait(_POLL_SECONDS):
        supervisor.collect_ended()
    supervisor.collect_all()
    if supervisor.jobs:
        return supervisor.jobs, []
    notes = folder_notes(folder.notice)
    if not notes and child.status == 0:
        notes = _why_no_ranks(options.command, folder)
    return [], notes


def _prepare(options: RunOptions) -> tuple[dict[str, str], JobFolder]:
    shim = shim_for(find_mpicc(options.command, options.mpicc), say)
    remove_stale_folders()
    folder = create_folder()
    return _preloaded(shim, folder, options.level), folder


def run(options: RunOptions) -> int:
    if options.json:
        check_writable(options.json)
    jobs: list[Job] = []
    notes: list[str] = []
    try:
        environment, folder = _prepare(options)
    except UsageError:
        raise
    except MpidbgError as error:
        # The job may have queued for hours: it runs, whatever is wrong with us.
        notes.append(f"{error}. The job runs unchecked.")
        say(notes[0])
        environment, folder = procfs.environment(os.getpid()), None
    try:
        try:
            child = Child(options.command, environment)
        except (OSError, ValueError) as error:
            say(f"cannot run {options.command[0]}: {getattr(error, 'strerror', error)}")
            missing = isinstance(error, FileNotFoundError)
            return statuses.NOT_FOUND if missing else statuses.NOT_EXECUTABLE
        if folder:
            jobs, notes = _supervise(child, options, folder)
            warn(note_lines([*(note for job in jobs for note in job.notes), *notes]))
        while not child.wait(_POLL_SECONDS):
            pass
    finally:
        if folder:
            remove_unless_in_use(folder)
    if options.json:
        write_private(options.json, report_chunks(jobs, notes))
    return statuses.of_jobs(jobs) or exit_status(child.status or 0)
