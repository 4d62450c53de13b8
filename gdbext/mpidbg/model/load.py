"""How the ranks of a running job spend their time, as `mpidbg top` samples it."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple, TypeVar

from .code import Frame

Key = TypeVar("Key")
Peers = tuple[range, ...]  # world ranks; none if it may be any
Doing = Literal["waits", "polls", "works", "computes"]
Phase = Literal["running", "stopped", "starting", "finalized", "ended", "unrecorded"]


class Place(NamedTuple):
    """It waits in that call, polls with it, works in it, or has left it and computes."""

    doing: Doing
    call: str
    frame: Frame | None

    @property
    def is_waiting(self) -> bool:
        return self.doing in ("waits", "polls")


def _sum(first: dict[Key, float], second: dict[Key, float]) -> dict[Key, float]:
    return dict(Counter(first) + Counter(second))


class Load(NamedTuple):
    """One rank over some seconds. The dictionaries count samples."""

    rank: int
    host: str
    phase: Phase  # at the end
    seconds: float
    resident: int  # bytes, at the end
    growth: int
    cpu_seconds: float
    calls: int
    places: dict[Place, float]
    awaited: dict[Peers, float]
    next_calls: dict[Place, Place]  # what ended a stretch of computing
    lines: dict[Frame | None, float]  # where it computed, if that was asked for; None if unknown

    @property
    def samples(self) -> float:
        return sum(self.places.values())

    @property
    def waiting(self) -> float:
        """The share of its time."""
        return sum(n for place, n in self.places.items() if place.is_waiting) / (self.samples or 1)

    def followed_by(self, later: Load) -> Load:
        return later._replace(
            seconds=self.seconds + later.seconds,
            growth=self.growth + later.growth,
            cpu_seconds=self.cpu_seconds + later.cpu_seconds,
            calls=self.calls + later.calls,
            places=_sum(self.places, later.places),
            awaited=_sum(self.awaited, later.awaited),
            next_calls={**self.next_calls, **later.next_calls},
            lines=_sum(self.lines, later.lines),
        )


class Bottleneck(NamedTuple):
    slow: list[int]
    waiting: list[int]  # for those, or for a rank that does
