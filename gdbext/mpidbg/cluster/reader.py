"""The one process of mpidbg's on another node. It answers over stdio, and ends with its input."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from .. import log
from ..errors import MpidbgError
from ..read.processes.discovery import jobs_in
from ..read.processes.hosts import Host
from ..wire import MethodCall, Receiver, SilenceError, encode, send, write_all
from .job_folder import (
    answer_host,
    create_folder,
    locked,
    remove_stale_folders,
    remove_unless_in_use,
)
from .node import Node
from .remote_command import KEEP_ALIVE_SECONDS, node_seconds
from .remotes import Assignment

_SILENCE_SECONDS = 6 * KEEP_ALIVE_SECONDS
_LAST_SECONDS = 10  # of the 30 that Slurm allows after SIGTERM
_POLL_SECONDS = 0.1
_LEFT_ALONE = {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD, signal.SIGPIPE),
    *(signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL),
}


@contextlib.contextmanager
def _node_for(assignment: Assignment, host: Host) -> Iterator[Node]:
    if not assignment.is_run or not assignment.rendezvous:
        yield Node.of_jobs(assignment.jobs)
        return
    rendezvous = Path(assignment.rendezvous)
    remove_stale_folders()
    folder = create_folder()
    try:
        folder.give_notice("hosts", assignment.rendezvous)
        with locked(folder):
            answer_host(rendezvous, host, folder.path)
            yield Node.of_folder(folder, assignment.sites)
    finally:
        answer_host(rendezvous, host, None)
        while any(job.living for job in jobs_in(folder)):  # they have outlived `mpidbg run`
            time.sleep(_POLL_SECONDS)
        remove_unless_in_use(folder)


class _Reader:
    def __init__(self) -> None:
        self._questions = Receiver(0)
        self._answers = os.dup(1)
        self._told_to_end = math.inf
        self._is_busy = False
        os.dup2(2, 1)
        if log.is_requested():  # not on standard error, whose last line is taken for our failure
            log.enable(open(self._answers, "w", errors="backslashreplace", closefd=False))  # noqa: SIM115
        for number in signal.valid_signals() - _LEFT_ALONE:
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _on_signal(self, number: int, _: object) -> None:
        """Slurm sends a job's signals to every step."""
        if number == signal.SIGTERM:
            self._told_to_end = min(self._told_to_end, time.monotonic())
        elif number == signal.SIGALRM and self._is_busy:
            send(self._answers, ())

    def _next_question(self, node: Node) -> tuple[int, MethodCall] | None:
        heard = time.monotonic()
        while time.monotonic() < min(heard + _SILENCE_SECONDS, self._told_to_end + _LAST_SECONDS):
            try:
                question = self._questions.receive(time.monotonic() + _POLL_SECONDS)
            except SilenceError:
                if self._told_to_end < math.inf and not node.statuses():
                    return None
                continue
            if question != ():
                is_done = self._told_to_end < math.inf and not node.statuses()
                return None if is_done else question
            heard = time.monotonic()
        return None

    def _answer(self, node: Node, serial: int, call: MethodCall) -> None:
        """Shows signs of life meanwhile, so that only a node that is gone runs out of time."""
        self._is_busy = True
        signal.setitimer(signal.ITIMER_REAL, *[node_seconds() / 4] * 2)
        try:
            line = encode((serial, call.apply(node), None))
        except (MpidbgError, OSError) as error:
            line = encode((serial, None, str(error)))
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._is_busy = False
        write_all(self._answers, line)

    def serve(self) -> None:
        serial, assignment, host = self._questions.receive()
        with _node_for(assignment, host) as node, contextlib.suppress(OSError):
            try:
                send(self._answers, (serial, os.uname().nodename, None))
                while question := self._next_question(node):
                    self._answer(node, *question)
                send(self._answers, (-1, None, None))
            finally:
                node.detach()


if __name__ == "__main__":
    try:
        _Reader().serve()
    except MpidbgError as error:
        raise SystemExit(str(error)) from None
