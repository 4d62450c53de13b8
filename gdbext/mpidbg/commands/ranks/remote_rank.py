"""Selects a rank on any node.

One on another node gets a stand-in: an inferior that reads the rank through cluster/gdb_stub.py.
So gdb's own commands show it like any other, and we need not know them.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import gdb

from ...cluster.gdb_stub import StoppedRank, rank_of_stand_in
from ...cluster.node import Node
from ...cluster.remote_command import module_command, node_seconds
from ...errors import MpidbgError
from ...read.processes.hosts import Host
from ...snapshot.gdb_interface import Target, target_of
from ...wire import MethodCall, Receiver, decode, send
from .. import session
from ..console import quietly, settings, show
from ..service import sealed
from . import stopped_ranks
from .inferiors import SILENCE, inferior_for, keeping_selection, select_target, select_thread

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")
T = TypeVar("T")


class _Server:
    """cluster/stub_server.py, for the ranks of one job."""

    def __init__(self, job: session.Session) -> None:
        self.job = job
        with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryDirectory() as folder:
            # Once its name is gone, only we can reach it, and nothing is left if we are killed.
            inside = os.open(folder, os.O_PATH)
            listener.bind(f"/proc/self/fd/{inside}/stub")  # TMPDIR may be too long for a socket
            os.close(inside)
            listener.listen()
            self.socket = os.open(f"{folder}/stub", os.O_PATH)
            self._process = subprocess.Popen(
                module_command("mpidbg.cluster.stub_server", str(listener.fileno())),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )

    def present(self, host: Host, rank: StoppedRank) -> None:
        orders, answers, reply = self._process.stdin, self._process.stdout, None
        with contextlib.suppress(BrokenPipeError):
            if orders and answers:
                job = self.job
                send(orders.fileno(), (job.cluster.remotes.assignment, job.world, host, rank))
                reply = Receiver(answers.fileno()).receive()
        if reply != (None,):
            raise MpidbgError(reply[0] if reply else "mpidbg's link to its node has ended")

    def close(self) -> None:
        os.close(self.socket)
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()


_server: _Server | None = None
_stand_in: gdb.Inferior | None = None  # kept with its program's symbols, even while it is empty
_shown: tuple[Host, StoppedRank] | None = None
_while_shown = contextlib.ExitStack()


def _present(job: session.Session, host: Host, rank: StoppedRank) -> _Server:
    global _server
    server, _server = _server, None
    if server and server.job is not job:
        server.close()
    if not server or server.job is not job:
        server = _Server(job)
    try:
        server.present(host, rank)
    except BaseException:  # after Ctrl-C too, its answer would be taken for the next one
        server.close()
        raise
    _server = server
    return server


def _ask(
    job: session.Session,
    host: Host,
    rank: int,
    function: Callable[Concatenate[Sequence[Target], P], list[T]],
    *arguments: P.args,
    **keywords: P.kwargs,
) -> list[T]:
    """Like Session.ask, but it troubles only one node."""
    call = sealed(function, MethodCall.of(function, *arguments, **keywords))
    answers = job.cluster.call(host, Node.run_in_gdb, job.world, [rank], *call)
    return [one for answer in answers for one in decode(answer)]


def _reads_xml() -> bool:
    """conda-forge's gdb is built without it."""
    is_off = re.search('disabled|"off"', quietly("show remote target-features-packet"))
    return "--with-expat" in quietly("show configuration") and not is_off


def _description(job: session.Session, host: Host, rank: int) -> stopped_ranks.Description:
    for description in _ask(job, host, rank, stopped_ranks.describe, _reads_xml()):
        return description
    raise MpidbgError("has ended, or is not attached")


def ask_selected(
    function: Callable[Concatenate[Sequence[Target], P], list[T]],
    *arguments: P.args,
    **keywords: P.kwargs,
) -> list[T]:
    """Calls a function in the gdb that has the rank of the selected stand-in, if there is one."""
    job = session.current()
    if not (job and _shown and _is_selected()):
        return []
    return _ask(job, _shown[0], _shown[1].rank, function, *arguments, **keywords)


def _is_selected() -> bool:
    return rank_of_stand_in(gdb.selected_inferior().pid) is not None


def leave() -> None:
    """Empties the stand-in, beside which gdb cannot run the ranks of this node together."""
    global _shown
    _shown = None
    if _stand_in and _stand_in.is_valid() and rank_of_stand_in(_stand_in.pid) is not None:
        with keeping_selection(), settings(SILENCE), contextlib.suppress(gdb.error):
            quietly(f"inferior {_stand_in.num}")
            quietly("detach")  # `disconnect` would make gdb forget the threads of every inferior
    _while_shown.close()


def _connect(server: _Server) -> gdb.Inferior:
    global _stand_in
    with settings(SILENCE):
        if not (_stand_in and _stand_in.is_valid()) or _stand_in.pid:
            quietly("add-inferior -no-connection")
            _stand_in = max(gdb.inferiors(), key=lambda inferior: inferior.num)
        quietly(f"inferior {_stand_in.num}")
        if gdb.parameter("sysroot") == "target:":  # the nodes share their files
            quietly("set sysroot")
        patience = str(int(3 * node_seconds()))
        _while_shown.enter_context(
            settings({"schedule-multiple": "off", "remotetimeout": patience})
        )
        quietly(f"target remote /proc/self/fd/{server.socket}")
    return _stand_in


def _select_remote(job: session.Session, host: Host, rank: int, tid: int | None) -> None:
    global _shown
    stopped, target, build_ids = _description(job, host, rank)
    if not os.path.isfile(stopped.program):
        raise MpidbgError(
            f"{os.fsdecode(stopped.program)} is not on this node: use `mpi all -r {rank} COMMAND`"
        )
    leave()
    inferior = _connect(_present(job, host, stopped))
    _shown = host, stopped
    select_thread(inferior, tid or target.tid, target.crash_place)
    here = stopped_ranks.build_ids()
    if other := [p for p, there in build_ids.items() if p[:1] == "/" and here.get(p) != there]:
        show(
            [
                f"note: {other[0]} is not the same here as on {host.name}, so gdb may misread"
                f" the stack; `mpi all -r {rank} COMMAND` reads it there"
            ]
        )


def select_rank(job: session.Session, rank: int, tid: int | None = None) -> None:
    """At the innermost frame of the user's own, in the thread `tid` or the one that leads."""
    try:
        for process in (process for process in job.live.ranks if process.rank == rank):
            target = target_of(process)
            select_target(target._replace(tid=tid or target.tid))
            return leave()
        for host, statuses in job.cluster.each(Node.statuses).items():
            there = statuses[job.world].ranks if job.world in statuses else ()
            if host and any(process.rank == rank for process in there):
                return _select_remote(job, host, rank, tid)
        raise MpidbgError("its node does not answer")
    except (MpidbgError, gdb.error) as error:
        raise MpidbgError(f"rank {rank}: {error}") from error


def select_after_run(job: session.Session, current: int | None, stopped: Mapping[int, int]) -> None:
    """The `current` rank, unless it has not stopped and another has. `stopped` has thread ids."""
    here = {process.rank for process in job.live.living if inferior_for(target_of(process))}
    elsewhere = {status.rank for status in job.statuses() if status.alive and job.only is None}
    elsewhere -= {process.rank for process in job.live.ranks}
    ranks = sorted(
        here | elsewhere, key=lambda r: (r not in stopped, r != current, r not in here, r)
    )
    for rank in ranks[:1]:
        try:
            select_rank(job, rank, stopped.get(rank))
        except MpidbgError as error:
            show([f"note: cannot select {error}"])


def _catch_up(job: session.Session, host: Host, before: StoppedRank) -> None:
    """With whatever a command has done to the rank."""
    now = _description(job, host, before.rank).stopped
    if now.registers != before.registers or not _is_selected():
        return _select_remote(job, host, now.rank, None)
    _present(job, host, now)
    quietly("maint flush dcache")


@contextlib.contextmanager
def kept_selected(may_change: bool) -> Iterator[None]:
    """Around a command: a stand-in stays selected and true, unless the command leaves it."""
    job, before = session.current(), _shown
    if not (job and before and _is_selected()):
        leave()  # the user has gone to another inferior
        yield
        return
    thread, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        yield
    finally:
        if _shown is before:
            if thread.is_valid():
                thread.switch()
                frame.select()
            if may_change:
                _catch_up(job, *before)


def _before_prompt(*_: object) -> None:
    if _shown and not _is_selected():
        leave()


def _on_new_breakpoint(point: gdb.Breakpoint) -> None:
    if _shown and _is_selected() and point.visible:
        rank = _shown[1].rank
        show([f"note: rank {rank} is on another node, where only `mpi break` and `mpi watch` act"])


gdb.events.before_prompt.connect(_before_prompt)
gdb.events.breakpoint_created.connect(_on_new_breakpoint)
