"""Runs a set of ranks on all nodes, until each has stopped, has ended or is blocked in MPI."""

from __future__ import annotations

import signal
import time
from collections.abc import Sequence
from typing import Any

import gdb

from ...errors import MpidbgError
from ...model.motion import Halt, Motion
from .. import session
from ..console import as_gdb_errors
from ..ranks import remote_rank
from . import stepping, stop_points, traps
from .halts import halt_here, show_halts, stopped_threads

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


def _ended_before(job: session.Session, ranks: Sequence[int]) -> dict[int, Halt]:
    living = {process.rank for process in job.statuses() if process.alive}
    return {rank: Halt("ended") for rank in ranks if rank not in living}


def run_ranks(
    job: session.Session,
    ranks: Sequence[int],
    action: str,
    timeout: float | None = None,
    times: int = 1,
    location: str = "",
) -> None:
    if job.live.is_in_cores:
        raise MpidbgError("a core does not run")
    current = job.selected_rank()
    remote_rank.leave()
    seconds = _SECONDS_TO_MAIN if action == "start" else _SLICE_SECONDS
    # Ctrl-C is taken between slices. Within one, it could leave gdb with some ranks running.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        job.ask(stepping.begin, ranks, Motion(action, times, location))
        halts = _wait_for_halts(job, ranks, seconds, timeout or BLOCKED_SECONDS)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        notices = [notice for some in job.ask(stepping.end, []) for notice in some]
        stop_points.announce(sorted(notices, key=lambda notice: notice.rank))
    show_halts(halts or _ended_before(job, ranks), is_start=action == "start")
    stopped = {rank: halt.tid for rank, halt in halts.items() if halt.state == "stopped"}
    remote_rank.select_after_run(job, current, stopped)
    if stopped or any(halt.state == "running" for halt in halts.values()):
        stop_points.after_stop(job)


def _after_plain_stop(event: Any) -> None:
    """Of gdb's own `continue` or `next`, which say nothing about our traps."""
    job = session.current()
    if not job or traps.are_notices_held() or not (process := job.selected()):
        return
    stopped_threads.clear()
    causes = traps.causes_of(event)
    with as_gdb_errors():
        if any(isinstance(cause, traps.Trap) for cause in causes):
            show_halts({process.rank: halt_here(causes=causes)})
        for trap in traps.kept():
            trap.catch_up()
        stop_points.after_stop(job)


gdb.events.stop.connect(_after_plain_stop)
