"""A job's processes on this machine. What it answers is plain records, which can cross a wire."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import DamagedError, MpidbgError
from ..model import Job, Setting
from ..read.activity import Evidence, Progress, is_wedged, observe, only_polls, progress_of
from ..read.contract import CONSTANTS
from ..read.discovery import LiveJob, RankProcess, add_unrecorded, jobs_in
from ..read.folders import JobFolder
from ..read.rank import RankReader
from ..read.setting import note_setting
from ..read.state import State, StateFile
from ..read.symbols import Symbols
from ..snapshot import Look, add_variables, read_job, target_of
from ..steering import SitePattern, answer, release_crashed, steer
from .debugger import Debugger
from .departures import Departures

_MOST_STACKS_OUTSIDE = 16
Stacks = Literal["none", "outside", "all"]


class Pulse(NamedTuple):
    """What is cheap to know of a rank."""

    rank: int
    pid: int
    alive: bool
    progress: Progress | None
    only_polls: bool
    held: bool  # at a guilty instruction
    crashing: bool  # it waits to be looked at
    wedged: bool  # it was let go after its crash, and will never die

    @property
    def is_inside(self) -> bool:
        return bool(self.progress and self.progress.inside)


class Beat(NamedTuple):
    """The ranks of one MPI_COMM_WORLD."""

    ranks: list[Pulse]
    is_damaged: bool = False

    @property
    def is_over(self) -> bool:
        return not any(rank.alive for rank in self.ranks)

    @property
    def is_finalized(self) -> bool:
        phases = {rank.progress and rank.progress.phase for rank in self.ranks}
        return phases == {CONSTANTS["PHASE_FINALIZED"]}


def _pulse(process: RankProcess) -> Pulse:
    alive, progress = process.alive, progress_of(process.state)
    return Pulse(
        process.rank,
        process.pid,
        alive,
        progress,
        bool(progress and progress.polling and only_polls(process.state)),
        bool(alive and progress and process.state and process.state.watch.held),
        alive and process.is_crashing,
        bool(alive and process.fault and not process.is_crashing and is_wedged(process)),
    )


class Node:
    """Worlds go by their names, and are as the latest pulses() found them."""

    def __init__(self, find_jobs: Callable[[], list[LiveJob]], sites: Sequence[SitePattern] = ()):
        self._find_jobs, self._sites = find_jobs, sites
        self._symbols = Symbols()
        self._departures = Departures()
        self._debugger: Debugger | None = None
        self._evidence: dict[int, Evidence] = {}
        self._settings: dict[str, Callable[[], Setting]] = {}
        self._matched: set[SitePattern] = set()
        self.jobs: dict[str, LiveJob] = {}

    @classmethod
    def of_folder(cls, folder: JobFolder, sites: Sequence[SitePattern]) -> Node:
        states: dict[Path, State] = {}

        def open_state(path: Path) -> State:
            if path in states:
                states[path].refresh()
            else:
                states[path] = State(StateFile(path))
            return states[path]

        def find_jobs() -> list[LiveJob]:
            jobs = jobs_in(folder, open_state)
            for path in states.keys() - {rank.path for job in jobs for rank in job.ranks}:
                del states[path]
            return jobs

        return cls(find_jobs, sites)

    def _job(self, name: str) -> LiveJob:
        return self.jobs.get(name) or LiveJob([])

    def _process(self, name: str, rank: int) -> RankProcess:
        for process in self._job(name).living:
            if process.rank == rank:
                return process
        raise MpidbgError(f"rank {rank} has ended, so there is no memory to read")

    def _gdb(self) -> Debugger:
        self._debugger = self._debugger or Debugger()
        return self._debugger

    def _answer_questions(self, live: LiveJob) -> None:
        for process in live.ranks if self._sites else ():
            if process.state and (question := process.state.watch.question):
                matching = set()
                with contextlib.suppress(DamagedError):
                    site = RankReader(process.state, self._symbols).site(question)
                    matching = {one for one in self._sites if one.matches(site)}
                self._matched |= matching
                answer(process, question, bool(matching))

    def _note_setting(self, live: LiveJob) -> None:
        """While there is a process to ask: the crashed one, or the first to be through MPI_Init."""
        for process in sorted(live.living, key=lambda process: not process.fault)[:1]:
            is_running = process.state and process.state.header.phase
            if process.is_crashing or (
                (is_running or not live.folder) and live.name not in self._settings
            ):
                with contextlib.suppress(DamagedError, OSError):
                    self._settings[live.name] = note_setting(process)

    def pulses(self) -> dict[str, Beat]:
        self.jobs = {job.name: job for job in self._find_jobs()}
        beats = {}
        for name, live in self.jobs.items():
            self._answer_questions(live)
            self._note_setting(live)
            beats[name] = Beat([_pulse(process) for process in live.ranks], bool(live.problems))
        self._departures.update(p for job in self.jobs.values() for p in job.living if not p.core)
        return beats

    def observe(self, name: str, quiet: float = 0) -> tuple[bool, bool]:
        """Whether any rank was seen to stand still, and whether all that live are blocked."""
        live = self._job(name)
        self._evidence = observe(live.ranks, quiet)
        seen = [self._evidence.get(rank.pid) for rank in live.living]
        blocked = all(one and one.progress and (one.progress.inside or one.crashed) for one in seen)
        return bool(self._evidence), blocked

    def _look(self, live: LiveJob, stacks: Stacks) -> tuple[dict[int, Look], list[str]]:
        chosen = live.living * (stacks != "none")
        if stacks == "outside":
            outside = (p for p in chosen if not _pulse(p).is_inside)
            chosen = list(outside)[:_MOST_STACKS_OUTSIDE]
        try:
            return self._gdb().look([*map(target_of, chosen)]) if chosen else ({}, [])
        except (MpidbgError, OSError) as error:
            self.let_go()
            return {}, [f"{error}. Stacks are those that the shim recorded."]

    def read(self, name: str, stacks: Stacks, hold: bool = False) -> Job:
        """With the evidence of an observe() just before. `hold` keeps it stopped until let_go()."""
        live = self._job(name)
        if stacks == "all" and live.folder:
            add_unrecorded(live)
        looks, problems = self._look(live, stacks)
        if looks and live.folder:  # more may have crashed before gdb stopped them
            self.pulses()
            known = {process.pid: process for process in self._job(name).ranks}
            live = dataclasses.replace(live, ranks=[known.get(p.pid, p) for p in live.ranks])
            self.jobs[name] = live
        job = read_job(live, self._symbols, looks, self._evidence)
        self._evidence = {}
        if not hold:
            self.let_go()
        job.notes += problems * (stacks == "all")
        self._departures.update(p for one in self.jobs.values() for p in one.living if not p.core)
        for rank in job.ranks:
            rank.ended_at = 0 if rank.alive else self._departures.times.get(rank.pid, 0)
            job.out_of_memory |= rank.pid in self._departures.out_of_memory
        add_variables(job, self._symbols)
        return job

    def setting(self, name: str) -> Setting | None:
        return self._settings[name]() if name in self._settings else None

    def evaluate(self, name: str, rank: int, expression: str) -> Any:
        target = target_of(self._process(name, rank))
        return self._gdb().evaluate(target, expression)

    def read_memory(self, name: str, rank: int, address: int, size: int) -> bytes:
        return self._process(name, rank).space().read(address, size)

    def dump_cores(self, name: str, folder: str) -> list[str]:
        """Of ranks that are held. Returns the problems."""
        try:
            for process in self._job(name).living:
                self._gdb().dump(target_of(process), folder, f"rank-{process.rank}.core")
        except (MpidbgError, OSError) as error:
            return [f"not all cores could be written: {error}"]
        return []

    def let_go(self) -> None:
        if self._debugger:
            self._debugger.close()
        self._debugger = None

    def release_crashed(self, name: str, ranks: Sequence[int]) -> None:
        for process in self._job(name).ranks:
            if process.rank in ranks:
                release_crashed(process)

    def release_watched(self, name: str) -> None:
        for process in self._job(name).ranks:
            if _pulse(process).held:
                steer(process)

    def unmatched_sites(self) -> list[SitePattern]:
        return [site for site in self._sites if site not in self._matched]

    def forget(self, name: str) -> None:
        """A world that has ended, since a script may start thousands."""
        live = self._job(name)
        self._settings.pop(name, None)
        for path in () if live.living else live.files:
            path.unlink(missing_ok=True)
