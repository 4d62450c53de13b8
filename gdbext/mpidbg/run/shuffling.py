"""`--shuffle`: tries other orders, and names the receive whose choice makes a run fail."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property

from .. import exit_status
from ..errors import MpidbgError
from ..model import Finding, kinds
from ..output import Reports, say, warn
from ..phrases import counted
from ..render.findings import finding_lines
from ..trace.choices import Choice, choices_in, write_choices
from ..trace.folder import Trace, prepare_folder
from ..trace.pending import save_inferred_matches
from ..trace.races import OtherChoice, other_choices, race_finding
from .options import Outcome, RunOnce, RunOptions, Steering
from .repeat import input_position, silently
from .steering import Runs, keep_trace, run_traced

_UNGUIDED_EVERY = 4  # runs, for the choices that the first run did not have
_MOST_TRIES, _SECONDS_FOR_MOMENT = 16, 30  # of the runs that narrow a race down


class ShuffledRuns(Runs):
    """With `--repeat`, the first run is a plain one, which shows where there is a choice."""

    def __init__(self, run_once: RunOnce, options: RunOptions) -> None:
        super().__init__(run_once, options)
        self._seed = options.steering.seed or 0
        self._input = input_position()
        self._runs = self._tries = 0
        self._outcome = Outcome(0)
        self._steering = options.steering  # of the latest run
        kept = options.steering.trace
        name = f"mpidbg-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}.trace"
        self._folder = kept or os.path.abspath(os.path.join(options.report_folder, name))
        self._is_kept = bool(kept)
        prepare_folder(self._folder)
        # Inside it, since all nodes can write there.
        self._scratch = tempfile.mkdtemp(dir=self._folder, prefix="shuffle-")
        self._first, self._guide, self._other = (
            tempfile.mkdtemp(dir=self._scratch) for _ in range(3)
        )
        say(f"shuffling with --seed {self._seed}")

    @cached_property
    def _plain(self) -> Trace:
        return Trace(self._first, "the first run")

    @cached_property
    def _choices(self) -> list[Choice]:
        return choices_in(self._plain)

    @property
    def _lines(self) -> list[Hashable]:
        return [*dict.fromkeys(choice.line for choice in self._choices)]

    @property
    def _is_plain(self) -> bool:
        """Whether the latest run is."""
        return self._runs == 1 and (self._options.repeat or 1) > 1

    def _next_steering(self) -> Steering:
        """An odd seed takes what comes last, which is the rarest order, so that is tried first."""
        base = replace(self._options.steering, seed=self._seed)
        if self._runs == 1:
            return replace(base, seed=None) if self._is_plain else base
        seed = 2 * self._seed + self._runs - 1
        if not self._choices or (self._runs - 1) % _UNGUIDED_EVERY == 0:
            return replace(base, seed=seed + (self._runs - 1) // _UNGUIDED_EVERY % 2)
        return replace(base, seed=seed, choices=self._guide)

    def __call__(self) -> int:
        self._runs += 1
        if self._runs == 2:
            for name in os.listdir(self._folder):
                if os.path.isfile(path := os.path.join(self._folder, name)):
                    os.rename(path, os.path.join(self._first, name))
            write_choices(self._guide, self._plain, self._choices)
        self._steering = self._next_steering()
        options = replace(self._options, steering=self._steering, defers_saving=True)
        self._outcome = run_traced(self._run_once, options, self._folder)
        return self._outcome.status

    def _fails(self, steering: Steering) -> bool | None:
        """None if the run proves nothing."""
        options = replace(
            self._options,
            reports=Reports(fail_on=self._options.reports.fail_on),
            steering=steering,
            defers_saving=True,
            hold=False,
            cores=False,
            scripts=(),
            report_folder=self._scratch,
        )
        outcome = silently(lambda: run_traced(self._run_once, options, self._other), self._input)
        if outcome.was_signalled:
            raise KeyboardInterrupt
        has_departed = any(f.kind == kinds.DIVERGENCE for job in outcome.jobs for f in job.findings)
        return None if has_departed else bool(outcome.status)

    def _replay_fails(self, folder: str) -> bool | None:
        return self._fails(replace(self._steering, seed=None, choices=None, replay=folder))

    def _fails_with(self, choices: Sequence[Choice]) -> bool:
        write_choices(self._guide, self._plain, choices)
        self._tries += 1
        return bool(self._fails(self._steering))

    def _narrowed(
        self, choices: list[Choice], key: Callable[[Choice], Hashable], most_tries: int
    ) -> list[Choice]:
        """Halves them by that key, for as long as shuffling one half alone fails too."""
        while len(keys := [*dict.fromkeys(map(key, choices))]) > 1 and self._tries < most_tries:
            later = {*keys[len(keys) // 2 :]}
            halves = (
                [one for one in choices if (key(one) in later) == side] for side in (True, False)
            )
            if not (half := next(filter(self._fails_with, halves), None)):
                break
            choices = half
        return choices

    def _guilty(self, others: list[OtherChoice]) -> list[OtherChoice]:
        """First the line, and then the moment, if the runs are short."""
        lines, last = {one.site.place for one in others}, max(one.moment for one in others)
        choices = [one for one in self._choices if one.line in lines and one.moment <= last]
        if len(others) == 1 or not self._steering.choices:
            return others
        choices.sort(key=lambda one: one.moment)
        choices = self._narrowed(choices, lambda one: one.line, _MOST_TRIES)
        affordable = int(_SECONDS_FOR_MOMENT / (self._plain.run.seconds or 1))
        choices = self._narrowed(choices, lambda one: one.moment, min(affordable, _MOST_TRIES))
        kept, moments = {one.line for one in choices}, {one.moment for one in choices}
        on_lines = [one for one in others if one.site.place in kept]
        return [one for one in on_lines if one.moment in moments] or on_lines or others

    def _race(self) -> Finding | None:
        """A run may also fail by chance, so the order counts only if replaying shows it to."""
        failed = Trace(self._folder)
        if not (others := other_choices(self._plain, failed)):
            say(
                "no message or request is known to have come in another order than in the first run"
            )
            return None
        say("checking whether the order of its messages made that run fail")
        save_inferred_matches(failed)
        if not self._replay_fails(self._folder) or self._replay_fails(self._first) is not False:
            say("it did not: replaying the two orders does not tell the runs apart")
            return None
        return race_finding(self._guilty(others), self._runs)

    def finish(self, status: int) -> int:
        outcome = self._outcome
        self._is_kept |= bool(status)
        try:
            race = None
            if status and self._runs > 1 and outcome.jobs and not outcome.was_signalled:
                race = self._race()
            if race and not self._options.suppressions.cover(race):
                outcome.jobs[0].findings.insert(0, race)
                warn(finding_lines(race))
                status = exit_status.FINDINGS
        except MpidbgError as error:
            say(f"the two runs cannot be compared: {error}")
        finally:
            outcome.save()
        if not status and self._runs > 1:
            say(f"{counted(len(self._lines), 'line')} had a choice in the first run")
        if self._is_kept:
            keep_trace(self._folder)
        if status:
            trace = Trace(self._folder, os.path.relpath(self._folder), checks_events=False)
            say(f"to run it again under gdb: {trace.replay_command()}")
        return status

    def close(self) -> None:
        shutil.rmtree(self._scratch if self._is_kept else self._folder, ignore_errors=True)
