"""Attaches the user's gdb to a job, and says what it finds there."""

from __future__ import annotations

from collections.abc import Sequence

import gdb

from ...analysis.coverage.limits import line_notes
from ...cluster.node import Node
from ...cluster.status import RankStatus
from ...cluster.targets import find_cluster
from ...errors import MpidbgError
from ...phrases import counted
from ...rankset import name_ranks
from ...read.processes.discovery import RankProcess
from ...render.findings import note_lines, verdict_lines
from ...render.listings import rank_lines
from ...snapshot.gdb_interface import target_of
from ...snapshot.reading import shown_sites
from .. import session
from ..console import as_gdb_errors, quietly, show
from ..control.run_control import run_ranks
from ..watches import page_protection
from . import remote_rank
from .inferiors import detach_from, inferior_for, leave_cleanly_on_sigterm, select_target
from .stacks import attach_ranks


def _attach_here(chosen: list[RankProcess]) -> list[str]:
    leave_cleanly_on_sigterm()
    problems = attach_ranks([target_of(rank) for rank in chosen])
    # All-stop, with `continue` for the whole job: a rank that runs alone soon waits for the rest.
    quietly("set schedule-multiple on")
    targets = sorted(filter(inferior_for, map(target_of, chosen)), key=lambda t: not t.crash_place)
    for target in targets[:1]:
        select_target(target)
    return problems


def _start(job: session.Session, statuses: Sequence[RankStatus]) -> None:
    """Takes the ranks that are held at their start to the first line of the program."""
    job.cluster.ask(Node.start, job.world, [process.rank for process in statuses])
    if before_main := [process.rank for process in statuses if process.waiting == "main"]:
        run_ranks(job, before_main, "start")


def _attach_one(job: session.Session, rank: int) -> None:
    """For a tmux pane. Other nodes are left alone until a command needs them."""
    chosen = [process for process in job.live.living if process.rank == rank]
    watched = job.cluster.local.expect_debugger(job.world, [rank])
    if problems := _attach_here(chosen) if chosen else [f"rank {rank} does not run here"]:
        raise MpidbgError(problems[0])
    if watched:
        page_protection.after_attaching(map(target_of, chosen))
    own = [
        process for process in job.cluster.local.statuses()[job.world].ranks if process.rank == rank
    ]
    if own[0].waiting == "main":
        return _start(job, own)
    _start(job, own)
    gdb.execute("frame")


def attach(words: Sequence[str], slurm: str | None = None, only: int | None = None) -> None:
    cluster, world = find_cluster(words, slurm)
    earlier = session.current()
    pids = {rank.pid for live in cluster.local.jobs.values() for rank in live.ranks}
    for rank in earlier.live.ranks if earlier else ():
        if rank.pid not in pids:
            detach_from(rank.pid)
    remote_rank.leave()
    job = session.begin(cluster, world)
    job.only = only
    if only is not None:
        return _attach_one(job, only)
    statuses = job.statuses()
    nodes = cluster.ask(Node.expect_debugger, world, [status.rank for status in statuses])
    cluster.observe(world)
    with cluster.paused(world):
        problems = _attach_here(job.live.living)
        if cluster.remotes.links:
            problems += cluster.read(world, "all", hold=True).notes
    if watched := [rank for ranks in nodes for rank in ranks]:
        job.ask(page_protection.after_attaching, watched)
    if elsewhere := {s.rank for s in statuses if s.alive} - {p.rank for p in job.live.ranks}:
        problems.append(
            f"gdb's own `continue` and `next` do not run {name_ranks(elsewhere)}, on other nodes:"
            " use `mpi continue` and `mpi next`"
        )
    if waiting := [process for process in statuses if process.waiting != "none"]:
        show([f"Started {counted(len(waiting), 'rank')}. `help mpi` lists the commands."])
        show(note_lines(problems))
        return _start(job, waiting)
    snapshot = job.examine(with_stacks=False)
    snapshot.notes += problems + line_notes(shown_sites(snapshot.ranks), snapshot.line_problems)
    refused = sum(not inferior_for(target_of(rank)) for rank in job.live.living)
    attached = counted(sum(process.alive for process in statuses) - refused, "rank")
    verb = "Read the cores of" if job.live.is_in_cores else "Attached to"
    if job.selected() is None:
        remote_rank.select_after_run(job, None, {})
    show([f"{verb} {attached}. `help mpi` lists the commands."])
    show(rank_lines(snapshot.ranks, job.selected_rank()))
    show(verdict_lines(snapshot))


def attach_at_start(
    words: Sequence[str], slurm: str | None = None, only: int | None = None
) -> None:
    try:
        with as_gdb_errors():
            if (
                pid := gdb.selected_inferior().pid
            ):  # gdb attached by itself, perhaps to the launcher
                detach_from(pid)
            attach(words, slurm, only)
    except gdb.GdbError as error:
        show([f"mpidbg: {error}"])
