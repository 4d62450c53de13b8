"""Commands that attach to ranks and choose among them."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Sequence

import gdb

from ..analysis.coverage.limits import line_notes
from ..analysis.differences import differences
from ..cluster.node import Node
from ..cluster.status import RankStatus
from ..cluster.targets import find_cluster
from ..errors import MpidbgError, UsageError
from ..model.answers import Answer, Part
from ..phrases import counted
from ..read.discovery import RankProcess
from ..render.findings import note_lines, verdict_lines
from ..render.listings import activity, rank_lines
from ..render.motion import answer_lines, difference_line
from ..snapshot.gdb_interface import Gdb, target_of
from ..snapshot.reading import shown_sites
from . import guard, session
from .base import Command, Invocation, LeadingOptions, quietly, show
from .inferiors import (
    detach_from,
    inferior_for,
    leave_cleanly_on_sigterm,
    select_target,
)
from .stacks import attach_ranks
from .steps import drive


def _attach_here(chosen: list[RankProcess]) -> list[str]:
    leave_cleanly_on_sigterm()
    guarded = [rank for rank in chosen if guard.is_at_level_watch(rank) and not rank.core]
    guard.announce_arrival(guarded)
    problems = attach_ranks([target_of(rank) for rank in chosen])
    # All-stop, with `continue` for the whole job: a rank that runs alone soon waits for the rest.
    quietly("set schedule-multiple on")
    guard.take_over(guarded)
    targets = sorted(filter(inferior_for, map(target_of, chosen)), key=lambda t: not t.crash_place)
    for target in targets[:1]:
        select_target(target)
    return problems


def _start(job: session.Session, statuses: Sequence[RankStatus]) -> None:
    """Takes the ranks that are held at their start to the first line of the program."""
    job.cluster.ask(Node.start, job.world, [process.rank for process in statuses])
    if before_main := [process.rank for process in statuses if process.waiting == "main"]:
        drive(job, before_main, "start")


def _attach_one(job: session.Session, rank: int) -> None:
    """For a pane. Other nodes are left alone until a command needs them."""
    chosen = [process for process in job.live.living if process.rank == rank]
    if problems := _attach_here(chosen) if chosen else [f"rank {rank} does not run here"]:
        raise MpidbgError(problems[0])
    own = [
        process for process in job.cluster.local.statuses()[job.world].ranks if process.rank == rank
    ]
    if own[0].waiting == "main":
        return _start(job, own)
    _start(job, own)
    gdb.execute("frame")


def _attach(words: Sequence[str], slurm: str | None = None, only: int | None = None) -> None:
    cluster, world = find_cluster(words, slurm)
    earlier = session.current()
    pids = {rank.pid for live in cluster.local.jobs.values() for rank in live.ranks}
    for rank in earlier.live.ranks if earlier else ():
        if rank.pid not in pids:
            detach_from(rank.pid)
    job = session.begin(cluster, world)
    if only is not None:
        return _attach_one(job, only)
    statuses = job.statuses()
    cluster.observe(world)
    problems = _attach_here(job.live.living)
    if cluster.remotes.links:
        problems += cluster.read(world, "all", hold=True).notes
    if waiting := [process for process in statuses if process.waiting != "none"]:
        show([f"Started {counted(len(waiting), 'rank')}. `help mpi` lists the commands."])
        show(note_lines(problems))
        return _start(job, waiting)
    snapshot = job.examine(with_stacks=False)
    snapshot.notes += problems + line_notes(shown_sites(snapshot.ranks), snapshot.line_problems)
    refused = sum(not inferior_for(target_of(rank)) for rank in job.live.living)
    attached = counted(sum(process.alive for process in statuses) - refused, "rank")
    verb = "Read the cores of" if job.live.is_in_cores else "Attached to"
    current = job.selected()
    show([f"{verb} {attached}. `help mpi` lists the commands."])
    show(rank_lines(snapshot.ranks, current.rank if current else None))
    show(verdict_lines(snapshot))


def attach_at_start(
    words: Sequence[str], slurm: str | None = None, only: int | None = None
) -> None:
    try:
        if gdb.selected_inferior().pid:  # gdb has attached by itself, and perhaps to the launcher
            detach_from(gdb.selected_inferior().pid)
        _attach(words, slurm, only)
    except (MpidbgError, OSError, gdb.error) as error:
        show([f"mpidbg: {error}"])


def end_job_on_exit(starter: int) -> None:
    """`starter` is a socket to the `mpidbg attach` that started the job, and has it ended."""

    job = session.current()
    ranks = {rank.pid for rank in job.live.ranks} if job else set()  # the user may attach to more

    def on_exit(_: object) -> None:
        with contextlib.suppress(OSError):
            os.write(starter, b".")
            os.read(starter, 1)
        for number in [inferior.num for inferior in gdb.inferiors() if inferior.pid in ranks]:
            with contextlib.suppress(gdb.error):
                quietly(f"kill inferiors {number}")

    os.set_inheritable(starter, False)
    if hasattr(gdb.events, "gdb_exiting"):  # new in gdb 12
        gdb.events.gdb_exiting.connect(on_exit)


class Attach(Command):
    """Attach to every rank of an MPI job, or read their cores.

    Usage: mpi attach [PID | CORES...]
    PID is a launcher, an `mpidbg run`, any rank or a Slurm job; without it, your only job.
    The ranks stop. `continue` runs them all, and quitting gdb leaves them running.
    CORES are files, patterns such as core.*, or the folder from `run --cores`."""

    name = "attach"
    takes_text = True
    completes = gdb.COMPLETE_FILENAME

    def run(self, invocation: Invocation) -> None:
        words = gdb.string_to_argv(invocation.rest)
        _attach([path for word in words for path in sorted(glob.glob(word)) or [word]])


class Rank(Command):
    """Make one rank the current one, at the innermost frame of your own code.
    Usage: mpi rank [N]

    Without N, say which rank is current."""

    name = "rank"
    takes_text = True

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        process = job.one(invocation.rest)
        if invocation.rest:
            try:
                select_target(target_of(process))
            except MpidbgError as error:
                raise MpidbgError(f"rank {process.rank}: {error}") from error
        rank = next(rank for rank in job.read().ranks if rank.rank == process.rank)
        show([f"rank {process.rank}, pid {process.pid}: {activity(rank)}"])
        if gdb.selected_thread().is_stopped():
            gdb.execute("frame")

    def complete(self, text: str, word: str | None) -> list[str]:
        job = session.current()
        numbers = (str(rank.rank) for rank in job.live.ranks) if job else ()
        return [number for number in numbers if number.startswith(text.strip())]


class All(LeadingOptions):
    """Run a gdb command on each rank, and fold the equal answers.
    Usage: mpi all [-r RANKS] COMMAND

    It runs in the innermost frame of your own code, so `mpi all print step` works
    while the ranks are inside MPI."""

    name = "all"
    valued = "r"
    takes_text = True
    completes = gdb.COMPLETE_EXPRESSION

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        if not invocation.rest:
            raise UsageError("give a command: mpi all print step")
        alive = {process.rank for process in job.statuses() if process.alive}
        ranks = job.numbers(invocation.options)
        answers = {rank: Answer("not attached" if rank in alive else "has ended") for rank in ranks}
        for some in job.ask(Gdb.execute, ranks, invocation.rest):
            answers.update(some)
        show(answer_lines(answers))

        def ask_parts(some: Sequence[int], path: Sequence[int]) -> dict[int, list[Part]]:
            return {
                r: parts for node in job.ask(Gdb.parts, some, path) for r, parts in node.items()
            }

        show(map(difference_line, differences(answers, ask_parts)))

    def complete(self, text: str, word: str | None) -> int | list[str]:
        names_the_command = not re.search(r"[a-z]\s", re.sub(r"^\s*-r\s*\S+", "", text))
        return gdb.COMPLETE_COMMAND if names_the_command else self.completes


COMMANDS = Attach, Rank, All
