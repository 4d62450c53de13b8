"""A job's processes on this machine. Its methods return plain records, for other nodes to get."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ..analysis.arguments.outputs import output_findings
from ..analysis.buffers.findings import buffer_findings
from ..analysis.identity import merge_duplicates
from ..errors import DamagedError, MpidbgError
from ..model import Job, Setting
from ..model.array_layout import ArrayLayout
from ..model.array_summary import ArraySummary
from ..model.contract import CONSTANTS
from ..model.internals import Stillness
from ..model.load import Load
from ..model.memory import Allocation
from ..model.races import LogPiece
from ..model.values import Name, Values
from ..read.arrays.elements import copy_of, summarize
from ..read.cpython.raised import save_variables
from ..read.ompi import observe_stillness
from ..read.processes.activity import Evidence, Progress, observe, progress_of
from ..read.processes.discovery import LiveJob, RankProcess, add_unrecorded, jobs_in, refresh
from ..read.processes.hosts import Host
from ..read.processes.job_folders import JobFolder
from ..read.processes.launchers import Launch, launch_of
from ..read.processes.secrets import without_secrets
from ..read.processes.setting import note_setting
from ..read.processes.ssh_launches import linked_hosts
from ..read.races.records import Line, Lines
from ..read.rank import RankReader
from ..read.state.file import State, StateFile
from ..read.symbols import Symbols
from ..snapshot.control_block import (
    SitePattern,
    answer,
    release_crashed,
    set_debugger,
    start,
    steer,
)
from ..snapshot.gdb_interface import Gdb, GdbStacks, target_of
from ..snapshot.gdb_pool import GdbPool
from ..snapshot.hidden_gdbs import wait_for_pause, wait_for_turn
from ..snapshot.load import sample_load
from ..snapshot.logs import look_up_lines, read_logs
from ..snapshot.memory import Sizes, allocations_of
from ..snapshot.ompi_state import add_internals
from ..snapshot.pause import Pause
from ..snapshot.paused_stacks import paused_stacks
from ..snapshot.reading import learn_lines, read_job
from ..snapshot.resolve import resolve
from ..wire import MethodCall
from .changes import ChangeCounts, RankSample, sample_rank
from .containers import ContainedRanks
from .exit_order import ExitOrder
from .job_folder import remove_segments
from .progress import ProgressCheck
from .status import JobStatus, status_of

_log = logging.getLogger(__name__)

_MOST_STACKS_OUTSIDE = 16
_ARRAY_SECONDS = 1
Stacks = Literal["none", "outside", "attached", "all"]


def cpu_seconds() -> float:
    """With those of the programs that we have run, such as gdb."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Node:
    """Worlds go by their names, and are as the latest statuses() found them."""

    def __init__(
        self,
        find_jobs: Callable[[], list[LiveJob]],
        sites: Sequence[SitePattern] = (),
        folder: JobFolder | None = None,
    ):
        self._find_jobs, self._sites = find_jobs, sites
        self.symbols = Symbols()
        self._addresses = Symbols(with_lines=False)
        self._exit_order = ExitOrder()
        self._sizes = Sizes()
        self.debugger: Gdb | None = None
        self._pause = Pause()
        self._unwound: dict[int, GdbStacks] = {}  # of the ranks that only the pause holds
        self._evidence: dict[int, Evidence] = {}
        self._stillness: dict[int, Stillness] = {}
        self._settings: dict[str, Callable[[], Setting]] = {}
        self._matched: set[SitePattern] = set()
        self._progress = ProgressCheck(folder)
        self._contained = ContainedRanks(folder, self.symbols)
        self._samples: dict[State, RankSample] = {}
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

        return cls(find_jobs, sites, folder)

    @classmethod
    def of_jobs(cls, find_jobs: Callable[[], list[LiveJob]]) -> Node:
        """Of those that are there now."""
        jobs = find_jobs()

        def refreshed() -> list[LiveJob]:
            for job in jobs:
                refresh(job)
            return jobs

        node = cls(refreshed)
        node.statuses()
        return node

    def _job(self, name: str) -> LiveJob:
        return self.jobs.get(name) or LiveJob([])

    def _process(self, name: str, rank: int) -> RankProcess:
        for process in self._job(name).ranks:
            if process.rank == rank and process.alive:
                return process
        raise MpidbgError(f"rank {rank} has ended, so there is no memory to read")

    def _gdb(self) -> Gdb:
        self.debugger = self.debugger or GdbPool()
        return self.debugger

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
        statuses = {}
        for name, live in self.jobs.items():
            self._answer_questions(live)
            self._note_setting(live)
            save_variables(live)
            statuses[name] = JobStatus(
                [status_of(process) for process in live.ranks], bool(live.problems)
            )
        self._exit_order.update(p for job in self.jobs.values() for p in job.living if not p.core)
        return statuses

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

    def count_buffer_errors(self, name: str) -> tuple[int, float]:
        """With the CPU time that it took."""
        before = cpu_seconds()
        job = read_job(self._job(name), self.symbols)
        resolve(job, self.symbols)
        findings = merge_duplicates([*buffer_findings(job.ranks), *output_findings(job.ranks)])
        errors = [found for found in findings if found.severity == "error"]
        return len(errors), cpu_seconds() - before

    def linked_hosts(self, ssh_launch: str) -> tuple[str, list[Host]]:
        """With this node's own name."""
        return os.uname().nodename, linked_hosts(ssh_launch)

    def launch(self, name: str) -> Launch:
        return launch_of(process.pid for process in self._job(name).living)

    def _prepare(self, live: LiveJob, stacks: Stacks | None) -> None:
        """The slow parts of read() that do not depend on the moment."""
        with contextlib.suppress(MpidbgError, OSError):
            if stacks == "all" and live.living:
                self._gdb()
            if stacks in ("none", "all"):
                learn_lines(live, self.symbols)

    def observe(self, name: str, quiet: float = 0, then: Stacks | None = None) -> tuple[bool, bool]:
        """Whether any rank was seen to stand still, and whether all that live are blocked.

        It takes a while, which goes to preparing for `then`: the stacks of a read() to come.
        """
        live = self._job(name)
        self._evidence = observe(live.ranks, quiet, lambda: self._prepare(live, then))
        seen = [self._evidence.get(rank.pid) for rank in live.living]
        blocked = all(one and one.progress and (one.progress.inside or one.crashed) for one in seen)
        if not any(process.state or process.core for process in live.ranks):
            self._stillness = observe_stillness(process.pid for process in live.living)
        return bool(self._evidence or self._stillness), blocked

    def expect_debugger(self, name: str, ranks: Sequence[int]) -> list[int]:
        """Returns those that raise events or take single steps. They start no more of those."""
        watched = [
            process
            for process in self._job(name).living
            if process.rank in ranks and process.state and not process.core
            if process.state.header.level == CONSTANTS["LEVEL_WATCH"]
            or process.state.trapping.can_trap
            or process.state.header.steering & CONSTANTS["STEERING_REPLAY"]
        ]
        for process in watched:
            set_debugger(process, CONSTANTS["DEBUGGER_GONE"])
        return [process.rank for process in watched]

    def prepare_pause(self, name: str) -> None:
        """Of the ranks that run. It lasts from begin_pause() to end_pause(), or to a read()."""
        pids = [process.pid for process in self._job(name).living if not process.core]
        wait_for_pause(pids)
        wait_for_turn(pids)
        running = (p for p in self._job(name).living if status_of(p).waiting == "none")
        self._pause = Pause(process.pid for process in running if not process.core)

    def begin_pause(self, moment: float) -> None:
        self._pause.begin(moment)

    def unwind_paused(self, name: str) -> None:
        """Spares gdb these ranks in a read(), and makes the pause outlast that."""
        self._pause.announce()
        living = self._job(name).living
        self._unwound = paused_stacks([p for p in living if self._pause.holds(p.pid)])

    def count_untaken(self, name: str, ranks: Sequence[int]) -> int:
        """The paused ranks that no debugger has yet."""
        return self._pause.count_untaken(p.pid for p in self._job(name).living if p.rank in ranks)

    def end_pause(self) -> None:
        self._pause.end()
        self._unwound = {}

    def progress(self, name: str) -> list[Progress | None]:
        return [progress_of(process.state) for process in self._job(name).ranks]

    def sample(self, name: str, seconds: float, profiled: Sequence[int]) -> list[Load]:
        return sample_load(self._job(name).ranks, self.symbols, seconds, profiled)

    def _has_busy_thread(self, process: RankProcess) -> bool:
        """One outside MPI that may call it, and that the others may be waiting for."""
        seen, state = self._evidence.get(process.pid), process.state
        return bool(seen and seen.free_threads and state and state.header.thread_multiple)

    def _read_stacks(self, live: LiveJob, stacks: Stacks) -> tuple[dict[int, GdbStacks], list[str]]:
        if stacks == "none" or (stacks == "attached" and not self.debugger):
            return {}, []
        chosen = [process for process in live.living if process.rank not in self._unwound]
        if stacks == "outside":
            outside = (p for p in chosen if not status_of(p).is_inside or self._has_busy_thread(p))
            chosen = list(outside)[:_MOST_STACKS_OUTSIDE]
        if not chosen:
            return {}, []
        try:
            return self._gdb().read_stacks([*map(target_of, chosen)], stacks != "attached")
        except (MpidbgError, OSError) as error:
            self.detach()
            return {}, [f"{error}. Stacks are those that the shim recorded."]

    def _with_latest_crashes(self, live: LiveJob) -> LiveJob:
        """More may have crashed before gdb stopped them."""
        self.statuses()
        known = {process.pid: process for process in self._job(live.name).ranks}
        live.ranks = [known.get(process.pid, process) for process in live.ranks]
        self.jobs[live.name] = live
        return live

    def read(
        self,
        name: str,
        stacks: Stacks,
        hold: bool,
        inside: bool,
        lines: bool = True,
        counters: bool = True,
    ) -> Job:
        """With the evidence of the latest observe(). `hold` keeps it stopped until detach()."""
        live, symbols = self._job(name), self.symbols if lines else self._addresses
        if stacks == "all" and live.folder and any(process.fault for process in live.ranks):
            add_unrecorded(live)
        looks, problems = self._read_stacks(live, stacks)
        looks.update(self._unwound)
        if looks and live.folder:
            live = self._with_latest_crashes(live)
        with contextlib.ExitStack() as stack:
            for process in (process for process in live.ranks if process.rank in looks):
                stack.enter_context(process.standing_still())
            job = read_job(live, symbols, looks, self._evidence, counters)
            _log.debug(
                "read %d ranks of %s; at one moment: %s", len(job.ranks), name, job.consistent
            )
            if inside or not any(process.state for process in live.ranks):
                add_internals(job, live, self._stillness)
        if not self._unwound:
            self.end_pause()
        if not hold:
            self.release()
        if stacks == "all":
            job.notes += problems
        self._exit_order.update(p for one in self.jobs.values() for p in one.living if not p.core)
        for rank in job.ranks:
            rank.ended_at = 0 if rank.alive else self._exit_order.times.get(rank.pid, 0)
            if rank.pid in self._exit_order.out_of_memory:
                job.out_of_memory = True
                limit = self._exit_order.out_of_memory[rank.pid]
                rank.memory = rank.memory._replace(cgroup_limit=limit)
        self._sizes.add_to(job.ranks, live.ranks, symbols, full=stacks == "all")
        resolve(job, symbols)
        return job

    def read_logs(self, name: str, wanted: Mapping[int, int]) -> dict[int, LogPiece]:
        return read_logs(self._job(name), wanted)

    def look_up_lines(self, name: str, wanted: set[Line], lines: bool) -> Lines:
        return look_up_lines(self._job(name), wanted, self.symbols if lines else self._addresses)

    def allocations(self, name: str, ranks: Sequence[int]) -> dict[int, tuple[Allocation, ...]]:
        chosen = (process for process in self._job(name).ranks if process.rank in ranks)
        found = {process.rank: allocations_of(process, self.symbols) for process in chosen}
        self.symbols.resolve()
        return found

    def run_in_gdb(
        self, name: str, ranks: Sequence[int], module: str, call: MethodCall
    ) -> list[Any]:
        """The answer of each gdb that is attached here."""
        targets = [
            target_of(process) for process in self._job(name).living if process.rank in ranks
        ]
        return self.debugger.run(targets, module, call) if self.debugger else []

    def setting(self, name: str) -> Setting | None:
        return self._settings[name]() if name in self._settings else None

    def evaluate(self, name: str, rank: int, expression: str) -> Any:
        target = target_of(self._process(name, rank))
        return self._gdb().evaluate([target], expression)

    def read_variables(
        self, name: str, ranks: Sequence[int], wanted: Sequence[Name], with_all: bool
    ) -> dict[int, Values]:
        """Nothing without gdb or ptrace. Ranks that no gdb has yet stop for just this long."""
        chosen = [process for process in self._job(name).living if process.rank in ranks]
        targets, is_passing = [*map(target_of, chosen)], not self.debugger
        attach = is_passing or bool(self._unwound)
        try:
            found = self._gdb().read_variables(targets, wanted, with_all, attach) if chosen else {}
        except (MpidbgError, OSError) as error:
            _log.debug("no variables were read: %s", error)
            return {}
        finally:
            if is_passing:
                self.detach()
        return without_secrets(found, chosen)

    def read_memory(self, name: str, rank: int, address: int, size: int) -> bytes:
        return self._process(name, rank).read(address, size)

    def locate_array(self, name: str, rank: int, expression: str) -> ArrayLayout:
        return self._gdb().locate_array([target_of(self._process(name, rank))], expression)

    def copy_array(self, name: str, rank: int, layout: ArrayLayout) -> bytes:
        return copy_of(layout, self._process(name, rank).read)

    def summarize_arrays(
        self, name: str, layouts: Mapping[int, ArrayLayout]
    ) -> dict[int, ArraySummary | str]:
        """Of some of the ranks here, since a node that is silent for long counts as lost."""
        deadline = time.monotonic() + _ARRAY_SECONDS
        done: dict[int, ArraySummary | str] = {}
        for process in self._job(name).living:
            if process.rank in layouts and not (done and time.monotonic() > deadline):
                try:
                    done[process.rank] = summarize(layouts[process.rank], process.read)
                except (MpidbgError, OSError) as error:
                    done[process.rank] = str(error)
        return done

    def dump_cores(self, name: str, folder: str) -> list[str]:
        """Of ranks that are held. Returns the problems."""
        try:
            if targets := [*map(target_of, self._job(name).living)]:
                self._gdb().dump_cores(targets, folder)
        except (MpidbgError, OSError) as error:
            return [f"not all cores could be written: {error}"]
        return []

    def detach(self) -> None:
        if self.debugger:
            self.debugger.close()
        self.debugger = None

    def release(self) -> None:
        """Lets the ranks run on, after which the evidence of observe() is out of date."""
        self._evidence, self._stillness = {}, {}
        self.detach()

    def release_crashed(self, name: str, ranks: Sequence[int]) -> None:
        for process in self._job(name).ranks:
            if process.rank in ranks:
                release_crashed(process)

    def start(self, name: str, ranks: Sequence[int]) -> None:
        """Lets those go that are held at their start."""
        for process in self._job(name).ranks:
            if process.rank in ranks and status_of(process).waiting != "none":
                start(process)

    def release_watched(self, name: str) -> None:
        """But for those that may be held for an overrun which came after the latest poll."""
        live = self._job(name)
        held = [(p, len(p.overruns)) for p in live.ranks if status_of(p).held]
        if any(process.state and process.state.fences.blocks for process, _ in held):
            refresh(live)
        for process, known in held:
            if len(process.overruns) == known:
                steer(process)

    def release_aborting(self, name: str) -> None:
        """Those that are held in MPI_Abort, but none that is at a guilty instruction."""
        for process in self._job(name).ranks:
            with contextlib.suppress(DamagedError, OSError):
                if process.state and status_of(process).held:
                    kinds = {raw.kind for _, raw in process.state.records("observations")}
                    if kinds & {CONSTANTS["OBSERVED_ABORT"], CONSTANTS["OBSERVED_FATAL_ERROR"]}:
                        steer(process)

    def send(self, name: str | None, number: int) -> None:
        """A signal to the ranks of one world, or of all."""
        for live in self.jobs.values() if name is None else [self._job(name)]:
            for process in live.living:
                with contextlib.suppress(OSError):
                    os.kill(process.pid, number)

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
