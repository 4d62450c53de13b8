"""`mpidbg run`: starts the user's command under the shim, and reports when it ends."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import exit_status
from ..analysis.coverage.unchecked import unchecked
from ..build.shim import shim_for
from ..build.toolchain import find_mpicc
from ..cluster.cluster import Cluster
from ..cluster.job_folder import (
    create_folder,
    locked,
    remove_stale_folders,
    remove_unless_in_use,
)
from ..cluster.node import Node
from ..cluster.remotes import Assignment
from ..errors import MpidbgError, UsageError
from ..model import Finding, Job
from ..model.findings import distinct
from ..model.launcher_names import CONTAINERS, LAUNCHER
from ..output import check_writable, say, warn
from ..phrases import counted
from ..read import procfs
from ..read.processes.hosts import announced_hosts
from ..read.processes.job_folders import JobFolder
from ..render.findings import findings_lines, note_lines, suppression_notes
from ..report.suppression_file import unused_notes
from .artifacts import Artifacts
from .child import Child, addresses_fixed, as_own_status
from .daemons import Daemons, stay_behind
from .environment import job_environment
from .options import Outcome, RunOnce, RunOptions
from .repeat import repeat
from .supervisor import Supervisor
from .termination import wait_out
from .unchecked_steps import UncheckedSteps, unchecked_job

_log = logging.getLogger(__name__)

_DYING_SECONDS = 2.0  # a launcher does not wait for the ranks that it has killed


def _status_of(jobs: Sequence[Job], child: Child, options: RunOptions) -> int:
    """Negative for a signal."""
    if child.has_timed_out:
        return exit_status.CUT_SHORT
    # A launcher that we end at a suppressed deadlock may exit with 0.
    unfinished = -signal.SIGTERM if child.was_ended else 0
    return exit_status.of_jobs(jobs, options.reports.fail_on) or child.status or unfinished


def _is_launch(options: RunOptions, folder: JobFolder) -> bool:
    name = os.path.basename(options.command[0])
    return bool(folder.notice("launched") or LAUNCHER.fullmatch(name))


def _follow_daemons(daemons: Daemons, options: RunOptions, folder: JobFolder) -> None:
    try:
        artifacts = Artifacts(options)
        supervisor = Supervisor(
            daemons, _cluster(folder, options), replace(options, timeout=None), artifacts
        )
        supervisor.run()
        if supervisor.jobs:
            artifacts.save(supervisor.jobs, [])
    finally:
        remove_unless_in_use(folder)


def _cluster(folder: JobFolder, options: RunOptions) -> Cluster:
    rendezvous = folder.notice("hosts") or ""
    assignment = Assignment(rendezvous, is_run=True, sites=options.watch_sites)
    hosts = partial(announced_hosts, Path(rendezvous or os.devnull))
    cluster = Cluster(Node.of_folder(folder, options.watch_sites), assignment, hosts)
    cluster.suppressions = options.suppressions
    return cluster


def _start(options: RunOptions, environment: Mapping[str, str]) -> Child:
    try:
        with addresses_fixed(options.no_aslr):
            return Child(options.command, environment)
    except (OSError, ValueError) as error:
        say(f"cannot run {options.command[0]}: {getattr(error, 'strerror', error)}")
        missing = isinstance(error, FileNotFoundError)
        raise SystemExit(exit_status.NOT_FOUND if missing else exit_status.NOT_EXECUTABLE) from None


def _run_unchecked(options: RunOptions, reason: str) -> tuple[Child, Outcome]:
    """The job may have queued for hours: it runs, whatever is wrong with us."""
    job = unchecked_job([unchecked(reason)])
    say(*job.notes)
    child = _start(options, procfs.environment(os.getpid()))
    wait_out(child, options.timeout)
    options.reports.write([job])
    return child, Outcome(_status_of([], child, options))


def _run_checked(
    options: RunOptions, shim: Path, folder: JobFolder, unlock: Callable[[], None]
) -> tuple[Child, Outcome]:
    daemons, child, environment = None, None, job_environment(shim, folder, options)
    cluster, steps = _cluster(folder, options), UncheckedSteps(folder, shim.parents[1])
    try:
        artifacts = Artifacts(options)
        child = _start(options, environment)
        steps.follow(child.pid, options.command)
        supervisor = Supervisor(child, cluster, options, artifacts)
        supervisor.on_ready = lambda: folder.give_notice("ready", "for a debugger")
        supervisor.run()
        steps.finish()
        jobs, notes = supervisor.jobs, supervisor.notes
        is_launch = _is_launch(options, folder) or bool(cluster.remotes.links)
        if is_launch and not (jobs or steps.jobs or child.status):
            if any(os.path.basename(word) in CONTAINERS for word in options.command):
                steps.tell("container")
            elif not notes:
                steps.tell("unreached")
        suppressed = [found for job in jobs for found in job.suppressed]
        notes += unused_notes(options.suppressions, suppressed)
        supervisor.tell_notes(suppression_notes(suppressed))
        supervisor.tell_notes([*(note for job in jobs for note in job.notes), *notes])
        if not (jobs or is_launch or child.status or child.was_ended or options.repeat):
            daemons = Daemons(child, folder)
    except Exception as error:
        if child and child.status is None:
            say(f"mpidbg itself has failed ({error}). The job runs on unchecked.")
            cluster.close()
            unlock()  # or a rank that crashes would wait for us
            wait_out(child, options.timeout)
        raise
    finally:
        steps.finish()
        cluster.close()
        if not (daemons and daemons.processes):
            remove_unless_in_use(folder, _DYING_SECONDS if child and child.status else 0)
    outcome = Outcome(_status_of(jobs, child, options), jobs)
    artifacts.is_wanted = not options.repeat or bool(outcome.status)
    save = partial(artifacts.save, [*jobs, *steps.jobs], notes)
    if options.defers_saving and outcome.status:
        outcome = outcome._replace(save=save)
    else:
        save()
    if daemons and daemons.processes:
        stay_behind(daemons, partial(_follow_daemons, daemons, options, folder))
    return child, outcome


def _run_once(
    warned: list[list[Finding]], suppressed: list[Finding], options: RunOptions
) -> Outcome:
    """It adds to `warned` if it has warnings, and to `suppressed`."""
    with contextlib.ExitStack() as cleanup:
        try:
            shim = shim_for(find_mpicc(options.command, options.mpicc), say)
            remove_stale_folders()
            folder = cleanup.enter_context(locked(create_folder()))
            _log.debug("the shim is %s, and the state goes to %s", shim, folder.path)
        except UsageError:
            raise
        except MpidbgError as error:
            child, outcome = _run_unchecked(options, f"{error}. The job runs unchecked.")
        else:
            child, outcome = _run_checked(options, shim, folder, cleanup.close)
    status, jobs = outcome.status, outcome.jobs
    _log.debug("the command ended with status %s, and ours is %d", child.status, status)
    if options.repeat:
        if warnings := [f for job in jobs for f in job.findings if f.severity == "warning"]:
            warned.append([] if warned else warnings)
        suppressed[:] = distinct([*suppressed, *(f for job in jobs for f in job.suppressed)])
        child.restore_signals()
        if child.was_signalled and not status:
            status = exit_status.CUT_SHORT
    return outcome._replace(status=status, was_signalled=child.was_signalled)


def _run_all(options: RunOptions, run_once: RunOnce) -> int:
    def each(run: Callable[[], int]) -> int:
        return repeat(options.repeat, run, not options.hold) if options.repeat else run()

    steering = options.steering
    if not (steering.trace or steering.replay or steering.seed is not None):
        return each(lambda: run_once(options).status)
    from .shuffling import ShuffledRuns  # most runs need neither
    from .steering import Runs

    kind = Runs if steering.seed is None else ShuffledRuns
    with contextlib.closing(kind(run_once, options)) as runs:
        return runs.finish(each(runs))


def run(options: RunOptions) -> int:
    options.reports.check()
    if not os.path.isdir(options.report_folder):
        raise UsageError(
            f"there is no folder {options.report_folder} for the report; make it first"
        )
    if options.report_folder != ".":
        check_writable(os.path.join(options.report_folder, "mpidbg-*.json"))
    warned: list[list[Finding]] = []
    suppressed: list[Finding] = []
    status = _run_all(options, partial(_run_once, warned, suppressed))
    if warned and not status and not options.hold:
        say(f"{counted(len(warned), 'run')} had warnings; those of the first:")
        warn(findings_lines(warned[0]))
    if options.repeat and not status and not options.hold:
        unused = unused_notes(options.suppressions, suppressed)
        warn(note_lines([*suppression_notes(suppressed), *unused]))
    return as_own_status(status)
