"""Commands that attach to ranks and choose among them."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence

import gdb

from ..analysis.limits import line_notes
from ..errors import MpidbgError, UsageError
from ..launch.targets import find_target
from ..phrases import counted
from ..rankset import fold, name_ranks
from ..read.activity import observe
from ..read.discovery import RankProcess
from ..render.findings import verdict_lines
from ..render.listings import activity, rank_lines
from ..snapshot import shown_sites, target_of
from . import guard, session
from .base import Command, Invocation, LeadingOptions, quietly, show
from .inferiors import (
    detach_from,
    inferior_for,
    keeping_selection,
    leave_cleanly_on_sigterm,
    select_target,
)
from .stacks import attach_ranks


def _attach(words: Sequence[str]) -> None:
    live = find_target(words)
    earlier = session.current()
    pids = {rank.pid for rank in live.ranks}
    for rank in earlier.live.ranks if earlier else ():
        if rank.pid not in pids:
            detach_from(rank.pid)
    job = session.begin(live)
    job.evidence = observe(live.ranks)
    leave_cleanly_on_sigterm()
    guarded = [rank for rank in live.living if guard.is_at_level_watch(rank) and not rank.core]
    guard.announce_arrival(guarded)
    targets = [target_of(rank) for rank in live.living]
    problems = attach_ranks(targets)
    # All-stop, with `continue` for the whole job: a rank that runs alone soon waits for the rest.
    quietly("set schedule-multiple on")
    guard.take_over(guarded)
    attached = sorted(filter(inferior_for, targets), key=lambda target: not target.crash_place)
    snapshot = job.examine(with_stacks=False)
    snapshot.notes += problems + line_notes(shown_sites(snapshot.ranks), snapshot.line_problems)
    if attached:
        select_target(attached[0])
    verb = "Read the cores of" if live.is_in_cores else "Attached to"
    show([f"{verb} {counted(len(attached), 'rank')}. `help mpi` lists the commands."])
    show(rank_lines(snapshot.ranks, attached[0].rank if attached else None))
    show(verdict_lines(snapshot))


def attach_at_start(words: Sequence[str]) -> None:
    try:
        if gdb.selected_inferior().pid:  # gdb has attached by itself, and perhaps to the launcher
            detach_from(gdb.selected_inferior().pid)
        _attach(words)
    except (MpidbgError, OSError, gdb.error) as error:
        show([f"mpidbg: {error}"])


class Attach(Command):
    """Attach to every rank of an MPI job on this node, or read their cores.

    Usage: mpi attach [PID | CORES...]
    PID is a launcher, an `mpidbg run` or any rank; without it, your only job.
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
        show([f"rank {process.rank}, pid {process.pid}: {activity(job.read([process]).ranks[0])}"])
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

    def _answer(self, process: RankProcess, command: str) -> str:
        try:
            select_target(target_of(process))
            # The numbers of gdb's value history would make every answer differ.
            return re.sub(r"^\$\d+ = ", "", quietly(command)).rstrip("\n")
        except (MpidbgError, gdb.error) as error:
            return str(error)

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        if not invocation.rest:
            raise UsageError("give a command: mpi all print step")
        with keeping_selection():
            answers = fold(
                (process.rank, self._answer(process, invocation.rest))
                for process in job.chosen(invocation.options)
            )
        for answer, ranks in answers.items():
            lines = answer.expandtabs().split("\n")
            if len(lines) == 1:
                show([f"{name_ranks(ranks)}: {lines[0] or 'done'}"])
            else:
                show([f"{name_ranks(ranks)}:", *(f"  {line}" for line in lines)])

    def complete(self, text: str, word: str | None) -> int | list[str]:
        names_the_command = not re.search(r"[a-z]\s", re.sub(r"^\s*-r\s*\S+", "", text))
        return gdb.COMPLETE_COMMAND if names_the_command else self.completes


COMMANDS = Attach, Rank, All
