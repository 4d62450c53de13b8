"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping

from ..cluster.cluster import Cluster
from ..cluster.node import Node
from ..cluster.status import TERMINATION_SIGNALS, JobStatus
from ..model import Job, variants
from ..model.observations import FatalError
from ..snapshot.reading import finish_job
from .artifacts import Artifacts
from .child import Child
from .crash_handler import GATHER_SECONDS, CrashHandler
from .options import RunOptions
from .shutdown import Shutdown
from .worlds import World, Worlds

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
# We share a CPU with a rank, and slowing one rank slows them all. So after each poll we pause for
# a multiple of the time that it took.
_PAUSES_PER_POLL, _LONGEST_PAUSE = 20, 1
_CALM_PAUSES_PER_POLL, _LONGEST_CALM = 1000, 10
_SAMPLE_SECONDS, _PAUSES_PER_SAMPLE = 0.25, 1000
_HOLDING = variants.INSTRUCTION, variants.REPLAY  # the rank waits for us at these
_SAME_ENDING_SECONDS = 2  # a batch system sends several signals for one


class Supervisor:
    def __init__(self, child: Child, cluster: Cluster, options: RunOptions, artifacts: Artifacts):
        self._child, self._cluster, self._options = child, cluster, options
        self._artifacts = artifacts
        self._worlds = Worlds(child, cluster, options, artifacts, self._on_ready)
        self._crashes = CrashHandler(child, cluster, options, self._worlds)
        self._shutdown = Shutdown(child, cluster, options, self._worlds)
        self._interrupted_at = -math.inf
        self._next_sample = 0.0
        self._deadline = child.began + (options.timeout or math.inf)
        self._held_world: str | None = None
        self.jobs = self._worlds.jobs
        self.on_ready: Callable[[], None] = lambda: None  # the job waits for a debugger
        child.on_signal = self._on_signal

    @property
    def notes(self) -> list[str]:
        first, *others = self._cluster.ask(Node.unmatched_sites)
        unused = [site for site in first if all(site in other for other in others)]
        notes = [
            f"no request was posted at {site}, so nothing was watched there" for site in unused
        ]
        return notes + self._crashes.notes + self._worlds.remarks + self._cluster.problems

    def _on_ready(self) -> None:
        self.on_ready()

    def tell_notes(self, notes: Iterable[str]) -> None:
        """Those that have not been told yet."""
        self._worlds.notes.tell(notes)

    def _follow_start(self, world: World, status: JobStatus) -> None:
        """Only a script's first job is for the debugger."""
        waiting = [process for process in status.ranks if process.waiting != "none"]
        self._held_world = self._held_world or world.name
        if self._held_world != world.name:
            self._cluster.ask(Node.start, world.name, [process.rank for process in waiting])
        elif waiting and len(waiting) >= waiting[0].size:
            self._worlds.on_ready()

    def _on_signal(self, number: int, job_has_it: bool) -> None:
        if number == signal.SIGCONT:
            for world in self._worlds.running.values():
                world.hang_detector.begin_again()
        is_news = time.monotonic() > self._interrupted_at + _SAME_ENDING_SECONDS
        if number in TERMINATION_SIGNALS and is_news and not self._child.was_ended:
            self._report_at_signal(signal.Signals(number).name, job_has_it)
            self._interrupted_at = time.monotonic()

    def _report_at_signal(self, name: str, job_has_it: bool) -> None:
        """The report comes first: at a time limit, SIGKILL is soon to follow.

        A program may catch the signal and go on to a proper end, which then counts instead.
        """
        self._worlds.is_interrupted = self._artifacts.is_cut_short = True
        statuses = self._shutdown.followed(self._cluster.statuses())
        worlds = [self._worlds.get(one) for one, status in statuses.items() if status.ranks]
        for world in worlds:
            self._worlds.cut_short(world, statuses[world.name], name, True)
        if not worlds and name == "SIGTERM" and not self._options.held_start:
            self._worlds.remarks.append("no rank was seen running at SIGTERM")
        self._worlds.save()
        # gdb would take from the ranks the little time that their launcher leaves them.
        if worlds and not (job_has_it or self._options.held_start):
            statuses = self._cluster.statuses()
            for world in worlds:
                if world.at_termination and not (world.crash or world.verdict):
                    world.hang_detector.add_stacks(
                        world.at_termination, statuses.get(world.name, JobStatus([]))
                    )
                    world.tell(world.at_termination)
            self._worlds.save()
        self._shutdown.resume(worlds)

    def _examine_abort(self, world: World) -> None:
        world.at_termination = finish_job(
            self._cluster.read(world.name, "all", hold=True, inside=True)
        )
        world.tell(world.at_termination)
        self._worlds.examine(world, world.at_termination)

    def _guilty_instruction(self, world: World, status: JobStatus) -> Job | None:
        held = any(process.held for process in status.ranks)
        if not held or world.verdict:
            return world.verdict if held else None
        if not all(process.held or not process.alive for process in status.ranks):
            time.sleep(GATHER_SECONDS)
        job = self._worlds.snapshot(world)
        if any(f.severity == "error" and f.variant in _HOLDING for f in job.findings):
            return job
        is_wanted = self._options.cores or self._options.scripts
        if is_wanted and any(rank.aborted for rank in job.ranks) and not world.is_examined:
            self._examine_abort(world)
        if not world.has_lost_rank and any(r.exited or r.observed(FatalError) for r in job.ranks):
            world.has_lost_rank = True
            self._worlds.add_variables(world, world.at_termination or job)
        self._cluster.ask(Node.release_watched, world.name)  # or it was a library's own doing
        return None

    def _follow(self, world: World, status: JobStatus) -> None:
        if any(process.crashing for process in status.ranks):
            return self._crashes.follow(world)
        if any(process.waiting != "none" for process in status.ranks):
            return self._follow_start(world, status)
        is_wedged = any(process.wedged for process in status.ranks)
        world.wedged_since = min(world.wedged_since, time.monotonic()) if is_wedged else math.inf
        if world.verdict and world.verdict is world.at_error:
            return None
        verdict = self._guilty_instruction(world, status) or world.hang_detector.deadlock(status)
        is_new, world.verdict = verdict and not world.verdict, verdict
        if verdict and is_new and not world.crash:
            world.tell(verdict)
            self._worlds.examine_hang(world, verdict)
            self._worlds.offer_to_debugger()
        elif not verdict and (stalled := world.hang_detector.stall(self._options.stall_after)):
            world.tell(stalled)
            if any(found.severity == "error" for found in stalled.findings):
                self._keep_error(world, stalled)

    def _keep_error(self, world: World, job: Job) -> None:
        """Saves the report of a job that has an error but can go on, or stops it on request."""
        is_first, world.at_error = not world.at_error, job
        if self._options.stop_on_error:
            world.verdict, world.is_stopped = job, self._options.hold
            if world.is_stopped:
                self._cluster.send(world.name, signal.SIGSTOP)
            self._worlds.examine_hang(world, job)
            self._worlds.offer_to_debugger()
            return
        self._cluster.add_setting(world.name, job)
        if world.at_termination:
            world.printer.restore(world.at_termination)
        self._worlds.save()
        if is_first:
            self._artifacts.say_saved_so_far()
        self._worlds.add_variables(world, job)

    def _check_for_errors(self) -> bool:
        """Prints new errors and blind spots of running jobs. Returns whether one must now end."""
        began = time.process_time()
        if (
            time.monotonic() < self._next_sample
            or self._options.held_start
            or not self._worlds.running
        ):
            return False
        change_counts = self._cluster.change_counts()
        shortest = 0 if self._options.stop_on_error else _SAMPLE_SECONDS
        pause = min(_PAUSES_PER_SAMPLE * (time.process_time() - began), _LONGEST_PAUSE)
        self._next_sample = time.monotonic() + max(pause, shortest)
        must_end = False
        for name, counts in change_counts.items():
            world = self._worlds.running.get(name)
            # A hang is better told in one piece with its cause.
            if not world or world.crash or world.verdict or world.hang_detector.may_soon_prove:
                continue
            if job := world.error_monitor.check(counts, self._worlds.notes.blind_spots):
                self._worlds.notes.tell_blind_spots(job)
                world.printer.keep_suppressed(job)
                errors = [found for found in job.findings if found.severity == "error"]
                if world.printer.tell(errors, is_early=True):
                    world.printer.restore(job)
                    self._keep_error(world, job)
                    must_end |= bool(world.verdict)
        return must_end

    def _next_poll(self, statuses: Collection[JobStatus], cost: float) -> float:
        """When to poll all ranks again, if the job goes on making progress until then."""
        is_running = statuses and all(status.is_running for status in statuses)
        if (
            not is_running
            or self._shutdown.is_busy
            or self._options.level == "watch"
            or any(w.hang_detector.is_still or w.verdict for w in self._worlds.running.values())
        ):
            return 0
        return time.monotonic() + min(_CALM_PAUSES_PER_POLL * cost, _LONGEST_CALM)

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = shortest = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        next_poll = 0.0
        while not self._child.wait(min(pause, max(self._deadline - time.monotonic(), 0))):
            if time.monotonic() >= self._deadline:
                self._shutdown.time_out()
                break
            self._worlds.save_if_due()
            self._cluster.follow_logs()
            is_early = time.monotonic() < next_poll
            if (
                is_early
                and all(self._cluster.ask(Node.is_progressing))
                and not self._check_for_errors()
            ):
                pause = shortest
                continue
            began = time.process_time()
            statuses = self._cluster.statuses()
            cost = time.process_time() - began
            pause = min(max(shortest, _PAUSES_PER_POLL * cost), _LONGEST_PAUSE)
            self._follow_all(statuses)
            if self._child.was_ended:
                break
            next_poll = self._next_poll(statuses.values(), cost)
            if is_early:  # it may just have got stuck, which takes a second poll to tell
                pause, next_poll = _ANSWER_SECONDS, 0
        if not self._child.was_ended:
            self._collect_all()
        while self._shutdown.is_busy:
            self._shutdown.advance(self._cluster.statuses(connecting=False))
            time.sleep(_ANSWER_SECONDS)
        self._crashes.tell_of_helpers(True)

    def _follow_all(self, statuses: Mapping[str, JobStatus]) -> None:
        running = []
        for name, status in self._shutdown.followed(statuses).items():
            if not status.is_over:
                running.append(self._worlds.get(name))
                self._follow(running[-1], status)
            elif status.ranks and not status.is_damaged:
                self._worlds.collect_ended(name, status)
        self._check_for_errors()
        self._crashes.tell_of_helpers(False)
        self._shutdown.advance(statuses)
        self._shutdown.end_what_must(running)

    def _collect_all(self) -> None:
        for name, status in self._shutdown.followed(
            self._cluster.statuses(connecting=False)
        ).items():
            if any(process.crashing for process in status.ranks):
                self._crashes.follow(self._worlds.get(name))
            self._worlds.collect_ended(name, status)
