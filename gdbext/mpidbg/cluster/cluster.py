"""All the nodes of a job, as one."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..model import Job
from ..model.array_layout import ArrayLayout
from ..read.arrays.kernel import library
from ..read.processes.hosts import Host
from ..read.processes.launchers import Launch
from ..report.suppression_file import bundled_suppressions
from ..snapshot.ompi_state import join_ranks
from ..snapshot.pause import LONGEST_DELAY
from ..snapshot.reading import finish_job, shown_sites
from ..wire import MethodCall
from .changes import ChangeCounts
from .job_folder import announce_this_host, answer_host
from .node import Node, Stacks
from .races import RaceFinder
from .remotes import Assignment, Remotes
from .separation import add_variables
from .status import JobStatus

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")
K = TypeVar("K")
T = TypeVar("T")


class _Access(NamedTuple):
    cluster: Cluster
    host: Host | None
    world: str
    rank: int

    def evaluate(self, expression: str) -> Any:
        return self.cluster.call(self.host, Node.evaluate, self.world, self.rank, expression)

    def read(self, address: int, size: int) -> bytes:
        return self.cluster.call(self.host, Node.read_memory, self.world, self.rank, address, size)

    def locate_array(self, expression: str) -> ArrayLayout:
        return self.cluster.call(self.host, Node.locate_array, self.world, self.rank, expression)

    def copy_array(self, layout: ArrayLayout) -> bytes:
        library()  # here first: other nodes share the cache, but may have no compiler
        return self.cluster.call(self.host, Node.copy_array, self.world, self.rank, layout)


def _joined(parts: Iterable[Mapping[K, T]]) -> dict[K, T]:
    return {key: value for part in parts for key, value in part.items()}


def _merged(parts: Sequence[Job]) -> Job:
    if len(parts) == 1:
        return parts[0]
    ranks = sorted((rank for part in parts for rank in part.ranks), key=lambda rank: rank.rank)
    job = parts[0]
    for part in parts[1:]:
        job.notes += part.notes
        job.blind_spots += part.blind_spots
        job.consistent &= part.consistent
        job.is_ranks_child |= part.is_ranks_child
        job.out_of_memory |= part.out_of_memory
        job.line_problems.update(part.line_problems)
    job.ranks = ranks
    sizes = {rank.world_size for rank in ranks} - {0}
    if len({rank.rank for rank in ranks}) < len(ranks) or len(sizes) > 1:
        for rank in ranks:  # two nodes each have part of another job of this name
            rank.gaps["world"] = 1
    return job


class Cluster:
    """A host of None is this node. The others are reached from the first statuses() on."""

    def __init__(
        self,
        local: Node,
        assignment: Assignment | None = None,
        hosts: Callable[[], list[Host]] = list,
    ) -> None:
        self.local, self._hosts = local, hosts
        self.remotes = Remotes(assignment or Assignment())
        self.errors: list[str] = []  # of the latest call on other nodes
        self._answered: set[Host] = set()
        self.suppressions = bundled_suppressions()  # for the jobs that it reads
        self._race_finders: dict[str, RaceFinder] = {}  # of the worlds that have logs

    def each(
        self, method: Callable[Concatenate[Node, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> dict[Host | None, T]:
        """Calls a method of Node on all nodes at once, and gives the results that came."""
        self.remotes.post(MethodCall.of(method, *arguments, **keywords))
        self.errors = []
        results: dict[Host | None, T] = {None: method(self.local, *arguments, **keywords)}
        for host, (result, error) in self.remotes.gather().items():
            if error:
                self.errors.append(f"node {host.name}: {error}")
            else:
                results[host] = result
        return results

    def ask(
        self, method: Callable[Concatenate[Node, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> list[T]:
        return list(self.each(method, *arguments, **keywords).values())

    def call(
        self,
        host: Host | None,
        method: Callable[Concatenate[Node, P], T],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> T:
        """Calls a method of Node on one node."""
        if not host:
            return method(self.local, *arguments, **keywords)
        result: T = self.remotes.call(host, MethodCall.of(method, *arguments, **keywords))
        return result

    @property
    def problems(self) -> list[str]:
        return [*self.remotes.problems, *self.errors]

    def _follow_ssh_links(self) -> None:
        """From node to node, until no link leads to a new one."""
        tried: set[Host] = set()
        while True:
            known = self.remotes.assignment.ssh_launch
            linked, addresses = set[Host](), set(known)
            for hosts, more in self.ask(Node.linked_hosts, known):
                addresses |= more
                linked.update(host for host in hosts if not host.is_this_one)
            if not linked - tried:
                return
            self.remotes.assignment = Assignment(ssh_launch=sorted(addresses))
            self.remotes.connect(sorted(linked - tried))
            tried |= linked

    def _connect(self) -> None:
        assignment = self.remotes.assignment
        if assignment.ssh_launch and not self.remotes.links:
            self._follow_ssh_links()
        known = self._hosts()
        hosts = [host for host in known if not host.is_this_one]
        fresh = [host for host in hosts if host not in self.remotes.links]
        self.remotes.connect(fresh)
        if (
            assignment.is_run
            and hosts
            and self.local.jobs
            and not any(h.is_this_one for h in known)
        ):
            announce_this_host(Path(assignment.rendezvous))
        own = {host for host in known if host.is_this_one and assignment.is_run}
        for host in own - self._answered:  # in case a rank here, in a container, missed our folder
            answer_host(Path(assignment.rendezvous), host, None)
        self._answered |= own
        for host in fresh if assignment.is_run else ():
            if self.remotes.links[host].problem:  # its ranks need not wait any longer
                answer_host(Path(assignment.rendezvous), host, None)

    def statuses(self, connecting: bool = True) -> dict[str, JobStatus]:
        if connecting:
            self._connect()
        statuses: dict[str, JobStatus] = {}
        for answer in self.ask(Node.statuses):
            for name, status in answer.items():
                so_far = statuses.get(name, JobStatus([]))
                statuses[name] = JobStatus(
                    so_far.ranks + status.ranks, so_far.is_damaged or status.is_damaged
                )
        return statuses

    def forget(self, world: str) -> None:
        """One that has ended. A later one may have its name."""
        self._race_finders.pop(world, None)
        self.ask(Node.forget, world)

    def _race_finder(self, world: str) -> RaceFinder:
        if world not in self._race_finders:
            self._race_finders[world] = RaceFinder(
                lambda wanted: _joined(self.ask(Node.read_logs, world, wanted))
            )
        return self._race_finders[world]

    def follow_logs(self) -> None:
        """Of the worlds that change_counts() has seen to have any. Call it often."""
        for finder in self._race_finders.values():
            finder.follow()

    def change_counts(self) -> dict[str, ChangeCounts]:
        """Of the worlds whose ranks are all through MPI_Init."""
        parts: dict[str, list[ChangeCounts | None]] = {}
        for answer in self.ask(Node.change_counts):
            for name, counts in answer.items():
                parts.setdefault(name, []).append(counts)
        for name, some in parts.items():
            if any(counts and counts.logs for counts in some):
                some.append(ChangeCounts(findings=self._race_finder(name).count))
        return {name: ChangeCounts.total(some) for name, some in parts.items() if all(some)}

    def launch(self, world: str) -> Launch:
        return reduce(Launch.joined, self.ask(Node.launch, world))

    def send(self, world: str | None, number: int) -> None:
        """A signal to its ranks, or to those of all worlds."""
        self.ask(Node.send, world, int(number))  # an enum cannot cross the wire

    def observe(
        self, world: str, quiet: float = 0, then: Stacks | None = None
    ) -> tuple[bool, bool]:
        """Whether any rank was seen to stand still, and whether all that live are blocked."""
        answers = self.ask(Node.observe, world, quiet, then)
        return any(still for still, _ in answers), all(blocked for _, blocked in answers)

    @contextlib.contextmanager
    def paused(self, world: str) -> Iterator[None]:
        """Stops its ranks at one moment, for a block in which gdb attaches to them."""
        try:
            began = time.monotonic()
            self.ask(Node.prepare_pause, world)
            # By then every node should have heard of it, and all go by their own clocks.
            delay = min(2 * (time.monotonic() - began), LONGEST_DELAY) if self.remotes.links else 0
            self.ask(Node.begin_pause, time.time() + delay)
            yield
        finally:
            self.local.end_pause()
            if self.remotes.links:
                self.ask(Node.end_pause)

    def read(
        self,
        world: str,
        stacks: Stacks = "none",
        hold: bool = False,
        inside: bool = False,
        lines: bool = True,
        counters: bool = True,
    ) -> Job:
        """Without findings. `inside` adds what Open MPI's own structures hold.

        Only a job that will be analysed needs its `counters`, which take long to read.
        """
        before = self.each(Node.progress, world) if self.remotes.links else {}
        parts = self.each(Node.read, world, stacks, hold, inside, lines, counters)
        for host, part in parts.items():
            for rank in part.ranks:
                rank.access = _Access(self, host, world, rank.rank)
        job = _merged(list(parts.values()))
        job.notes += self.problems
        job.suppressions = self.suppressions
        job.consistent &= not before or before == self.each(Node.progress, world)
        join_ranks(job)
        if counters and any(rank.log.written for rank in job.ranks):
            finder = self._race_finder(world)
            if lines:  # a reading without them has to be cheap
                finder.settle()
            job.races = finder.races(
                lambda wanted: _joined(self.ask(Node.look_up_lines, world, wanted, lines))
            )
        return job

    def add_setting(self, world: str, job: Job) -> None:
        """That of a node where a rank crashed, if one did."""
        hosts = {rank.host for rank in job.ranks if rank.crash}
        settings = [setting for setting in self.ask(Node.setting, world) if setting]
        settings.sort(key=lambda setting: setting.host not in hosts)
        job.setting = settings[0] if settings else None

    def add_variables(self, world: str, job: Job) -> None:
        """To its findings. The ranks that are read stop for a moment."""
        add_variables(job, lambda *question: self.ask(Node.read_variables, world, *question))

    def inspect(self, world: str, stacks: Stacks, hold: bool = False, inside: bool = True) -> Job:
        """One look from outside, with findings."""
        self.statuses()
        stood_still, blocked = self.observe(world, then=stacks)
        # Ranks that all wait lose nothing by staying stopped until their variables are read too.
        lingers = stacks == "all" and stood_still and blocked and not hold
        with contextlib.ExitStack() as pause:
            if lingers:
                pause.callback(self.ask, Node.release)
            if stacks == "all":
                pause.enter_context(self.paused(world))
            if lingers:
                self.ask(Node.unwind_paused, world)
            job = self.read(world, stacks, hold or lingers, inside)
            if not lingers:
                pause.close()
            job.stalled_for = 0 if stood_still else None
            self.add_setting(world, job)
            finish_job(job, shown_sites(job.ranks))
            if stacks == "all":
                self.add_variables(world, job)
        return job

    def close(self) -> None:
        self.local.detach()
        self.remotes.close()
