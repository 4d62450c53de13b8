"""A job that `mpidbg attach -- mpirun ...` has started for this gdb, and that ends with it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

import gdb

from ...errors import MpidbgError
from ...snapshot.gdb_interface import Target
from ...wire import Receiver, send
from .. import session
from ..console import quietly, settings
from ..ranks.inferiors import SILENCE, inferior_of

_starter: int | None = None  # a socket to interactive/held_start.py
_job: session.Session | None = None  # the user may attach to another


def _ask_starter(request: str) -> int | None:
    assert _starter is not None
    send(_starter, request)
    answer: int | None = Receiver(_starter).receive()
    return answer


def _kill(pids: Sequence[int]) -> None:
    for inferior in filter(None, map(inferior_of, pids)):
        with contextlib.suppress(gdb.error), settings(SILENCE):
            quietly(f"kill inferiors {inferior.num}")


def kill_ranks(targets: Sequence[Target]) -> None:
    _kill([target.pid for target in targets])


def _end(_: object = None) -> None:
    with contextlib.suppress(OSError):
        _ask_starter("end")
    _kill([rank.pid for rank in _job.live.ranks] if _job else [])


def adopt(starter: int) -> None:
    """The job that is attached."""
    global _starter, _job
    if _starter is None and hasattr(gdb.events, "gdb_exiting"):  # new in gdb 12
        gdb.events.gdb_exiting.connect(_end)
    os.set_inheritable(starter, False)
    _starter, _job = starter, session.current()


def can_restart(job: session.Session) -> bool:
    return job is _job


def starter_of(job: session.Session) -> int:
    if _starter is None or not can_restart(job):
        raise MpidbgError(
            "only a job that was started with `mpidbg attach -- mpirun ...` can be restarted"
        )
    return _starter


def replace(job: session.Session) -> int:
    """Ends the job, and starts it again. Returns the pid of its `mpidbg run`."""
    ranks = job.rank_numbers()
    _end()
    with contextlib.suppress(MpidbgError):  # the other nodes may have gone by now
        job.ask(kill_ranks, ranks)
    job.cluster.remotes.close()
    if not (pid := _ask_starter("start")):
        raise MpidbgError("the job did not start again")
    return pid
