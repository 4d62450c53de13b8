"""Runs a set of ranks on all nodes, until each has stopped, has ended or is blocked in MPI."""

from __future__ import annotations

import signal
import time
from collections.abc import Sequence

from ..errors import MpidbgError
from ..model.motion import Halt
from ..read.symbols.source import lines_around
from ..render.motion import halts_line
from ..snapshot.gdb_interface import target_of
from . import session, stepping
from .console import show
from .inferiors import inferior_for, select_target

_SLICE_SECONDS = 0.5
_SECONDS_TO_MAIN = 10
# How long the running ranks may all stay in one MPI call before the user gets the prompt back.
BLOCKED_SECONDS = 2  # while some other ranks are stopped
BLOCKED_SECONDS_FOR_ALL = 10  # while none is: a collective or a file may just be slow


def _wait_for_halts(
    job: session.Session, ranks: Sequence[int], seconds: float, timeout: float
) -> dict[int, Halt]:
    last_progress, since = None, time.monotonic()
    while True:
        halts = job.ask_by_rank(stepping.advance, ranks, seconds)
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
        if not is_blocked or now != last_progress:
            last_progress, since = now, time.monotonic()
        limit = timeout if len(running) < len(living) else max(timeout, BLOCKED_SECONDS_FOR_ALL)
        if is_blocked and time.monotonic() + seconds > since + limit:
            return halts


def run_ranks(
    job: session.Session, ranks: Sequence[int], action: str, timeout: float | None = None
) -> None:
    if job.live.is_in_cores:
        raise MpidbgError("a core does not run")
    current = job.selected()
    seconds = _SECONDS_TO_MAIN if action == "start" else _SLICE_SECONDS
    # Ctrl-C is taken between slices. Within one, it could leave gdb with some ranks running.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        job.ask(stepping.begin, ranks, action)
        halts = _wait_for_halts(job, ranks, seconds, timeout or BLOCKED_SECONDS)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        job.ask(stepping.begin, [], "")
    show([halts_line(halts) or "None of those ranks is attached."])
    stopped = {rank: halt for rank, halt in sorted(halts.items()) if halt.state == "stopped"}
    places = dict.fromkeys((halt.file, halt.line) for halt in stopped.values() if halt.line)
    for file, line in places:
        if text := lines_around(file, line).get(line):
            show([f"{line}  {text.expandtabs(4)}"])
    # The selected rank stays selected, unless it has not stopped and another has.
    targets = filter(inferior_for, map(target_of, job.live.living))
    ordered = sorted(
        targets, key=lambda t: (t.rank not in stopped, not current or t.rank != current.rank)
    )
    for target in ordered[:1]:
        select_target(
            target._replace(tid=stopped[target.rank].tid) if target.rank in stopped else target
        )
