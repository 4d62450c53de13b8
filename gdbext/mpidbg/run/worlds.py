"""What is known of each MPI job of the user's command, and the report that they add up to."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Callable, Iterable

from ..analysis.ompi.queues import queue_notes
from ..cluster.cluster import Cluster
from ..cluster.node import Node, Stacks
from ..cluster.status import JobStatus
from ..model import Job, kinds
from ..output import say
from ..read.processes.hosts import this_host
from ..scripting import run_scripts
from ..snapshot.reading import finish_job
from .artifacts import Artifacts
from .child import Child
from .error_monitor import ErrorMonitor
from .hang_detector import HangDetector
from .notes import Notes, blind_spots_of
from .options import RunOptions
from .printer import FindingPrinter

_log = logging.getLogger(__name__)

_SAVE_SECONDS, _PAUSES_PER_SAVE = 0.5, 20
_WEDGED_SECONDS = 2


class World:
    """What we know of the ranks of one MPI_COMM_WORLD, from poll to poll."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self.hang_detector = HangDetector(cluster, name)
        self.error_monitor = ErrorMonitor(cluster, name, self.hang_detector)
        self.printer = FindingPrinter()
        # Snapshots, of which the most telling becomes its report.
        self.crash: Job | None = None  # at its first crash
        self.at_termination: Job | None = None  # when it was told to end
        self.verdict: Job | None = None  # which shows why it must end
        self.at_error: Job | None = None  # at its latest error, after which it ran on
        self.is_examined = False  # the user's scripts have seen it
        self.has_lost_rank = False  # its variables were compared as the first rank left
        self.is_stopped = False  # we have stopped its ranks
        self.wedged_since = math.inf
        self.next_link_check = 0.0  # when to ask again whether it can be ended alone

    @property
    def report(self) -> Job | None:
        return self.crash or self.at_termination or self.verdict or self.at_error

    @property
    def is_wedged(self) -> bool:
        return time.monotonic() > self.wedged_since + _WEDGED_SECONDS

    def tell(self, job: Job) -> None:
        self.printer.restore_variables(job)
        self.printer.tell(job.findings)
        self.printer.restore(job)


class Worlds:
    def __init__(
        self,
        child: Child,
        cluster: Cluster,
        options: RunOptions,
        artifacts: Artifacts,
        on_ready: Callable[[], None],
    ):
        self._child, self._cluster, self._options = child, cluster, options
        self._artifacts = artifacts
        self._save_at, self._save_seconds = math.inf, 0.0
        self.running: dict[str, World] = {}
        self.jobs: list[Job] = []  # of those that have ended
        self.notes = Notes(options.held_start)
        self.remarks: list[str] = []  # on the command as a whole
        self.is_interrupted = False
        self.failed_at = math.inf  # when the latest ended, unless it did so properly
        self.has_aborted = False  # whether it did so by an abort or a crash
        self.on_ready = on_ready  # the job waits for a debugger

    def get(self, name: str) -> World:
        if name not in self.running:
            _log.debug("following world %s", name)
            self.running[name] = World(self._cluster, name)
        return self.running[name]

    def snapshot(self, world: World) -> Job:
        job = self._cluster.read(world.name)
        job.interrupted = self.is_interrupted or self._child.is_told_to_end
        return finish_job(job)

    def save(self) -> None:
        began = time.monotonic()
        current = (world.report for world in self.running.values())
        self._artifacts.save_early([*self.jobs, *filter(None, current)])
        self._save_at, self._save_seconds = math.inf, time.monotonic() - began

    def _save_soon(self) -> None:
        """A script may have thousands of jobs that fail, or be about to end."""
        pause = max(_SAVE_SECONDS, _PAUSES_PER_SAVE * self._save_seconds)
        self._save_at = min(self._save_at, time.monotonic() + pause)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._save_at:
            self.save()

    def examine(self, world: World, job: Job) -> None:
        """After a crash or a hang, while the ranks are still there. The report comes first."""
        self._cluster.add_setting(world.name, job)
        self.save()
        if not world.is_examined:
            world.is_examined = True
            if self._options.cores and any(rank.alive for rank in job.ranks):
                self._artifacts.dump_cores(self._cluster, world.name, job)
            if self._options.scripts:
                with self._child.interruptible():
                    run_scripts(self._options.scripts, job)
        self._cluster.ask(Node.detach)

    def examine_hang(self, world: World, job: Job) -> None:
        """Adds what took too long for the verdict itself."""
        stacks: Stacks = "all" if self._options.cores or self._options.scripts else "none"
        closer = {
            r.rank: r for r in self._cluster.read(world.name, stacks, True, inside=True).ranks
        }
        for rank in (rank for rank in job.ranks if rank.rank in closer):
            rank.internals = closer[rank.rank].internals
            rank.threads = closer[rank.rank].threads if stacks == "all" else rank.threads
        job.notes += queue_notes(job.ranks, job.findings)
        self.examine(world, job)
        self.add_variables(world, job)

    def add_variables(self, world: World, job: Job) -> None:
        """After the findings are told and saved, since gdb takes a while and may fail.

        A job that is held is left to the user's gdb, which could not attach while ours is.
        """
        world.printer.restore_variables(job)
        if not (self._options.hold or self._options.held_start or self.is_interrupted):
            self._cluster.add_variables(world.name, job)
            world.printer.keep_variables(job.findings)
            world.printer.tell_variables(job.findings)
            self._save_soon()

    def offer_to_debugger(self) -> None:
        if self._options.hold:
            self.on_ready()
        if self._options.hold and not self._options.held_start:
            job = this_host().slurm_job  # whose output is read on another node, where no pid helps
            anywhere = f" on this node, or mpidbg attach {job} on any" if job else ""
            say(f"the job is held for you: mpidbg attach {os.getpid()}{anywhere}")

    @staticmethod
    def _adds_to_report(job: Job, others: Iterable[Job]) -> bool:
        """A clean world is kept only for a blind spot or a known finding that no other has."""

        def remarks(one: Job) -> set[object]:
            return {*blind_spots_of(one), *((f.fingerprint, f.places) for f in one.suppressed)}

        own = remarks(job)
        return bool(job.findings or (own and own.difference(*map(remarks, others))))

    def collect(self, world: World, is_over: bool) -> None:
        stuck = world.verdict if world.verdict and world.verdict.deadlocked else None
        job = world.crash or world.at_termination or stuck or self.snapshot(world)
        _log.debug("world %s is final, with %d findings", world.name, len(job.findings))
        if not job.survived:
            world.tell(job)
        self.notes.tell_blind_spots(job)
        if job.findings and not job.setting:
            self._cluster.add_setting(world.name, job)
        if job.findings:
            self._save_soon()
        if self.jobs and not self._adds_to_report(self.jobs[-1], [*self.jobs[:-1], job]):
            job.notes[:0] = dict.fromkeys(self.jobs.pop().notes)
        self.jobs.append(job)
        self.has_aborted = any(r.aborted or r.crash for r in job.ranks) and not job.survived
        is_unfinished = is_over and any(rank.phase == "running" for rank in job.ranks)
        self.failed_at = time.monotonic() if self.has_aborted or is_unfinished else math.inf
        del self.running[world.name]
        has_died = any(found.kind in (kinds.CRASH, kinds.OUT_OF_MEMORY) for found in job.findings)
        if has_died and not world.is_examined:
            self.examine(world, job)
        if is_over:
            self._cluster.forget(world.name)

    def collect_ended(self, name: str, status: JobStatus) -> None:
        world = self.get(name)
        if status.is_finalized:
            world.at_termination = None
        elif not world.at_termination and (self._child.is_told_to_end or status.was_signalled):
            # A batch system's signal reaches the ranks before it reaches us, or only them.
            self.cut_short(world, status, "a signal to end", True)
        self.collect(world, status.is_over)

    def cut_short(self, world: World, status: JobStatus, occasion: str, is_signalled: bool) -> None:
        self._artifacts.is_cut_short = True
        if world.crash or world.verdict:
            world.at_termination = world.crash or world.verdict
            return
        if self._options.held_start and is_signalled:
            world.at_termination = self.snapshot(world)
        else:
            world.hang_detector.poll(status)
            world.at_termination = world.hang_detector.final_snapshot(occasion, is_signalled)
        world.printer.forget(kinds.STALL)
        stalls = [found for found in world.at_termination.findings if found.kind == kinds.STALL]
        world.printer.tell(
            [found for found in world.at_termination.findings if found.kind != kinds.STALL]
        )
        world.printer.tell(stalls, is_early=True)
        world.printer.restore(world.at_termination)
