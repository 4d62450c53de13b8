"""What a run leaves behind: the files that were asked for, and a report if it found anything."""

from __future__ import annotations

import contextlib
import os
import secrets
import shlex
import time
from collections.abc import Sequence

from ..cluster.cluster import Cluster
from ..cluster.node import Node
from ..errors import MpidbgError
from ..model import Job, kinds
from ..output import say, sweep_partial_files, write_private
from ..paths import cache_folder
from ..report.write import report_chunks
from .options import RunOptions


class Artifacts:
    def __init__(self, options: RunOptions) -> None:
        self._reports = options.reports
        folder = os.path.abspath(options.report_folder)
        sweep_partial_files(folder)
        # The jobs of an array share a folder and a second, and in containers a pid.
        name = f"mpidbg-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        self._stem = os.path.join(folder, name)
        self._core_folders: list[str] = []
        self._is_saved = False
        self.is_cut_short = False
        self.is_wanted = True  # a repeated run that only warns is not the one to keep

    def _is_worth_keeping(self, jobs: Sequence[Job]) -> bool:
        return self.is_wanted and any(
            found.severity != "note"
            or found.kind == kinds.CRASH
            or (found.kind == kinds.STALL and self.is_cut_short)
            for job in jobs
            for found in job.findings
        )

    def _write_own(self, jobs: Sequence[Job], notes: Sequence[str]) -> None:
        if not self._is_worth_keeping(jobs):
            if self._is_saved:  # the program caught a signal, and went on to its end
                os.unlink(f"{self._stem}.json")
            self._is_saved = False
            return
        try:
            write_private(f"{self._stem}.json", report_chunks(jobs, notes))
        except MpidbgError as error:
            spare = cache_folder() / "reports"
            if self._stem.startswith(str(spare)):
                raise
            say(f"{error} with --report-dir")
            spare.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._stem = str(spare / os.path.basename(self._stem))
            write_private(f"{self._stem}.json", report_chunks(jobs, notes))
        self._is_saved = True

    def save_early(self, jobs: Sequence[Job]) -> None:
        """In case we do not live to the end, where it is done again and any problem is said."""
        with contextlib.suppress(MpidbgError, OSError):
            self._write_own(jobs, ())
        with contextlib.suppress(MpidbgError):
            self._reports.files().write(jobs)

    def say_saved_so_far(self) -> None:
        if self._is_saved:
            path = _shown(f"{self._stem}.json")
            say(f"the report is saved, and the job runs on: mpidbg inspect {path}")

    def save(self, jobs: Sequence[Job], notes: Sequence[str]) -> None:
        try:
            self._write_own(jobs, notes)
        except (MpidbgError, OSError) as error:
            say(f"the report is not saved: {error}")
        if self._is_saved:
            say(f"the report is saved: mpidbg inspect {_shown(self._stem + '.json')}")
        for folder in self._core_folders:
            say(f"the cores are saved: mpidbg inspect {_shown(folder)}")
        self._reports.write(jobs, notes)

    def dump_cores(self, cluster: Cluster, world: str, job: Job) -> None:
        folder = f"{self._stem}.cores"
        if self._core_folders:
            folder += str(len(self._core_folders) + 1)
        try:
            os.mkdir(folder, 0o700)
        except OSError as error:
            job.notes.append(f"cannot write cores to {folder}: {error.strerror}")
            return
        job.notes += (
            note for notes in cluster.ask(Node.dump_cores, world, folder) for note in notes
        )
        if os.listdir(folder):
            self._core_folders.append(folder)
        else:
            os.rmdir(folder)


def _shown(path: str) -> str:
    with contextlib.suppress(OSError):  # the job may have removed the current folder
        path = path.removeprefix(os.getcwd() + "/")
    return shlex.quote(path)
