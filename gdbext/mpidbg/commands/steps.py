"""Commands that run a set of ranks, on all nodes."""

from __future__ import annotations

import itertools
import re
import signal
import time
from collections.abc import Sequence

import gdb

from ..errors import MpidbgError, UsageError
from ..model.motion import Halt
from ..rankset import name_ranks
from ..read.symbols.source import lines_around
from ..render.motion import halts_line
from ..snapshot.gdb_interface import Gdb, target_of
from . import session
from .base import Command, Invocation, LeadingOptions, show
from .inferiors import inferior_for, select_target

_SLICE_SECONDS = 0.5
_SECONDS_TO_MAIN = 10
_PATIENCE = 2  # with ranks that are blocked in MPI while others are stopped
_PATIENCE_WITH_ALL = 10  # a collective or a file may be slow
_numbers = itertools.count(1)
_breakpoints: dict[int, str] = {}


def _drive(
    job: session.Session, ranks: Sequence[int], seconds: float, patience: float
) -> dict[int, Halt]:
    standstill, since = None, time.monotonic()
    while True:
        halts = {
            r: halt for some in job.ask(Gdb.advance, ranks, seconds) for r, halt in some.items()
        }
        running = {rank: halt for rank, halt in halts.items() if halt.state == "running"}
        if not running or signal.sigtimedwait({signal.SIGINT}, 0):
            return halts
        living = [process for process in job.statuses() if process.alive]
        statuses = [process for process in living if process.rank in running]
        is_blocked = all(
            running[p.rank].call or (p.progress and p.progress.polling) for p in statuses
        )
        # MPI_Init is slow rather than blocked while gdb reads the plug-ins of many ranks.
        now = [
            (p.only_polls or p.progress or running[p.rank], running[p.rank].libraries)
            for p in statuses
        ]
        if not is_blocked or now != standstill:
            standstill, since = now, time.monotonic()
        limit = patience if len(running) < len(living) else max(patience, _PATIENCE_WITH_ALL)
        if is_blocked and time.monotonic() + seconds > since + limit:
            return halts


def drive(
    job: session.Session, ranks: Sequence[int], action: str, patience: float | None = None
) -> None:
    if job.live.is_in_cores:
        raise MpidbgError("a core does not run")
    current = job.selected()
    seconds = _SECONDS_TO_MAIN if action == "start" else _SLICE_SECONDS
    # Ctrl-C is taken between slices. Within one, it could leave gdb with some ranks running.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        job.ask(Gdb.begin, ranks, action)
        halts = _drive(job, ranks, seconds, patience or _PATIENCE)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        job.ask(Gdb.begin, [], "")
    show([halts_line(halts) or "None of those ranks is attached."])
    stopped = {rank: halt for rank, halt in sorted(halts.items()) if halt.state == "stopped"}
    for file, line in dict.fromkeys(
        (halt.file, halt.line) for halt in stopped.values() if halt.line
    ):
        show(
            [
                f"{line}  {text.expandtabs(4)}"
                for text in [lines_around(file, line).get(line)]
                if text
            ]
        )
    # The current rank stays so, unless only others have something to show.
    targets = filter(inferior_for, map(target_of, job.live.living))
    ordered = sorted(
        targets, key=lambda t: (t.rank not in stopped, not current or t.rank != current.rank)
    )
    for target in ordered[:1]:
        select_target(
            target._replace(tid=stopped[target.rank].tid) if target.rank in stopped else target
        )


class _Motion(Command):
    valued = "rt"

    def run(self, invocation: Invocation) -> None:
        job, seconds = session.required(), invocation.options.get("-t")
        if seconds and not seconds.isdecimal():
            raise UsageError("-t takes a whole number of seconds")
        drive(job, job.numbers(invocation.options), self.name, int(seconds or 0))


class Continue(_Motion):
    """Run the ranks until each has stopped, ended, or is blocked in MPI.

    Usage: mpi continue [-r RANKS] [-t SECONDS]
    Ctrl-C stops them all. A rank counts as blocked after 2 s (or -t) in one MPI
    call, and not under 10 s if no rank is stopped. It goes on with the next command."""

    name = "continue"


class Next(_Motion):
    """Run each rank to the next line of your own code.

    Usage: mpi next [-r RANKS] [-t SECONDS]"""

    name = "next"


class Step(_Motion):
    """Like `mpi next`, but into functions.

    Usage: mpi step [-r RANKS] [-t SECONDS]"""

    name = "step"


class Finish(_Motion):
    """Run each rank until its innermost function of your own returns.

    Usage: mpi finish [-r RANKS] [-t SECONDS]"""

    name = "finish"


class Break(LeadingOptions):
    """Set a breakpoint on all ranks, or on some.

    Usage: mpi break [-r RANKS] LOCATION [if CONDITION]
    Without a location, list them."""

    name = "break"
    valued = "r"
    takes_text = True
    completes = gdb.COMPLETE_LOCATION

    def run(self, invocation: Invocation) -> None:
        job = session.required()
        location, *test = re.split(r"\s+if\s+", invocation.rest, maxsplit=1)
        if not location:
            return show(_breakpoints.values() or ["None yet. Set one like: mpi break solve.c:88"])
        ranks, number = job.numbers(invocation.options), next(_numbers)
        places = job.ask(Gdb.add_breakpoint, ranks, number, location, "".join(test))
        where = (
            f"at {max(filter(None, places))}"
            if any(places)
            else f"waits for {location} to be loaded"
        )
        condition = f" if {''.join(test)}" * bool(test)
        _breakpoints[number] = f"MPI breakpoint {number} {where}{condition}, on {name_ranks(ranks)}"
        show([_breakpoints[number]])


class Delete(Command):
    """Delete breakpoints that `mpi break` has set.

    Usage: mpi delete [NUMBER...]
    Without a number, all of them."""

    name = "delete"
    takes_text = True

    def run(self, invocation: Invocation) -> None:
        words = invocation.rest.split()
        if unknown := set(words) - set(map(str, _breakpoints)):
            raise UsageError(f"there is no MPI breakpoint {min(unknown)}")
        job, numbers = session.required(), [*map(int, words)] or sorted(_breakpoints)
        job.ask(Gdb.delete_breakpoints, job.numbers({}), numbers)
        for number in numbers:
            _breakpoints.pop(number, None)


COMMANDS = Break, Delete, Continue, Next, Step, Finish
