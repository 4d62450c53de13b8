"""A job's processes on this machine. Its methods return plain records, for other nodes to get."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from ..analysis.arguments.outputs import output_findings
from ..analysis.buffers.findings import buffer_findings
from ..analysis.identity import merge_duplicates
from ..errors import MpidbgError
from ..model import Job
from ..model.internals import Stillness
from ..model.load import Load
from ..model.races import LogPiece
from ..model.values import Name, Values
from ..read.ompi import observe_stillness
from ..read.processes.activity import Evidence, Progress, observe, progress_of
from ..read.processes.discovery import LiveJob, RankProcess, add_unrecorded, jobs_in, refresh
from ..read.processes.job_folders import JobFolder
from ..read.processes.secrets import without_secrets
from ..read.races.records import Line, Lines
from ..read.state.file import State, StateFile
from ..read.symbols import Symbols
from ..snapshot.control_block import (
    SitePattern,
)
from ..snapshot.gdb_interface import GdbStacks, target_of
from ..snapshot.hidden_gdbs import wait_for_pause, wait_for_turn
from ..snapshot.load import sample_load
from ..snapshot.logs import look_up_lines, read_logs
from ..snapshot.ompi_state import add_internals
from ..snapshot.pause import Pause
from ..snapshot.paused_stacks import paused_stacks
from ..snapshot.reading import learn_lines, read_job
from ..snapshot.resolve import resolve
from .node_steering import NodeSteering
from .node_values import NodeValues
from .status import status_of

_log = logging.getLogger(__name__)

_MOST_STACKS_OUTSIDE = 16
Stacks = Literal["none", "outside", "attached", "all"]


def cpu_seconds() -> float:
    """With those of the programs that we have run, such as gdb."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Node(NodeSteering, NodeValues):
    """Adds the reading of a whole world at one moment."""

    def __init__(
        self,
        find_jobs: Callable[[], list[LiveJob]],
        sites: Sequence[SitePattern] = (),
        folder: JobFolder | None = None,
    ):
        super().__init__(find_jobs, sites, folder)
        self._addresses = Symbols(with_lines=False)
        self._pause = Pause()
        self._unwound: dict[int, GdbStacks] = {}  # of the ranks that only the pause holds
        self._evidence: dict[int, Evidence] = {}
        self._stillness: dict[int, Stillness] = {}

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

    def count_buffer_errors(self, name: str) -> tuple[int, float]:
        """With the CPU time that it took."""
        before = cpu_seconds()
        job = read_job(self._job(name), self.symbols)
        resolve(job, self.symbols)
        findings = merge_duplicates([*buffer_findings(job.ranks), *output_findings(job.ranks)])
        errors = [found for found in findings if found.severity == "error"]
        return len(errors), cpu_seconds() - before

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

    def release(self) -> None:
        """Lets the ranks run on, after which the evidence of observe() is out of date."""
        self._evidence, self._stillness = {}, {}
        self.detach()
