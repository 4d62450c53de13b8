"""All the nodes of a job, as one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..model import Job
from ..snapshot import finish_job, shown_sites
from .node import Beat, Node, Stacks


class _Access(NamedTuple):
    node: Node
    world: str
    rank: int

    def evaluate(self, expression: str) -> Any:
        return self.node.evaluate(self.world, self.rank, expression)

    def read(self, address: int, size: int) -> bytes:
        return self.node.read_memory(self.world, self.rank, address, size)


def _merged(parts: Sequence[Job]) -> Job:
    if len(parts) == 1:
        return parts[0]
    return Job(
        sorted((rank for part in parts for rank in part.ranks), key=lambda rank: rank.rank),
        notes=[note for part in parts for note in part.notes],
        consistent=all(part.consistent for part in parts),
        out_of_memory=any(part.out_of_memory for part in parts),
        line_problems={k: v for part in parts for k, v in part.line_problems.items()},
    )


class Fleet:
    def __init__(self, local: Node) -> None:
        self.local = local

    def _each(self, method: str, *arguments: object) -> Iterator[tuple[Node, Any]]:
        yield self.local, getattr(self.local, method)(*arguments)

    def ask(self, method: str, *arguments: object) -> list[Any]:
        """Calls a method of Node on each node."""
        return [answer for _, answer in self._each(method, *arguments)]

    def pulses(self) -> dict[str, Beat]:
        beats: dict[str, Beat] = {}
        for answer in self.ask("pulses"):
            for name, beat in answer.items():
                so_far = beats.get(name, Beat([]))
                beats[name] = Beat(so_far.ranks + beat.ranks, so_far.is_damaged or beat.is_damaged)
        return beats

    def observe(self, world: str, quiet: float = 0) -> tuple[bool, bool]:
        """Whether any rank was seen to stand still, and whether all that live are blocked."""
        answers = self.ask("observe", world, quiet)
        return any(still for still, _ in answers), all(blocked for _, blocked in answers)

    def read(self, world: str, stacks: Stacks = "none", hold: bool = False) -> Job:
        """Without findings."""
        parts = []
        for node, part in self._each("read", world, stacks, hold):
            parts.append(part)
            for rank in part.ranks:
                rank.access = _Access(node, world, rank.rank)
        return _merged(parts)

    def add_setting(self, world: str, job: Job) -> None:
        """That of a node where a rank crashed, if one did."""
        hosts = {rank.host for rank in job.ranks if rank.crash}
        settings = [setting for setting in self.ask("setting", world) if setting]
        settings.sort(key=lambda setting: setting.host not in hosts)
        job.setting = settings[0] if settings else None

    def inspect(self, world: str, stacks: Stacks, hold: bool = False) -> Job:
        """One look from outside, with findings."""
        self.pulses()
        stood_still, _ = self.observe(world)
        job = self.read(world, stacks, hold)
        job.stalled_for = 0 if stood_still else None
        self.add_setting(world, job)
        return finish_job(job, shown_sites(job.ranks))
