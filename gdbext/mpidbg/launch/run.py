"""`mpidbg run`: starts the user's command under the shim, and reports when it ends."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ..analysis.limits import folder_notes
from ..errors import MpidbgError, UsageError
from ..model import Job
from ..read import procfs
from ..read.folders import JobFolder
from ..render.findings import note_lines
from . import statuses
from .child import Child, exit_status
from .ending import end_command
from .job_folder import create_folder, remove_stale_folders, remove_unless_in_use
from .options import RunOptions
from .output import say, warn
from .shim import LIBRARY_NAME, shim_for
from .supervisor import Supervisor
from .toolchain import LAUNCHER, find_mpicc, programs_in

_POLL_SECONDS = 1.0


def _preloaded(shim: Path, folder: JobFolder, options: RunOptions) -> dict[str, str]:
    if re.search(r"[ :$]", str(shim)):  # LD_PRELOAD has no way to quote these
        (folder.path / LIBRARY_NAME).symlink_to(shim)
        shim = folder.path / LIBRARY_NAME
    given = procfs.environment(os.getpid())  # without what Python's start-up adds
    others = [p for p in re.split("[ :]", given.get("LD_PRELOAD", "")) if LIBRARY_NAME not in p]
    switches = {
        "MPIDBG_WATCH_BY_SITE": options.watch_sites,
        "MPIDBG_KEEP_GOING": options.keep_going,
        "MPIDBG_SYNC_SENDS": options.sync_sends,
    }
    return {
        **{name: value for name, value in given.items() if name not in switches},
        **{name: "1" for name, wanted in switches.items() if wanted},
        "LD_PRELOAD": ":".join(filter(None, [str(shim), *others])),
        # Otherwise AddressSanitizer refuses to start behind any preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{given.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "MPIDBG_JOB": str(folder.path),
        "MPIDBG_LEVEL": options.level,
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


def _supervise(child: Child, options: RunOptions, folder: JobFolder) -> tuple[list[Job], list[str]]:
    supervisor = Supervisor(child, folder, options)
    supervisor.run()
    if supervisor.jobs:
        return supervisor.jobs, supervisor.notes
    notes = folder_notes(folder.notice)
    if not notes and child.status == 0:
        notes = _why_no_ranks(options.command, folder)
    return [], notes


def _prepare(options: RunOptions) -> tuple[dict[str, str], JobFolder]:
    shim = shim_for(find_mpicc(options.command, options.mpicc), say)
    remove_stale_folders()
    folder = create_folder()
    return _preloaded(shim, folder, options), folder


def run(options: RunOptions) -> int:
    options.reports.check()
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
            if time.monotonic() > child.began + (options.timeout or math.inf):
                end_command(child, [])
    finally:
        if folder:
            remove_unless_in_use(folder)
    options.reports.write(jobs, notes)
    return statuses.of_jobs(jobs) or exit_status(
        child.status or statuses.CUT_SHORT * child.was_ended
    )
