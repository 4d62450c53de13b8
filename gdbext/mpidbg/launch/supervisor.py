"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping

from ..model import Job
from ..snapshot import finish_job
from .child import ENDINGS, Child
from .closing import Closing
from .crash_watch import GATHER_SECONDS, CrashWatch
from .fleet import Fleet
from .keepsakes import Keepsakes
from .node import Beat
from .options import RunOptions
from .worlds import World, Worlds

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
# What we take from one rank's core, all the others wait for. So each look earns a pause.
_PAUSES_PER_LOOK, _LONGEST_PAUSE = 20, 1
_CALM_PAUSES_PER_LOOK, _LONGEST_CALM = 1000, 10
_GLANCE_SECONDS, _PAUSES_PER_GLANCE = 0.25, 1000
_SAME_ENDING_SECONDS = 2  # a batch system sends several signals for one


class Supervisor:
    def __init__(self, child: Child, fleet: Fleet, options: RunOptions, keepsakes: Keepsakes):
        self._child, self._fleet, self._options = child, fleet, options
        self._keepsakes = keepsakes
        self._worlds = Worlds(child, fleet, options, keepsakes, self._on_ready)
        self._crashes = CrashWatch(child, fleet, options, self._worlds)
        self._closing = Closing(child, fleet, options, self._worlds)
        self._interrupted_at = -math.inf
        self._next_glance = 0.0
        self._deadline = child.began + (options.timeout or math.inf)
        self._held_world: str | None = None
        self.jobs = self._worlds.jobs
        self.on_ready: Callable[[], None] = lambda: None  # the job waits for a debugger
        child.on_signal = self._on_signal

    @property
    def notes(self) -> list[str]:
        first, *others = self._fleet.ask("unmatched_sites")
        unused = [site for site in first if all(site in other for other in others)]
        notes = [
            f"no request was posted at {site}, so nothing was watched there" for site in unused
        ]
        return notes + self._crashes.notes + self._worlds.remarks + self._fleet.problems

    def _on_ready(self) -> None:
        self.on_ready()

    def tell_notes(self, notes: Iterable[str]) -> None:
        """Those that have not been told yet."""
        self._worlds.notes.tell(notes)

    def _follow_start(self, world: World, beat: Beat) -> None:
        """Only a script's first job is for the debugger."""
        waiting = [pulse for pulse in beat.ranks if pulse.waiting != "none"]
        self._held_world = self._held_world or world.name
        if self._held_world != world.name:
            self._fleet.ask("start", world.name, [pulse.rank for pulse in waiting])
        elif waiting and len(waiting) >= waiting[0].size:
            self._worlds.on_ready()

    def _on_signal(self, number: int, job_has_it: bool) -> None:
        if number == signal.SIGCONT:
            for world in self._worlds.running.values():
                world.vigil.begin_again()
        is_news = time.monotonic() > self._interrupted_at + _SAME_ENDING_SECONDS
        if number in ENDINGS and is_news and not self._child.was_ended:
            self._report_at_signal(signal.Signals(number).name, job_has_it)
            self._interrupted_at = time.monotonic()

    def _report_at_signal(self, name: str, job_has_it: bool) -> None:
        """The report comes first: at a time limit, SIGKILL is soon to follow.

        A program may catch the signal and go on to a proper end, which then counts instead.
        """
        self._worlds.is_interrupted = self._keepsakes.is_cut_short = True
        beats = self._closing.followed(self._fleet.pulses())
        worlds = [self._worlds.get(one) for one, beat in beats.items() if beat.ranks]
        for world in worlds:
            self._worlds.cut_short(world, beats[world.name], name, True)
        if not worlds and name == "SIGTERM" and not self._options.held_start:
            self._worlds.remarks.append("no rank was seen running at SIGTERM")
        self._worlds.save()
        # gdb would take from the ranks the little time that their launcher leaves them.
        if worlds and not (job_has_it or self._options.held_start):
            beats = self._fleet.pulses()
            for world in worlds:
                if world.last_word and not (world.crash or world.verdict):
                    world.vigil.add_stacks(world.last_word, beats.get(world.name, Beat([])))
                    world.tell(world.last_word)
            self._worlds.save()
        self._closing.thaw(worlds)

    def _examine_abort(self, world: World) -> None:
        world.last_word = finish_job(self._fleet.read(world.name, "all", hold=True, inside=True))
        world.tell(world.last_word)
        self._worlds.examine(world, world.last_word)

    def _guilty_instruction(self, world: World, beat: Beat) -> Job | None:
        held = any(pulse.held for pulse in beat.ranks)
        if not held or world.verdict:
            return world.verdict if held else None
        time.sleep(GATHER_SECONDS)
        job = self._worlds.snapshot(world)
        if any(f.severity == "error" and f.variant == "instruction" for f in job.findings):
            return job
        if any(rank.aborted for rank in job.ranks) and not world.is_examined:
            self._examine_abort(world)
        self._fleet.ask("release_watched", world.name)  # or it was a library's own doing
        return None

    def _follow(self, world: World, beat: Beat) -> None:
        if any(pulse.crashing for pulse in beat.ranks):
            return self._crashes.follow(world)
        if any(pulse.waiting != "none" for pulse in beat.ranks):
            return self._follow_start(world, beat)
        is_wedged = any(pulse.wedged for pulse in beat.ranks)
        world.wedged_since = min(world.wedged_since, time.monotonic()) if is_wedged else math.inf
        if world.verdict and world.verdict is world.so_far:
            return None
        verdict = self._guilty_instruction(world, beat) or world.vigil.deadlock(beat)
        is_new, world.verdict = verdict and not world.verdict, verdict
        if verdict and is_new and not world.crash:
            world.tell(verdict)
            self._worlds.examine_hang(world, verdict)
            self._worlds.offer()
        elif not verdict and (stalled := world.vigil.stall(self._options.stall_after)):
            world.tell(stalled)
            if any(found.severity == "error" for found in stalled.findings):
                self._keep(world, stalled)

    def _keep(self, world: World, job: Job) -> None:
        """A job that has an error, but can go on."""
        is_first, world.so_far = not world.so_far, job
        if self._options.stop_on_error:
            world.verdict, world.is_frozen = job, self._options.hold
            if world.is_frozen:
                self._fleet.send(world.name, signal.SIGSTOP)
            self._worlds.examine_hang(world, job)
            self._worlds.offer()
            return
        self._fleet.add_setting(world.name, job)
        if world.last_word:
            world.teller.restore(world.last_word)
        self._worlds.save()
        if is_first:
            self._keepsakes.say_saved_so_far()

    def _look_out(self) -> bool:
        """For errors and blind spots in the jobs that run on. Whether one has to end for it."""
        began = time.process_time()
        if (
            time.monotonic() < self._next_glance
            or self._options.held_start
            or not self._worlds.running
        ):
            return False
        novelties = self._fleet.novelties()
        shortest = 0 if self._options.stop_on_error else _GLANCE_SECONDS
        pause = min(_PAUSES_PER_GLANCE * (time.process_time() - began), _LONGEST_PAUSE)
        self._next_glance = time.monotonic() + max(pause, shortest)
        must_end = False
        for name, novelty in novelties.items():
            world = self._worlds.running.get(name)
            # A hang is better told in one piece with its cause.
            if not world or world.crash or world.verdict or world.vigil.may_soon_prove:
                continue
            if job := world.lookout.look(novelty, self._worlds.notes.blind_spots):
                self._worlds.notes.tell_blind_spots(job)
                errors = [found for found in job.findings if found.severity == "error"]
                if world.teller.tell(errors, is_early=True):
                    world.teller.restore(job)
                    self._keep(world, job)
                    must_end |= bool(world.verdict)
        return must_end

    def _next_look(self, beats: Collection[Beat], cost: float) -> float:
        """Until when a job that stays calm needs no closer look."""
        is_running = beats and all(beat.is_running for beat in beats)
        if (
            not is_running
            or self._closing.is_busy
            or self._options.level == "watch"
            or any(w.vigil.is_still or w.verdict for w in self._worlds.running.values())
        ):
            return 0
        return time.monotonic() + min(_CALM_PAUSES_PER_LOOK * cost, _LONGEST_CALM)

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = shortest = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        next_look = 0.0
        while not self._child.wait(min(pause, max(self._deadline - time.monotonic(), 0))):
            if time.monotonic() >= self._deadline:
                self._closing.time_out()
                break
            self._worlds.save_if_due()
            is_early = time.monotonic() < next_look
            if is_early and all(self._fleet.ask("is_calm")) and not self._look_out():
                pause = shortest
                continue
            began = time.process_time()
            beats = self._fleet.pulses()
            cost = time.process_time() - began
            pause = min(max(shortest, _PAUSES_PER_LOOK * cost), _LONGEST_PAUSE)
            self._attend(beats)
            if self._child.was_ended:
                break
            next_look = self._next_look(beats.values(), cost)
            if is_early:  # it may just have got stuck, which takes a second look to tell
                pause, next_look = _ANSWER_SECONDS, 0
        if not self._child.was_ended:
            self._collect_all()
        while self._closing.is_busy:
            self._closing.advance(self._fleet.pulses(connecting=False))
            time.sleep(_ANSWER_SECONDS)
        self._crashes.tell_of_helpers(True)

    def _attend(self, beats: Mapping[str, Beat]) -> None:
        running = []
        for name, beat in self._closing.followed(beats).items():
            if not beat.is_over:
                running.append(self._worlds.get(name))
                self._follow(running[-1], beat)
            elif beat.ranks and not beat.is_damaged:
                self._worlds.collect_ended(name, beat)
        self._look_out()
        self._crashes.tell_of_helpers(False)
        self._closing.advance(beats)
        self._closing.end_what_must(running)

    def _collect_all(self) -> None:
        for name, beat in self._closing.followed(self._fleet.pulses(connecting=False)).items():
            if any(pulse.crashing for pulse in beat.ranks):
                self._crashes.follow(self._worlds.get(name))
            self._worlds.collect_ended(name, beat)
