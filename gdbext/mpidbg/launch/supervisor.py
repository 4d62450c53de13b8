"""Follows the MPI jobs of the user's command while it runs. A script may start thousands."""

from __future__ import annotations

import math
import os
import re
import signal
import time
from collections.abc import Callable, Collection

from ..analysis.structures import queue_notes
from ..model import Finding, Job
from ..read import procfs
from ..render.findings import findings_lines
from ..snapshot import finish_job
from .child import Child
from .ending import end_command
from .fleet import Fleet
from .keepsakes import Keepsakes
from .node import Beat, Stacks
from .options import RunOptions
from .output import say, warn
from .scripts import run_scripts
from .vigil import Vigil

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 0.01
_PAUSES_PER_LOOK = 20
_LONGEST_PAUSE = 1
_CALM_PAUSES_PER_LOOK = 500
_LONGEST_CALM = 5
# For the other ranks to reach the same instruction, so that one finding names them all.
_GATHER_SECONDS = 0.2
_LAUNCHER_SECONDS = 10
_OUTLIVED_SECONDS = 1  # after a helper's crash, for the command to fail with it
_WEDGED_SECONDS = 2
_MOST_HELPER_CRASHES = 5


def _identity(finding: Finding) -> object:
    places = (where.site.place for where in finding.locations if where.role != "meanwhile")
    return finding.kind, finding.severity, *places


class _World:
    """What we know of one MPI job from poll to poll."""

    def __init__(self, fleet: Fleet, name: str) -> None:
        self.name = name
        self.vigil = Vigil(fleet, name)
        self.told: set[object] = set()
        self.verdict: Job | None = None  # why it must end
        self.last_word: Job | None = None  # as it stood when it was told to end
        self.crash: Job | None = None  # as it stood at its first crash
        self.is_examined = False  # the user's scripts have seen it
        self.wedged_since = math.inf

    def tell(self, job: Job) -> None:
        """Each finding once, though a job may be looked at many times."""
        fresh = [found for found in job.findings if _identity(found) not in self.told]
        self.told.update(map(_identity, fresh))
        warn(findings_lines(fresh))


class Supervisor:
    def __init__(self, child: Child, fleet: Fleet, options: RunOptions, keepsakes: Keepsakes):
        self._child, self._fleet, self._options = child, fleet, options
        self._keepsakes = keepsakes
        self._worlds: dict[str, _World] = {}
        self._untold: list[tuple[float, _World, Job]] = []  # helpers' crashes, and when they came
        self._helper_crashes = 0
        self._interrupted = False
        self._aborted_at = math.inf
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
        return notes + self._fleet.problems

    def _world(self, name: str) -> _World:
        if name not in self._worlds:
            self._worlds[name] = _World(self._fleet, name)
        return self._worlds[name]

    def _snapshot(self, world: _World) -> Job:
        job = self._fleet.read(world.name)
        job.interrupted = self._interrupted
        return finish_job(job)

    def _save(self) -> None:
        worlds = self._worlds.values()
        current = (world.crash or world.last_word or world.verdict for world in worlds)
        self._keepsakes.save_early([*self.jobs, *filter(None, current)])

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

    def _collect(self, world: _World, is_over: bool) -> None:
        stuck = world.verdict if world.verdict and world.verdict.deadlocked else None
        job = world.crash or world.last_word or stuck or self._snapshot(world)
        if not job.survived:
            world.tell(job)
        if job.findings and not job.setting:
            self._fleet.add_setting(world.name, job)
        if self.jobs and not self.jobs[-1].findings:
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
        self._collect(world, beat.is_over)

    def _interrupted_look(self, world: _World) -> Job:
        if self._options.held_start:
            return self._snapshot(world)
        return world.vigil.last_look("none", interrupted=True)

    def _on_signal(self, number: int) -> None:
        """The report comes first: at a time limit, SIGKILL is soon to follow."""
        if number not in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) or self._interrupted:
            return
        self._interrupted = self._keepsakes.is_cut_short = True
        beats = self._fleet.pulses()
        for world in map(self._world, beats):
            # A program may catch the signal and go on to a proper end, which then counts instead.
            world.last_word = world.crash or world.verdict or self._interrupted_look(world)
            world.tell(world.last_word)
        self._save()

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
        errors = (found for found in job.findings if found.severity == "error")
        if any(
            where.role in ("written", "read", "accessed")
            for f in errors
            for where in f.locations[:1]
        ):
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
        verdict = self._guilty_instruction(world, beat) or world.vigil.deadlock(beat)
        is_new, world.verdict = verdict and not world.verdict, verdict
        if verdict and is_new and not world.crash:
            world.tell(verdict)
            self._examine_hang(world, verdict)
            self._offer()
        elif not verdict and (stalled := world.vigil.stall(self._options.stall_after)):
            world.tell(stalled)

    def _reason_to_end(self, running: list[_World]) -> str | None:
        verdicts = [world.verdict for world in running]
        # A job that can still move is never ended for another's deadlock.
        is_over = all(verdicts) or any(job and not job.deadlocked for job in verdicts)
        if running and is_over and not self._options.hold:
            return "; --hold would keep it for `mpidbg attach`"
        if running and all(time.monotonic() > w.wedged_since + _WEDGED_SECONDS for w in running):
            return ", whose crashed process hangs in its signal handler"
        if not running and self._launcher_is_stuck():
            return ", whose launcher hangs though every rank has ended"
        if time.monotonic() > self._child.began + (self._options.timeout or math.inf):
            return f" at its --timeout of {self._options.timeout:g} s"
        return None

    def _next_look(self, beats: Collection[Beat], cost: float) -> float:
        """Until when a job that stays calm needs no closer look."""
        is_running = beats and all(beat.is_running for beat in beats)
        if (
            not is_running
            or self._options.level == "watch"
            or any(w.vigil.is_still for w in self._worlds.values())
        ):
            return 0
        return min(
            time.monotonic() + min(_CALM_PAUSES_PER_LOOK * cost, _LONGEST_CALM),
            self._child.began + (self._options.timeout or math.inf),
        )

    def run(self) -> None:
        """Returns once the command has ended, with its jobs in `jobs`."""
        pause = shortest = _ANSWER_SECONDS if self._options.watch_sites else _POLL_SECONDS
        next_look = 0.0
        while not self._child.wait(pause):
            # What we take from one rank's core, all the others wait for.
            is_early = time.monotonic() < next_look
            if is_early and all(self._fleet.ask("is_calm")):
                pause = shortest
                continue
            running = []
            began = time.process_time()
            beats = self._fleet.pulses()
            cost = time.process_time() - began
            pause = min(max(shortest, _PAUSES_PER_LOOK * cost), _LONGEST_PAUSE)
            for name, beat in beats.items():
                if not beat.is_over:
                    running.append(self._world(name))
                    self._follow(running[-1], beat)
                elif beat.ranks and not beat.is_damaged:
                    self._collect_ended(name, beat)
            next_look = self._next_look(beats.values(), cost)
            if is_early:  # it may just have got stuck, which takes a second look to tell
                pause, next_look = _ANSWER_SECONDS, 0
            self._tell_of_helpers(False)
            if reason := self._reason_to_end(running):
                self._end(running, reason)
                break
        else:
            for name, beat in self._fleet.pulses(connecting=False).items():
                if any(pulse.crashing for pulse in beat.ranks):
                    self._follow_crash(self._world(name))
                self._collect_ended(name, beat)
        self._tell_of_helpers(True)

    def _launcher_is_stuck(self) -> bool:
        """Open MPI 4.1's mpirun can hang when one rank aborts just as the others finalize."""
        return time.monotonic() > self._aborted_at + _LAUNCHER_SECONDS and bool(
            re.match(
                r"orterun|mpirun|mpiexec", os.path.basename(procfs.executable(self._child.pid))
            )
        )

    def _end(self, running: list[_World], why: str) -> None:
        self._interrupted = self._keepsakes.is_cut_short = True
        for world in running:
            if not (world.crash or world.verdict):
                world.last_word = world.vigil.last_look("outside", is_ending=True)
                world.tell(world.last_word)
                self._examine_hang(world, world.last_word)
            world.last_word = world.verdict or world.last_word
            self._collect(world, is_over=False)
        self._save()
        say(f"ending the job{why}")

        def let_aborts_pass() -> None:
            """As from a handler of SIGTERM."""
            for world in running if self._options.cores or self._options.scripts else ():
                if not world.verdict or world.verdict.deadlocked:
                    self._fleet.local.release_watched(world.name)

        end_command(self._child, self._fleet.local.jobs.values(), let_aborts_pass)
        self._fleet.ask("end")
