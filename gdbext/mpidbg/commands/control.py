"""Commands that attach to ranks and choose among them."""

from __future__ import annotations

import re

import gdb

from ..errors import MpidbgError, UsageError
from ..phrases import counted
from ..rankset import fold, name_ranks
from ..read.activity import observe
from ..read.discovery import RankProcess, find_job
from ..render.findings import verdict_lines
from ..render.listings import activity, rank_lines
from ..snapshot import finish_job, shown_sites
from . import guard, session
from .base import Command, Invocation, LeadingOptions, quietly, show
from .inferiors import (
    detach_from,
    inferior_of,
    keeping_selection,
    leave_cleanly_on_sigterm,
    select_thread,
)
from .stacks import attach_ranks


def _select(job: session.Session, process: RankProcess) -> None:
    inferior = inferior_of(process.pid)
    if inferior is None:
        raise MpidbgError("not attached" if process.alive else "has ended")
    threads = job.reader(process).threads() if process.state else []
    inside = [thread.tid for thread in threads if thread.call]
    select_thread(inferior, inside[0] if inside and process.pid not in inside else process.pid)


def _parse_pid(text: str) -> int | None:
    if text and not re.fullmatch(r"\d{1,10}", text):
        raise UsageError(f"'{text}' is not a pid; `mpidbg ps` lists your jobs")
    return int(text) if text else None


def _attach(pid: int | None) -> None:
    live = find_job(pid)
    earlier = session.current()
    pids = {rank.pid for rank in live.ranks}
    for rank in earlier.live.ranks if earlier else ():
        if rank.pid not in pids:
            detach_from(rank.pid)
    job = session.begin(live)
    job.evidence = observe(live.ranks)
    leave_cleanly_on_sigterm()
    guarded = [rank for rank in live.living if guard.is_at_level_watch(rank)]
    guard.announce_arrival(guarded)
    problems = attach_ranks([(rank.rank, rank.pid) for rank in live.living])
    # All-stop, with `continue` for the whole job: a rank that runs alone soon waits for the rest.
    quietly("set schedule-multiple on")
    guard.take_over(guarded)
    attached = [rank for rank in live.ranks if inferior_of(rank.pid)]
    snapshot = job.read(live.ranks)
    snapshot.notes += problems
    finish_job(snapshot, job.symbols, shown_sites(snapshot.ranks))
    if attached:
        try:
            _select(job, attached[0])
        except MpidbgError:  # its state is damaged, which the notes say
            quietly(f"inferior {getattr(inferior_of(attached[0].pid), 'num', 1)}")
    show([f"Attached to {counted(len(attached), 'rank')}. `help mpi` lists the commands."])
    show(rank_lines(snapshot.ranks, attached[0].rank if attached else None))
    show(verdict_lines(snapshot))


def attach_at_start(argument: str) -> None:
    try:
        pid = _parse_pid(argument)
        if pid:
            detach_from(pid)  # gdb has attached by itself, and perhaps to the launcher
        _attach(pid)
    except (MpidbgError, OSError, gdb.error) as error:
        show([f"mpidbg: {error}"])


class Attach(Command):
    """Attach to every rank of an MPI job on this node.
    Usage: mpi attach [PID]

    PID is a launcher, an `mpidbg run` or any rank; without it, your only job.
    The ranks stop. `continue` runs them all, and quitting gdb leaves them running."""

    name = "attach"
    takes_text = True

    def run(self, invocation: Invocation) -> None:
        _attach(_parse_pid(invocation.rest))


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
                _select(job, process)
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

    def _answer(self, job: session.Session, process: RankProcess, command: str) -> str:
        try:
            _select(job, process)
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
                (process.rank, self._answer(job, process, invocation.rest))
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
