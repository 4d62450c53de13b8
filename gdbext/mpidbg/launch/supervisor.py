"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from ..errors import DamagedError
from ..model import Job
from ..read.discovery import LiveJob, RankProcess, jobs_in
from ..read.folders import JobFolder
from ..read.rank import RankReader
from ..read.state import State, StateFile
from ..read.symbols import Symbols
from ..render.findings import finding_lines, findings_lines
from ..snapshot import take_snapshot
from ..steering import SitePattern, answer, steer
from .child import Child
from .ending import end_command
from .options import RunOptions
from .output import say, warn

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
# For the other ranks to reach the same instruction, so that one finding names them all.
_GATHER_SECONDS = 0.2


class Supervisor:
    def __init__(self, child: Child, folder: JobFolder, options: RunOptions) -> None:
        self._child, self._folder, self._options = child, folder, options
        self._states: dict[Path, State] = {}
        self._symbols = Symbols()
        self._matched: set[SitePattern] = set()
        self._told: set[tuple[str, ...]] = set()
        self._holding = False
        self.jobs: list[Job] = []

    @property
    def notes(self) -> list[str]:
        unused = [site for site in self._options.watch_sites if site not in self._matched]
        return [f"no request was posted at {site}, so nothing was watched there" for site in unused]

    def _open_state(self, path: Path) -> State:
        if path in self._states:
            self._states[path].refresh()
        else:
            self._states[path] = State(StateFile(path))
        return self._states[path]

    def _tell(self, job: Job) -> None:
        """Each finding once, though a job that was held is reported again when it ends."""
        fresh = [found for found in job.findings if tuple(finding_lines(found)) not in self._told]
        self._told.update(tuple(finding_lines(found)) for found in fresh)
        warn(findings_lines(fresh))

    def _keep(self, job: Job) -> None:
        self._tell(job)
        self._told.clear()
        if self.jobs and not self.jobs[-1].findings:
            job.notes[:0] = dict.fromkeys(self.jobs.pop().notes)
        self.jobs.append(job)

    def _collect(self, live: LiveJob) -> None:
        self._keep(take_snapshot(live, self._symbols))
        for path in filter(None, (rank.path for rank in live.ranks if not live.living)):
            path.unlink(missing_ok=True)
            self._states.pop(path, None)

    def _answer(self, process: RankProcess, state: State) -> None:
        question = state.watch.question
        matching = set()
        with contextlib.suppress(DamagedError):
            site = RankReader(state, self._symbols).site(question)
            matching = {wanted for wanted in self._options.watch_sites if wanted.matches(site)}
        self._matched |= matching
        answer(process, question, bool(matching))

    def _must_end(self, live: LiveJob) -> bool:
        for process in live.ranks:
            if process.state and process.state.watch.question and self._options.watch_sites:
                self._answer(process, process.state)
        held = [rank for rank in live.ranks if rank.state and rank.state.watch.held and rank.alive]
        self._holding &= bool(held)
        if not held or self._holding:
            return False
        time.sleep(_GATHER_SECONDS)
        job = take_snapshot(live, self._symbols)
        touches = (found for found in job.findings if found.kind in ("buffer-read", "buffer-write"))
        if all(
            found.severity != "error" or found.locations[0].role == "posted" for found in touches
        ):
            for process in held:  # it was a library's own doing
                steer(process)
            return False
        self._holding = self._options.hold
        if self._holding:
            self._tell(job)
            say(f"the job waits there for you: mpidbg attach {os.getpid()}")
        return not self._holding

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        while not self._child.wait(pause):
            jobs = jobs_in(self._folder, self._open_state)
            for live in jobs:
                if live.ranks and not live.problems and not any(r.alive for r in live.ranks):
                    self._collect(live)
                elif self._must_end(live):
                    self._end(jobs_in(self._folder))
                    return
        for live in jobs_in(self._folder):
            self._collect(live)

    def _end(self, jobs: list[LiveJob]) -> None:
        for live in jobs:
            self._keep(take_snapshot(live, self._symbols))
        say("ending the job; --hold would keep it for `mpidbg attach`")
        end_command(self._child, jobs)
