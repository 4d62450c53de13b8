"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping

from ..analysis.structures import queue_notes
from ..model import Job
from ..read import procfs
from ..render.findings import findings_lines
from ..snapshot import finish_job
from .child import ENDINGS, Child
from .ending import Ending, announce_timeout, end_command
from .fleet import Fleet
from .keepsakes import Keepsakes
from .launchers import is_launcher
from .lookout import Lookout
from .node import Beat, Stacks
from .options import RunOptions
from .output import say, warn
from .scripts import run_scripts
from .telling import Notes, Teller, blind_spots_of
from .ties import tied_to
from .vigil import Vigil

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
_PAUSES_PER_LOOK = 20
_LONGEST_PAUSE = 1
_CALM_PAUSES_PER_LOOK = 1000
_LONGEST_CALM = 5
# For the other ranks to reach the same instruction, so that one finding names them all.
_GATHER_SECONDS = 0.2
_LAUNCHER_SECONDS = 10
_OUTLIVED_SECONDS = 1  # after a helper's crash, for the command to fail with it
_WEDGED_SECONDS = 2
_MOST_HELPER_CRASHES = 5
_GLANCE_SECONDS, _PAUSES_PER_GLANCE = 0.25, 1000
_TIES_SECONDS = 2
_SAVE_SECONDS, _PAUSES_PER_SAVE = 0.5, 20
_SAME_ENDING_SECONDS = 2  # a batch system sends several signals for one


class _World:
    """What we know of one MPI job from poll to poll."""

    def __init__(self, fleet: Fleet, name: str) -> None:
        self.name = name
        self.vigil = Vigil(fleet, name)
        self.lookout = Lookout(fleet, name, self.vigil)
        self.teller = Teller()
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
        self.teller.tell(job.findings)
        self.teller.restore(job)


class Supervisor:
    def __init__(self, child: Child, fleet: Fleet, options: RunOptions, keepsakes: Keepsakes):
        self._child, self._fleet, self._options = child, fleet, options
        self._keepsakes = keepsakes
        self._worlds: dict[str, _World] = {}
        self._untold: list[tuple[float, _World, Job]] = []  # helpers' crashes, and when they came
        self._helper_crashes = 0
        self._endings: list[Ending] = []
        self._notes = Notes()
        self._interrupted = False
        self._interrupted_at = -math.inf
        self._next_glance = 0.0
        self._save_at, self._save_seconds = math.inf, 0.0
        self._deadline = child.began + (options.timeout or math.inf)
        self._aborted_at = math.inf
        self._remarks: list[str] = []
        self._held_world: str | None = None
        self.jobs: list[Job] = []
        self.on_ready: Callable[[], None] = lambda: None  # the job waits for a debugger
        child.on_signal = self._on_signal

    @property
    def notes(self) -> list[str]:
        first, *others = self._fleet.ask("unmatched_sites")
        unused = [site for site in first if all(site in other for other in others)]
        notes = [
            f"no request was posted at {site}, so nothing was watched there" for site in unused
        ]
        if (more := self._helper_crashes - _MOST_HELPER_CRASHES) > 0:
            notes.append(f"{more} more processes crashed, which were not looked at")
        return notes + self._remarks + self._fleet.problems

    def tell_notes(self, notes: Iterable[str]) -> None:
        """Those that have not been told yet."""
        self._notes.tell(notes)

    def _world(self, name: str) -> _World:
        if name not in self._worlds:
            self._worlds[name] = _World(self._fleet, name)
        return self._worlds[name]

    def _snapshot(self, world: _World) -> Job:
        job = self._fleet.read(world.name)
        job.interrupted = self._interrupted or self._child.is_told_to_end
        return finish_job(job)

    def _save(self) -> None:
        began = time.monotonic()
        current = (world.report for world in self._worlds.values())
        self._keepsakes.save_early([*self.jobs, *filter(None, current)])
        self._save_at, self._save_seconds = math.inf, time.monotonic() - began

    def _save_soon(self) -> None:
        """A script may have thousands of jobs that fail, or be about to end."""
        pause = max(_SAVE_SECONDS, _PAUSES_PER_SAVE * self._save_seconds)
        self._save_at = min(self._save_at, time.monotonic() + pause)

    def _examine(self, world: _World, job: Job) -> None:
        """After a crash or a hang, while the ranks are still there. The report comes first."""
        self._fleet.add_setting(world.name, job)
        self._save()
        if not world.is_examined:
            world.is_examined = True
            if self._options.cores and any(rank.alive for rank in job.ranks):
                self._keepsakes.dump_cores(self._fleet, world.name, job)
            if self._options.scripts:
                with self._child.interruptible():
                    run_scripts(self._options.scripts, job)
        self._fleet.ask("let_go")

    def _examine_hang(self, world: _World, job: Job) -> None:
        """Adds what took too long for the verdict itself."""
        stacks: Stacks = "all" if self._options.cores or self._options.scripts else "none"
        closer = {r.rank: r for r in self._fleet.read(world.name, stacks, True, inside=True).ranks}
        for rank in (rank for rank in job.ranks if rank.rank in closer):
            rank.internals = closer[rank.rank].internals
            rank.threads = closer[rank.rank].threads if stacks == "all" else rank.threads
        job.notes += queue_notes(job)
        self._examine(world, job)

    def _offer(self) -> None:
        if self._options.hold:
            self.on_ready()
        if self._options.hold and not self._options.held_start:
            say(f"the job is held for you: mpidbg attach {os.getpid()}")

    def _follow_start(self, world: _World, beat: Beat) -> None:
        """Only a script's first job is for the debugger."""
        waiting = [pulse for pulse in beat.ranks if pulse.waiting != "none"]
        self._held_world = self._held_world or world.name
        if self._held_world != world.name:
            self._fleet.ask("start", world.name, [pulse.rank for pulse in waiting])
        elif waiting and len(waiting) >= waiting[0].size:
            self.on_ready()

    @staticmethod
    def _adds_to_report(job: Job, others: Iterable[Job]) -> bool:
        """A clean world is kept only for a blind spot that no other has."""
        spots = blind_spots_of(job).keys()
        return bool(
            job.findings or (spots and spots - {s for o in others for s in blind_spots_of(o)})
        )

    def _collect(self, world: _World, is_over: bool) -> None:
        stuck = world.verdict if world.verdict and world.verdict.deadlocked else None
        job = world.crash or world.last_word or stuck or self._snapshot(world)
        if not job.survived:
            world.tell(job)
        self._notes.tell_blind_spots(job)
        if job.findings and not job.setting:
            self._fleet.add_setting(world.name, job)
        if job.findings:
            self._save_soon()
        if self.jobs and not self._adds_to_report(self.jobs[-1], [*self.jobs[:-1], job]):
            job.notes[:0] = dict.fromkeys(self.jobs.pop().notes)
        self.jobs.append(job)
        aborted = any(rank.aborted or rank.crash for rank in job.ranks) and not job.survived
        self._aborted_at = time.monotonic() if aborted else math.inf
        del self._worlds[world.name]
        if not world.is_examined and any(found.kind == "crash" for found in job.findings):
            self._examine(world, job)
        if is_over:
            self._fleet.ask("forget", world.name)

    def _collect_ended(self, name: str, beat: Beat) -> None:
        world = self._world(name)
        if beat.is_finalized:
            world.last_word = None
        elif not world.last_word and (self._child.is_told_to_end or beat.was_signalled):
            # A batch system's signal reaches the ranks before it reaches us, or only them.
            self._cut_short(world, beat, "a signal to end", True)
        self._collect(world, beat.is_over)

    def _cut_short(self, world: _World, beat: Beat, occasion: str, is_signalled: bool) -> None:
        self._keepsakes.is_cut_short = True
        if world.crash or world.verdict:
            world.last_word = world.crash or world.verdict
            return
        if self._options.held_start and is_signalled:
            world.last_word = self._snapshot(world)
        else:
            world.vigil.poll(beat)
            world.last_word = world.vigil.last_look(occasion, is_signalled)
        world.teller.forget("stall")
        stalls = [found for found in world.last_word.findings if found.kind == "stall"]
        world.teller.tell([found for found in world.last_word.findings if found.kind != "stall"])
        world.teller.tell(stalls, is_early=True)
        world.teller.restore(world.last_word)

    def _followed(self, beats: Mapping[str, Beat]) -> dict[str, Beat]:
        """Without the worlds that we are ending, whose reports are final."""
        ending = {name for ending in self._endings for name in ending.worlds}
        return {name: beat for name, beat in beats.items() if name not in ending}

    def _on_signal(self, number: int, job_has_it: bool) -> None:
        if number == signal.SIGCONT:
            for world in self._worlds.values():
                world.vigil.begin_again()
        is_news = time.monotonic() > self._interrupted_at + _SAME_ENDING_SECONDS
        if number in ENDINGS and is_news and not self._child.was_ended:
            self._report_at_signal(signal.Signals(number).name, job_has_it)
            self._interrupted_at = time.monotonic()

    def _report_at_signal(self, name: str, job_has_it: bool) -> None:
        """The report comes first: at a time limit, SIGKILL is soon to follow.

        A program may catch the signal and go on to a proper end, which then counts instead.
        """
        self._interrupted = self._keepsakes.is_cut_short = True
        beats = self._followed(self._fleet.pulses())
        worlds = [self._world(one) for one, beat in beats.items() if beat.ranks]
        for world in worlds:
            self._cut_short(world, beats[world.name], name, True)
        if not worlds and name == "SIGTERM" and not self._options.held_start:
            self._remarks.append("no rank was seen running at SIGTERM")
        self._save()
        # gdb would take from the ranks the little time that their launcher leaves them.
        if worlds and not (job_has_it or self._options.held_start):
            beats = self._fleet.pulses()
            for world in worlds:
                if world.last_word and not (world.crash or world.verdict):
                    world.vigil.add_stacks(world.last_word, beats.get(world.name, Beat([])))
                    world.tell(world.last_word)
            self._save()
        self._thaw(worlds)

    def _thaw(self, worlds: Iterable[_World]) -> None:
        for world in worlds:
            if world.is_frozen:
                self._fleet.ask("send", world.name, signal.SIGCONT)

    def _is_helper(self, job: Job) -> bool:
        """It has no MPI and is not the command itself, so whoever started it may not mind."""
        pids = {rank.pid for rank in job.ranks}
        has_mpi = any(rank.phase != "unrecorded" for rank in job.ranks)
        return job.is_ranks_child or not (
            has_mpi or self._child.pid in pids or self._child.status is not None
        )

    def _first_crash(self, world: _World) -> Job:
        job = self._fleet.read(world.name)
        self._helper_crashes += self._is_helper(job)
        if self._is_helper(job) and self._helper_crashes > _MOST_HELPER_CRASHES:
            world.crash = Job([])
            return job
        time.sleep(_GATHER_SECONDS)
        self._fleet.pulses()
        world.crash = job = self._fleet.read(world.name, "all", hold=True, inside=True)
        job.survived = self._is_helper(job) and not self._options.hold
        finish_job(job)
        if job.survived:
            self._untold.append((time.monotonic(), world, job))
        else:
            world.tell(job)
        self._examine(world, job)
        self._offer()
        return job

    def _later_crashes(self, world: _World, first: Job) -> Job:
        job = self._fleet.read(world.name)
        known = {rank.rank: rank for rank in first.ranks}
        if fresh := [
            r for r in job.ranks if r.crash and not getattr(known.get(r.rank), "crash", None)
        ]:
            known.update((rank.rank, rank) for rank in fresh)
            first.ranks = [known[number] for number in sorted(known)]
            finish_job(first)
            if not first.survived:
                world.tell(first)
        return job

    def _follow_crash(self, world: _World) -> None:
        job = self._later_crashes(world, world.crash) if world.crash else self._first_crash(world)
        if self._interrupted or not self._options.hold:
            self._fleet.ask("release_crashed", world.name, [r.rank for r in job.ranks if r.crash])

    def _tell_of_helpers(self, has_ended: bool) -> None:
        """A helper's crash is an error only if the command fails."""
        for job in self.jobs if has_ended and self._child.status else ():
            if job.survived and not job.is_ranks_child:
                job.survived = False
                finish_job(job)
                if all(job is not untold for _, _, untold in self._untold):
                    warn(findings_lines(job.findings))
        while self._untold and (
            has_ended or self._untold[0][0] < time.monotonic() - _OUTLIVED_SECONDS
        ):
            _, world, job = self._untold.pop(0)
            world.tell(job)

    def _examine_abort(self, world: _World) -> None:
        world.last_word = finish_job(self._fleet.read(world.name, "all", hold=True, inside=True))
        world.tell(world.last_word)
        self._examine(world, world.last_word)

    def _guilty_instruction(self, world: _World, beat: Beat) -> Job | None:
        held = any(pulse.held for pulse in beat.ranks)
        if not held or world.verdict:
            return world.verdict if held else None
        time.sleep(_GATHER_SECONDS)
        job = self._snapshot(world)
        if any(f.severity == "error" and f.variant == "instruction" for f in job.findings):
            return job
        if any(rank.aborted for rank in job.ranks) and not world.is_examined:
            self._examine_abort(world)
        self._fleet.ask("release_watched", world.name)  # or it was a library's own doing
        return None

    def _follow(self, world: _World, beat: Beat) -> None:
        if any(pulse.crashing for pulse in beat.ranks):
            return self._follow_crash(world)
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
            self._examine_hang(world, verdict)
            self._offer()
        elif not verdict and (stalled := world.vigil.stall(self._options.stall_after)):
            world.tell(stalled)
            if any(found.severity == "error" for found in stalled.findings):
                self._keep(world, stalled)

    def _keep(self, world: _World, job: Job) -> None:
        """A job that has an error, but can go on."""
        is_first, world.so_far = not world.so_far, job
        if self._options.stop_on_error:
            world.verdict, world.is_frozen = job, self._options.hold
            if world.is_frozen:
                self._fleet.ask("send", world.name, signal.SIGSTOP)
            self._examine_hang(world, job)
            self._offer()
            return
        self._fleet.add_setting(world.name, job)
        if world.last_word:
            world.teller.restore(world.last_word)
        self._save()
        if is_first:
            self._keepsakes.say_saved_so_far()

    def _look_out(self) -> bool:
        """For errors and blind spots in the jobs that run on. Whether one has to end for it."""
        began = time.process_time()
        if time.monotonic() < self._next_glance or self._options.held_start or not self._worlds:
            return False
        novelties = self._fleet.novelties()
        shortest = 0 if self._options.stop_on_error else _GLANCE_SECONDS
        pause = min(_PAUSES_PER_GLANCE * (time.process_time() - began), _LONGEST_PAUSE)
        self._next_glance = time.monotonic() + max(pause, shortest)
        must_end = False
        for name, novelty in novelties.items():
            world = self._worlds.get(name)
            # A hang is better told in one piece with its cause.
            if not world or world.crash or world.verdict or world.vigil.may_soon_prove:
                continue
            if job := world.lookout.look(novelty, self._notes.blind_spots):
                self._notes.tell_blind_spots(job)
                errors = [found for found in job.findings if found.severity == "error"]
                if world.teller.tell(errors, is_early=True):
                    world.teller.restore(job)
                    self._keep(world, job)
                    must_end |= bool(world.verdict)
        return must_end

    def _reason_to_end(self, world: _World) -> str | None:
        if world.verdict and not self._options.hold:
            what = ", which is deadlocked" if world.verdict.deadlocked and world.so_far else ""
            what = " at its first error" if world.verdict is world.so_far else what
            return f"{what}; --hold would keep it for `mpidbg attach`"
        return ", whose crashed process hangs in its signal handler" if world.is_wedged else None

    def _end_what_must(self, running: list[_World]) -> None:
        for world in running:
            reason = self._reason_to_end(world)
            if not reason or world.name not in self._worlds or time.monotonic() < world.next_ties:
                continue
            names = [one.name for one in running if one.name in self._worlds]
            tied = [self._worlds[name] for name in sorted(tied_to(world.name, names, self._fleet))]
            world.next_ties = time.monotonic() + _TIES_SECONDS
            # A job that can still move is never ended for another's deadlock.
            is_asked = world.verdict and not world.verdict.deadlocked
            if is_asked or all(map(self._reason_to_end, tied)):
                self._end_worlds(tied, reason)

    def _next_look(self, beats: Collection[Beat], cost: float) -> float:
        """Until when a job that stays calm needs no closer look."""
        is_running = beats and all(beat.is_running for beat in beats)
        if (
            not is_running
            or self._endings
            or self._options.level == "watch"
            or any(w.vigil.is_still or w.verdict for w in self._worlds.values())
        ):
            return 0
        return time.monotonic() + min(_CALM_PAUSES_PER_LOOK * cost, _LONGEST_CALM)

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = shortest = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        next_look = 0.0
        while not self._child.wait(min(pause, max(self._deadline - time.monotonic(), 0))):
            if time.monotonic() >= self._deadline:
                self._time_out()
                break
            if time.monotonic() >= self._save_at:
                self._save()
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
        while self._endings:
            self._advance_endings(self._fleet.pulses(connecting=False))
            time.sleep(_ANSWER_SECONDS)
        self._tell_of_helpers(True)

    def _attend(self, beats: Mapping[str, Beat]) -> None:
        running = []
        for name, beat in self._followed(beats).items():
            if not beat.is_over:
                running.append(self._world(name))
                self._follow(running[-1], beat)
            elif beat.ranks and not beat.is_damaged:
                self._collect_ended(name, beat)
        self._look_out()
        self._tell_of_helpers(False)
        self._advance_endings(beats)
        self._end_what_must(running)
        if not running and not self._child.was_ended and self._launcher_is_stuck():
            say("ending the job, whose launcher hangs though every rank has ended")
            self._end_command([])

    def _collect_all(self) -> None:
        for name, beat in self._followed(self._fleet.pulses(connecting=False)).items():
            if any(pulse.crashing for pulse in beat.ranks):
                self._follow_crash(self._world(name))
            self._collect_ended(name, beat)

    def _launcher_is_stuck(self) -> bool:
        """Open MPI 4.1's mpirun can hang when one rank aborts just as the others finalize."""
        return (
            time.monotonic() > self._aborted_at + _LAUNCHER_SECONDS
            and os.path.basename(procfs.executable(self._child.pid)) == "orterun"
        )

    def _close(self, worlds: Iterable[_World], occasion: str) -> None:
        """Makes their reports final, before they are ended."""
        beats = self._fleet.pulses()
        for world in worlds:
            self._cut_short(world, beats.get(world.name, Beat([])), occasion, False)
            if world.last_word and not (world.crash or world.verdict):
                self._examine_hang(world, world.last_word)
            self._collect(world, is_over=False)
        self._save()

    def _time_out(self) -> None:
        running = []
        for name, beat in self._followed(self._fleet.pulses()).items():
            if not beat.is_over:
                running.append(self._world(name))
            elif beat.ranks:
                self._collect_ended(name, beat)
        if not running:
            self._remarks.append("no rank was seen running at the --timeout")
        self._close(running, "its --timeout")
        announce_timeout(self._child, self._options.timeout)
        self._end_command(running)

    def _end_worlds(self, worlds: list[_World], reason: str) -> None:
        launches = [self._fleet.launch(world.name) for world in worlds]
        launchers = {pid for launch in launches for pid in launch.local_launchers}
        is_all = len(worlds) == len(self._worlds) and not self._endings
        self._close(worlds, "another's error")
        say(f"ending the job{reason}")
        if is_all and launchers <= {self._child.pid} and is_launcher(self._child.pid):
            self._end_command(worlds)
        else:
            self._aborted_at = math.inf
            self._endings.append(Ending(self._fleet, [world.name for world in worlds], launchers))

    def _advance_endings(self, beats: Mapping[str, Beat]) -> None:
        for ending in [*self._endings]:
            living = [name for name in ending.worlds if not beats.get(name, Beat([])).is_over]
            for name in living:  # a handler of SIGTERM may abort or crash, and wait for us
                self._fleet.ask("release_aborting", name)
                self._fleet.ask("release_crashed", name, [p.rank for p in beats[name].ranks])
            if ending.advance(bool(living)):
                self._endings.remove(ending)
                for name in ending.worlds:
                    self._fleet.ask("forget", name)

    def _end_command(self, worlds: list[_World]) -> None:
        def let_aborts_pass() -> None:
            """As from a handler of SIGTERM."""
            for world in worlds if self._options.cores or self._options.scripts else ():
                self._fleet.local.release_aborting(world.name)

        self._thaw(worlds)
        end_command(self._child, self._fleet.local.jobs.values(), let_aborts_pass)
        self._fleet.ask("send", None, signal.SIGKILL)  # to the ranks that their launcher has left
