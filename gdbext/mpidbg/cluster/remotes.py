"""The readers on a job's other nodes. One that is dead or slow never holds the rest up for long."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import log
from ..errors import DamagedError, MpidbgError
from ..output import say
from ..phrases import counted
from ..read import procfs
from ..read.processes.discovery import LiveJob, live_jobs
from ..read.processes.hosts import Host
from ..read.processes.ssh_launches import links_of
from ..snapshot.control_block import SitePattern
from ..wire import MethodCall, Receiver, SilenceError, decode, encode, send
from .remote_command import module_command, node_seconds

_log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 3
_CLOSING_SECONDS = 5
_NAMED = 8


class Assignment(NamedTuple):
    """Which processes a reader is for."""

    rendezvous: str = ""  # those of an `mpidbg run`,
    slurm_job: str = ""  # or those of a Slurm job
    is_run: bool = False  # the reader is that run's own, and keeps their folder
    sites: Sequence[SitePattern] = ()
    ssh_launch: Sequence[str] = ()  # in place of the first two: a shimless launch's addresses

    def _concerns(self, job: LiveJob, starters: set[int]) -> bool:
        if self.rendezvous:
            return bool(job.folder and job.folder.notice("hosts") == self.rendezvous)
        if self.ssh_launch:
            return any(starters.intersection(procfs.ancestors(rank.pid)) for rank in job.living[:1])
        environments = (procfs.environment(rank.pid) for rank in job.living)
        names = "SLURM_JOB_ID", "SLURM_JOB_ID_HET_GROUP_0"
        return any(found.get(name) == self.slurm_job for found in environments for name in names)

    def jobs(self) -> list[LiveJob]:
        """On this node."""
        starters = {link.pid for link in links_of(self.ssh_launch)} if self.ssh_launch else set()
        return [job for job in live_jobs() if self._concerns(job, starters)]


@dataclass
class _Link:
    heard: float
    owes: int = 0  # the serial of the question that it has yet to answer
    problem: str = ""
    is_gone: bool = False


def _named(hosts: Sequence[Host]) -> str:
    names = ", ".join(sorted(host.name for host in hosts)[:_NAMED])
    if len(hosts) > _NAMED:
        names += ", ..."
    return f"node {names}" if len(hosts) == 1 else f"{len(hosts)} nodes ({names})"


class Remotes:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.links: dict[Host, _Link] = {}
        self._relay: subprocess.Popen[bytes] | None = None
        self._serial = 0
        self._reached = {os.uname().nodename}  # by the names that the nodes give themselves
        self._answers: dict[Host, tuple[Any, str | None]] = {}

    @property
    def problems(self) -> list[str]:
        hosts: dict[str, list[Host]] = {}
        for host, link in self.links.items():
            if link.problem:
                hosts.setdefault(link.problem, []).append(host)
        return [f"the ranks on {_named(some)} are not shown: {why}" for why, some in hosts.items()]

    def _send(self, host: Host, command: list[str] | None, *question: object) -> None:
        if not self._relay:
            self._relay = subprocess.Popen(
                module_command("mpidbg.cluster.relay"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if log.is_enabled() else subprocess.DEVNULL,
                start_new_session=True,
            )
            self._replies = Receiver(self._relay.stdout.fileno() if self._relay.stdout else -1)
            atexit.register(self.close)
        self.links[host].owes, self.links[host].heard = self._serial, time.monotonic()
        with contextlib.suppress(BrokenPipeError):
            fd = self._relay.stdin.fileno() if self._relay.stdin else -1
            send(fd, (host, command, encode((self._serial, *question))))

    def _take(self, host: Host, line: bytes | None, complaint: str | None) -> None:
        link = self.links[host]
        link.heard = max(link.heard, time.monotonic())
        if line is None:
            link.problem = "" if link.is_gone else complaint or "the reader there has ended"
            link.is_gone = True
            _log.debug("the reader on %s has ended: %s", host.name, link.problem or "as it should")
            return
        try:
            serial, *answer = decode(line) or (0,)
        except DamagedError as error:
            link.problem, link.owes = str(error), 0
            return
        link.is_gone |= serial < 0  # its goodbye
        if serial and serial == link.owes:
            link.owes, link.problem = 0, ""
        if serial == self._serial:
            self._answers[host] = answer[0], answer[1]

    def _listen(self, deadline: float) -> bool:
        """Whether anything came."""
        try:
            reply = self._replies.receive(deadline)
        except SilenceError:
            return False
        if reply is None:
            for host in (host for host, link in self.links.items() if not link.is_gone):
                self._take(host, None, "mpidbg's relay ended; it needs ClusterShell")
            return False
        self._take(*reply)
        return True

    def connect(self, hosts: Iterable[Host]) -> None:
        if fresh := [host for host in hosts if host not in self.links]:
            self._begin()
            for host in fresh:
                _log.debug("starting a reader on %s", host.name)
                self.links[host] = _Link(0)
                self._send(host, module_command("mpidbg.cluster.reader"), self.assignment, host)
                self.links[host].heard += node_seconds()  # Python has to start
            for host, (name, _) in self.gather().items():
                # By a second name, a node's ranks would count twice. A run's readers share none.
                self.links[host].is_gone |= name in self._reached and not self.assignment.is_run
                self._reached.add(name)

    def _begin(self) -> None:
        while self._relay and self._listen(0):
            pass
        self._serial += 1
        self._answers = {}

    def post(self, call: MethodCall, only: Host | None = None) -> None:
        """To each node that is not still busy with an earlier question."""
        self._begin()
        for host, link in self.links.items():
            if only in (None, host) and not (link.is_gone or link.problem):
                self._send(host, None, call)

    def _awaited(self) -> list[Host]:
        links = self.links.items()
        return [
            h
            for h, link in links
            if link.owes == self._serial and not (link.is_gone or link.problem)
        ]

    def gather(self) -> dict[Host, tuple[Any, str | None]]:
        """Each answer, with its error if it is one."""
        shown = time.monotonic()
        while awaited := self._awaited():
            if self._listen(time.monotonic() + 0.2):
                continue
            for link in (self.links[host] for host in awaited):
                if time.monotonic() > link.heard + node_seconds():
                    link.problem = f"no answer within {node_seconds():g} s"
            if time.monotonic() > shown + _PROGRESS_SECONDS:
                shown = time.monotonic()
                done = len(self._answers)
                say(
                    f"{done} of {counted(done + len(awaited), 'node')} read;"
                    f" waiting for {_named(awaited)}"
                )
        return self._answers

    def call(self, host: Host, call: MethodCall) -> Any:
        self.post(call, host)
        answer, error = self.gather().get(host, (None, f"node {host.name} is out of reach"))
        if error:
            raise MpidbgError(error)
        return answer

    def close(self) -> None:
        relay, self._relay = self._relay, None
        for link in self.links.values():
            link.is_gone = True
        if relay:
            atexit.unregister(self.close)
            with contextlib.suppress(subprocess.TimeoutExpired):
                relay.communicate(timeout=_CLOSING_SECONDS)
