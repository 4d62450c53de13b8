"""What is known of each MPI job of the user's command, and the report that they add up to."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterable

from ..analysis.structures import queue_notes
from ..cluster.cluster import Cluster
from ..cluster.node import Node, Stacks
from ..cluster.status import JobStatus
from ..model import Job
from ..output import say
from ..scripting import run_scripts
from ..snapshot.reading import finish_job
from .artifacts import Artifacts
from .child import Child
from .error_monitor import ErrorMonitor
from .hang_detector import HangDetector
from .options import RunOptions
from .printer import FindingPrinter, Notes, blind_spots_of

_SAVE_SECONDS, _PAUSES_PER_SAVE = 0.5, 20
_WEDGED_SECONDS = 2


class World:
    """What we know of one MPI job from poll to poll."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self.hang_detector = HangDetector(cluster, name)
        self.error_monitor = ErrorMonitor(cluster, name, self.hang_detector)
        self.printer = FindingPrinter()
        self.so_far: Job | None = None  # as it stood at its latest error, with which it ran on
        self.verdict: Job | None = None  # why it must end
        self.last_word: Job | None = None  # as it stood when it was told to end
        self.crash: Job | None = None  # as it stood at its first crash
        self.is_examined = False  # the user's scripts have seen it
        self.is_frozen = False  # we have stopped its ranks
        self.wedged_since = math.inf
        self.next_ties = 0.0  # when to ask again whether it can be ended alone

    @property
    def report(self) -> Job | None:
        return self.crash or self.last_word or self.verdict or self.so_far

    @property
    def is_wedged(self) -> bool:
        return time.monotonic() > self.wedged_since + _WEDGED_SECONDS

    def tell(self, job: Job) -> None:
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
        self.notes = Notes()
        self.remarks: list[str] = []  # on the command as a whole
        self.is_interrupted = False
        self.aborted_at = math.inf  # when the latest ended, if it did so by an abort or a crash
        self.on_ready = on_ready  # the job waits for a debugger

    def get(self, name: str) -> World:
        if name not in self.running:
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
        job.notes += queue_notes(job)
        self.examine(world, job)

    def offer(self) -> None:
        if self._options.hold:
            self.on_ready()
        if self._options.hold and not self._options.held_start:
            say(f"the job is held for you: mpidbg attach {os.getpid()}")

    @staticmethod
    def _adds_to_report(job: Job, others: Iterable[Job]) -> bool:
        """A clean world is kept only for a blind spot that no other has."""
        spots = blind_spots_of(job).keys()
        return bool(
            job.findings or (spots and spots - {s for o in others for s in blind_spots_of(o)})
        )

    def collect(self, world: World, is_over: bool) -> None:
        stuck = world.verdict if world.verdict and world.verdict.deadlocked else None
        job = world.crash or world.last_word or stuck or self.snapshot(world)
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
        aborted = any(rank.aborted or rank.crash for rank in job.ranks) and not job.survived
        self.aborted_at = time.monotonic() if aborted else math.inf
        del self.running[world.name]
        if not world.is_examined and any(found.kind == "crash" for found in job.findings):
            self.examine(world, job)
        if is_over:
            self._cluster.ask(Node.forget, world.name)

    def collect_ended(self, name: str, status: JobStatus) -> None:
        world = self.get(name)
        if status.is_finalized:
            world.last_word = None
        elif not world.last_word and (self._child.is_told_to_end or status.was_signalled):
            # A batch system's signal reaches the ranks before it reaches us, or only them.
            self.cut_short(world, status, "a signal to end", True)
        self.collect(world, status.is_over)

    def cut_short(self, world: World, status: JobStatus, occasion: str, is_signalled: bool) -> None:
        self._artifacts.is_cut_short = True
        if world.crash or world.verdict:
            world.last_word = world.crash or world.verdict
            return
        if self._options.held_start and is_signalled:
            world.last_word = self.snapshot(world)
        else:
            world.hang_detector.poll(status)
            world.last_word = world.hang_detector.last_look(occasion, is_signalled)
        world.printer.forget("stall")
        stalls = [found for found in world.last_word.findings if found.kind == "stall"]
        world.printer.tell([found for found in world.last_word.findings if found.kind != "stall"])
        world.printer.tell(stalls, is_early=True)
        world.printer.restore(world.last_word)
