"""Follows the worlds on this machine, cheaply enough to be asked several times a second."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence

from ..errors import DamagedError
from ..model import Setting
from ..model.contract import CONSTANTS
from ..read import procfs
from ..read.cpython.raised import save_variables
from ..read.processes.discovery import LiveJob
from ..read.processes.hosts import Host
from ..read.processes.job_folders import JobFolder
from ..read.processes.launchers import Launch, launch_of
from ..read.processes.setting import note_setting
from ..read.processes.ssh_launches import linked_hosts, links_of
from ..read.rank import RankReader
from ..read.state.file import State
from ..read.symbols import Symbols
from ..snapshot.control_block import (
    SitePattern,
    answer,
)
from ..snapshot.memory import Sizes
from .changes import ChangeCounts, RankSample, sample_rank
from .containers import ContainedRanks
from .exit_order import ExitOrder
from .job_folder import remove_segments
from .progress import ProgressCheck
from .status import JobStatus, status_of, with_shared_ending


class NodeWorlds:
    """Worlds go by their names, and are as the latest statuses() found them."""

    def __init__(
        self,
        find_jobs: Callable[[], list[LiveJob]],
        sites: Sequence[SitePattern] = (),
        folder: JobFolder | None = None,
    ):
        self._find_jobs, self._sites = find_jobs, sites
        self.symbols = Symbols()
        self._exit_order = ExitOrder()
        self._sizes = Sizes()
        self._settings: dict[str, Callable[[], Setting]] = {}
        self._matched: set[SitePattern] = set()
        self._progress = ProgressCheck(folder)
        self._contained = ContainedRanks(folder, self.symbols)
        self._samples: dict[State, RankSample] = {}
        self.jobs: dict[str, LiveJob] = {}

    def _job(self, name: str) -> LiveJob:
        return self.jobs.get(name) or LiveJob([])

    def _answer_questions(self, live: LiveJob) -> None:
        for process in live.ranks if self._sites else ():
            if process.state and (question := process.state.watch.question):
                matching = set()
                with contextlib.suppress(DamagedError):
                    site = RankReader(process.state, self.symbols.resolved_site).site(question)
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

    def statuses(self) -> dict[str, JobStatus]:
        self.jobs = {job.name: job for job in self._find_jobs()}
        self._contained.update(self.jobs.values())
        ranks = {}
        for name, live in self.jobs.items():
            self._answer_questions(live)
            self._note_setting(live)
            save_variables(live)
            ranks[name] = [status_of(process) for process in live.ranks]
        self._exit_order.update(p for job in self.jobs.values() for p in job.living if not p.core)
        times = self._exit_order.times
        return {
            name: JobStatus(with_shared_ending(ranks[name], times), bool(live.problems))
            for name, live in self.jobs.items()
        }

    def is_progressing(self) -> bool:
        """Far cheaper than statuses(): no process has come or crashed, and no world hangs."""
        return self._progress.is_progressing(self.jobs.values())

    def _sample(self, state: State, earlier: Mapping[State, RankSample]) -> ChangeCounts | None:
        try:
            self._samples[state] = sample = sample_rank(state, earlier.get(state))
        except (DamagedError, OSError):
            return ChangeCounts()
        return sample.counts if state.header.phase != CONSTANTS["PHASE_STARTING"] else None

    def change_counts(self) -> dict[str, ChangeCounts | None]:
        """None for a world that is still starting."""
        earlier, self._samples = self._samples, {}
        answers = {}
        for name, live in self.jobs.items():
            parts = [self._sample(rank.state, earlier) for rank in live.ranks if rank.state]
            for rank in live.ranks:  # in case it is killed
                self._sizes.measure(rank)
            overruns = ChangeCounts(findings=sum(len(rank.overruns) for rank in live.ranks))
            answers[name] = ChangeCounts.total([*parts, overruns]) if all(parts) else None
        return answers

    def linked_hosts(self, ssh_launch: Sequence[str]) -> tuple[list[Host], set[str]]:
        """With the addresses by which the launch is known here."""
        links = links_of(ssh_launch)
        return linked_hosts(links), {link.address for link in links}

    def worlds_of_step(self, step: str) -> list[str]:
        """Those with a rank here in that step of a Slurm job."""
        return [
            name
            for name, live in self.jobs.items()
            if any(procfs.environment(p.pid).get("SLURM_STEP_ID") == step for p in live.living)
        ]

    def launch(self, name: str) -> Launch:
        return launch_of(process.pid for process in self._job(name).living)

    def setting(self, name: str) -> Setting | None:
        return self._settings[name]() if name in self._settings else None

    def unmatched_sites(self) -> list[SitePattern]:
        return [site for site in self._sites if site not in self._matched]

    def forget(self, name: str) -> None:
        """A world that has ended, since a script may start thousands."""
        live = self._job(name)
        self._settings.pop(name, None)
        self._sizes.forget(live.ranks)
        if live.folder and not live.living:
            remove_segments(live)
            for path in live.files:
                path.unlink(missing_ok=True)
