"""Runs that are traced, replayed or shuffled: what comes before and after each."""

from __future__ import annotations

import contextlib
import os
import shlex
import time
from dataclasses import replace

from ..errors import MpidbgError, UsageError
from ..output import say
from ..trace.folder import Trace, clear_folder, prepare_folder, write_run
from ..trace.pending import save_inferred_matches
from .options import Outcome, RunOnce, RunOptions


def check_replay(options: RunOptions) -> None:
    """Before the job starts. A rank is left to itself where its trace ends."""
    steering = options.steering
    if not steering.replay:
        return
    trace = Trace(steering.replay, os.path.relpath(steering.replay))
    trace.require_ranks()
    problems = trace.problems()
    for job, ranks in trace.jobs.items():
        if len(ranks) < trace.size_of(job) or any(
            one.ending == "damaged" for one in ranks.values()
        ):
            raise MpidbgError(f"{problems[0]}, so it cannot be replayed")
    if steering.stop_at and steering.stop_at.rank not in trace.jobs.get(1, ()):
        raise UsageError(f"--stop-at: {trace.name} has no rank {steering.stop_at.rank}")
    for problem in problems:
        say(f"{problem}, so not all of the run is replayed")


def run_traced(run_once: RunOnce, options: RunOptions, folder: str) -> Outcome:
    """In place of any earlier run's trace in that folder."""
    began = time.monotonic()
    with contextlib.suppress(MpidbgError, OSError):  # keep_trace() says what is missing
        clear_folder(folder)
        write_run(folder, options.command)
    outcome = run_once(replace(options, steering=replace(options.steering, trace=folder)))
    with contextlib.suppress(MpidbgError, OSError):
        write_run(folder, options.command, time.monotonic() - began)
    return outcome


def keep_trace(folder: str) -> None:
    """Saves its source lines, and says where it is and what it lacks."""
    name = os.path.relpath(folder)
    try:
        trace = Trace(folder, name, checks_events=False)
        for problem in trace.problems():
            say(problem)
        if not trace.jobs:
            return say(f"no trace was written: no rank started MPI, or could write to {name}")
        save_inferred_matches(trace)
        trace.save_lines()
    except MpidbgError as error:
        say(f"the trace has no source lines of its own: {error}")
    return say(f"the trace is saved in {shlex.quote(name)}")


class Runs:
    """One run after another, of which the trace of the last is kept."""

    def __init__(self, run_once: RunOnce, options: RunOptions) -> None:
        self._run_once, self._options = run_once, options
        check_replay(options)
        if options.steering.trace:
            prepare_folder(options.steering.trace)

    def __call__(self) -> int:
        options, folder = self._options, self._options.steering.trace
        return (
            run_traced(self._run_once, options, folder) if folder else self._run_once(options)
        ).status

    def finish(self, status: int) -> int:
        """Returns the status to exit with."""
        if self._options.steering.trace:
            keep_trace(self._options.steering.trace)
        return status

    def close(self) -> None:
        pass
