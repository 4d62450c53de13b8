"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import contextlib
import math
import os
import re
import signal
import time
from pathlib import Path

from ..errors import DamagedError, MpidbgError
from ..model import Finding, Job
from ..read import procfs
from ..read.contract import CONSTANTS
from ..read.discovery import LiveJob, jobs_in
from ..read.folders import JobFolder
from ..read.rank import RankReader
from ..read.state import State, StateFile
from ..read.symbols import Symbols
from ..render.findings import findings_lines
from ..snapshot import finish_job, read_job
from ..steering import SitePattern, answer, steer
from .child import Child
from .ending import end_command
from .options import RunOptions
from .output import say, warn
from .vigil import Vigil

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
# For the other ranks to reach the same instruction, so that one finding names them all.
_GATHER_SECONDS = 0.2
_LAUNCHER_SECONDS = 10


def _identity(finding: Finding) -> object:
    return finding.kind, finding.severity, *(where.site.place for where in finding.locations)


class _World:
    """What we know of one MPI job from poll to poll."""

    def __init__(self, symbols: Symbols) -> None:
        self.vigil = Vigil(symbols)
        self.told: set[object] = set()
        self.verdict: Job | None = None  # why it must end
        self.last_word: Job | None = None  # as it stood when it was told to end


class Supervisor:
    def __init__(self, child: Child, folder: JobFolder, options: RunOptions) -> None:
        self._child, self._folder, self._options = child, folder, options
        self._states: dict[Path, State] = {}
        self._worlds: dict[str, _World] = {}
        self._symbols = Symbols()
        self._matched: set[SitePattern] = set()
        self._interrupted = False
        self._aborted_at = math.inf
        self.jobs: list[Job] = []
        child.on_signal = self._on_signal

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

    def _live_jobs(self) -> list[LiveJob]:
        return jobs_in(self._folder, self._open_state)

    def _world(self, live: LiveJob) -> _World:
        if live.name not in self._worlds:
            self._worlds[live.name] = _World(self._symbols)
        return self._worlds[live.name]

    def _snapshot(self, live: LiveJob) -> Job:
        job = read_job(live, self._symbols)
        job.interrupted = self._interrupted
        return finish_job(job, self._symbols)

    def _tell(self, live: LiveJob, job: Job) -> None:
        """Each finding once, though a job may be looked at many times."""
        told = self._world(live).told
        fresh = [found for found in job.findings if _identity(found) not in told]
        told.update(map(_identity, fresh))
        warn(findings_lines(fresh))

    def _collect(self, live: LiveJob) -> None:
        world = self._world(live)
        stuck = world.verdict if world.verdict and world.verdict.deadlocked else None
        job = world.last_word or stuck or self._snapshot(live)
        self._tell(live, job)
        if self.jobs and not self.jobs[-1].findings:
            job.notes[:0] = dict.fromkeys(self.jobs.pop().notes)
        self.jobs.append(job)
        aborted = any(rank.aborted for rank in job.ranks)
        self._aborted_at = time.monotonic() if aborted else math.inf
        del self._worlds[live.name]
        for path in filter(None, (rank.path for rank in live.ranks if not live.living)):
            path.unlink(missing_ok=True)
            self._states.pop(path, None)

    def _on_signal(self, number: int) -> None:
        """The report comes first: at a time limit, SIGKILL is soon to follow."""
        if number not in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) or self._interrupted:
            return
        self._interrupted = True
        last_words = []
        for live in self._live_jobs():
            world = self._world(live)
            job = world.verdict or world.vigil.last_look(live, with_stacks=False, interrupted=True)
            self._tell(live, job)
            last_words.append(job)
            # A program may catch the signal and go on to a proper end, which then counts instead.
            world.last_word = job
        with contextlib.suppress(MpidbgError):  # it is written again at the end, and said then
            self._options.reports.write([*self.jobs, *last_words])

    def _answer_questions(self, live: LiveJob) -> None:
        for process in live.ranks if self._options.watch_sites else ():
            if process.state and (question := process.state.watch.question):
                matching = set()
                with contextlib.suppress(DamagedError):
                    site = RankReader(process.state, self._symbols).site(question)
                    matching = {one for one in self._options.watch_sites if one.matches(site)}
                self._matched |= matching
                answer(process, question, bool(matching))

    def _guilty_instruction(self, live: LiveJob) -> Job | None:
        held = [rank for rank in live.ranks if rank.state and rank.state.watch.held and rank.alive]
        verdict = self._world(live).verdict
        if not held or verdict:
            return verdict if held else None
        time.sleep(_GATHER_SECONDS)
        job = self._snapshot(live)
        errors = (found for found in job.findings if found.severity == "error")
        if any(found.locations[0].role in ("written", "read", "accessed") for found in errors):
            return job
        for process in held:  # it was a library's own doing
            steer(process)
        return None

    def _follow(self, live: LiveJob) -> None:
        world = self._world(live)
        self._answer_questions(live)
        verdict = self._guilty_instruction(live) or world.vigil.deadlock(live)
        if verdict and not world.verdict:
            self._tell(live, verdict)
            if self._options.hold:
                self._options.reports.write([*self.jobs, verdict])
                say(f"the job is held for you: mpidbg attach {os.getpid()}")
        elif not verdict and (stalled := world.vigil.stall(live, self._options.stall_after)):
            self._tell(live, stalled)
        world.verdict = verdict

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        deadline = self._child.began + (self._options.timeout or math.inf)
        while not self._child.wait(pause):
            running = []
            for live in self._live_jobs():
                if any(rank.alive for rank in live.ranks):
                    running.append(live)
                    self._follow(live)
                elif live.ranks and not live.problems:
                    self._collect_ended(live)
            verdicts = [self._world(live).verdict for live in running]
            # A job that can still move is never ended for another's deadlock.
            is_over = all(verdicts) or any(job and not job.deadlocked for job in verdicts)
            if running and is_over and not self._options.hold:
                return self._end(running, "; --hold would keep it for `mpidbg attach`")
            if not running and self._launcher_is_stuck():
                return self._end([], ", whose launcher hangs though MPI has aborted every rank")
            if time.monotonic() > deadline:
                return self._end(running, f" at its --timeout of {self._options.timeout:g} s")
        for live in self._live_jobs():
            self._collect_ended(live)

    def _launcher_is_stuck(self) -> bool:
        """Open MPI 4.1's mpirun can hang when one rank aborts just as the others finalize."""
        return time.monotonic() > self._aborted_at + _LAUNCHER_SECONDS and bool(
            re.match(
                r"orterun|mpirun|mpiexec", os.path.basename(procfs.executable(self._child.pid))
            )
        )

    def _collect_ended(self, live: LiveJob) -> None:
        finalized = CONSTANTS["PHASE_FINALIZED"]
        if all(rank.state and rank.state.header.phase == finalized for rank in live.ranks):
            self._world(live).last_word = None
        self._collect(live)

    def _end(self, running: list[LiveJob], why: str) -> None:
        self._interrupted = True
        for live in running:
            world = self._world(live)
            world.last_word = world.verdict or world.vigil.last_look(live, with_stacks=True)
            self._collect(live)
        with contextlib.suppress(MpidbgError):
            self._options.reports.write(self.jobs)
        say(f"ending the job{why}")
        end_command(self._child, running)
