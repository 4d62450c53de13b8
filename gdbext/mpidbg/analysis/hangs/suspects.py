"""Picks the few ranks that are worth a debugger each."""

from __future__ import annotations

from ...model import Job
from ...rankset import fold
from .activity import activity_of

_MOST_CULPRITS = 8
_MOST_GROUPS = 8


def suspects(job: Job) -> list[int]:
    """The ranks of the leading finding, and one of each other group that does the same thing."""
    living = {rank.rank: rank for rank in job.ranks if rank.alive}
    accused = [number for found in job.findings[:1] for number in found.ranks if number in living]
    named = set(accused)
    groups = fold((n, activity_of(rank)) for n, rank in living.items() if n not in named)
    others = [numbers[0] for numbers in groups.values()]
    return sorted([*accused[:_MOST_CULPRITS], *others[:_MOST_GROUPS]])
