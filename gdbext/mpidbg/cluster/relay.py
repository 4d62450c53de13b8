"""A process that keeps one reader running on each node, through ClusterShell, and passes lines.

It has a session of its own, so that Ctrl-C leaves the readers to give their last report.
"""

from __future__ import annotations

import logging
import os
import re
import shlex
import signal
from typing import Any

from ClusterShell.Event import EventHandler
from ClusterShell.Task import task_self
from ClusterShell.Worker.Exec import ExecWorker
from ClusterShell.Worker.Worker import StreamWorker

from .. import log
from ..read.processes.hosts import Host
from ..wire import MARK, decode, encode, send
from .remote_command import KEEP_ALIVE_SECONDS, node_seconds, srun_on, without_slurm_settings

_log = logging.getLogger(__spec__.name)  # __name__ is __main__

_GOODBYE_SECONDS = 3
_MOST_NODES = 1 << 16
_TASK_ENDED = re.compile(rb"srun: error: \S+: task 0: ")  # which follows the reader's own reason


class _Reader(EventHandler):  # type: ignore[misc]
    def __init__(self, host: Host) -> None:
        self._host, self._complaint = host, ""

    def ev_read(self, worker: Any, node: str, sname: str, msg: bytes) -> None:
        if MARK in msg:
            send(1, (self._host, msg, None))
            return
        _log.debug("%s: %s", self._host.name, os.fsdecode(msg))
        is_afterword = self._complaint and _TASK_ENDED.match(msg)
        if sname == "stderr" and msg.strip() and not is_afterword:
            self._complaint = os.fsdecode(msg.strip()[:300])

    def ev_close(self, worker: Any, timedout: bool) -> None:
        send(1, (self._host, None, self._complaint))


class _Relay(EventHandler):  # type: ignore[misc]
    def __init__(self, task: Any) -> None:
        self._task = task
        self._workers: dict[Host, Any] = {}
        self._timer = task.timer(KEEP_ALIVE_SECONDS, self, KEEP_ALIVE_SECONDS, autoclose=True)
        self._is_closing = False

    def _start(self, host: Host, command: list[str]) -> None:
        if host.slurm_job:
            line = "exec " + shlex.join([*srun_on(host), "--unbuffered", *command])
            # ExecWorker would take %h and the like for its own.
            worker = ExecWorker(
                host.name, _Reader(host), command=line.replace("%", "%%"), stderr=True
            )
            self._task.schedule(worker)
        else:
            worker = self._task.shell(
                shlex.join(command), nodes=host.name, handler=_Reader(host), stderr=True
            )
        self._workers[host] = worker

    def ev_read(self, worker: Any, node: str, sname: str, msg: bytes) -> None:
        host, command, line = decode(msg)
        if command:
            self._start(host, command)
        self._workers[host].write(line)

    def ev_close(self, worker: Any, timedout: bool) -> None:
        self._is_closing = True
        for one in self._workers.values():
            one.set_write_eof()
        self._task.timer(_GOODBYE_SECONDS, self, autoclose=True)

    def ev_timer(self, timer: Any) -> None:
        if self._is_closing:
            os.killpg(0, signal.SIGKILL)  # our own group: we and the links to nodes that are gone
        for one in self._workers.values():
            one.write(encode(()))


def main() -> None:
    if log.is_requested():
        log.enable()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGTERM, lambda *_: None)  # at Slurm's time limit, the last report is due
    environment = without_slurm_settings()
    os.environ.clear()
    os.environ.update(environment)
    task = task_self()
    task.set_info("fanout", _MOST_NODES)
    task.set_info("connect_timeout", max(round(node_seconds()), 1))
    task.set_default("stdout_msgtree", False)
    task.set_default("stderr_msgtree", False)
    orders = StreamWorker(_Relay(task))
    orders.set_reader("stdin", 0)
    task.schedule(orders)
    task.resume()


if __name__ == "__main__":
    main()
