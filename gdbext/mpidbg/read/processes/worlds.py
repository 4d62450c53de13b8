"""The last word on which processes form one job, in case a launcher gave several one name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Member(NamedTuple):
    rank: int  # -1 while it is not known
    size: int  # of its world; 0 while that is not known
    process: str  # tells it from every other, on any node


class Placement(NamedTuple):
    suffix: str = ""  # to the launcher's name for the job
    is_in_doubt: bool = False  # it has peers, but they cannot be told from another job's ranks


def placements(members: Sequence[Member], is_shared: bool) -> Iterator[Placement]:
    """For processes of one name, oldest first. `is_shared`: two jobs have had it at one time.

    No job gets two processes of one rank, or of different sizes. A size that several worlds have,
    or one that is not known yet, leaves each such process on its own.
    """
    sizes = list(dict.fromkeys(member.size for member in members if member.size))

    def part_of(member: Member) -> int:
        return member.size if len(sizes) > 1 else 0

    seats = Counter((part_of(member), member.rank) for member in members if member.rank >= 0)
    crowded = {part for (part, _), count in seats.items() if count > 1}
    for member in members:
        is_in_doubt = is_shared or part_of(member) in crowded
        is_unplaced = member.rank < 0 or member.size == 1 or (len(sizes) > 1 and not member.size)
        if is_in_doubt or (is_unplaced and len(members) > 1):
            yield Placement(f" {member.process}", is_in_doubt and member.size > 1)
        elif part_of(member) in (0, *sizes[:1]):
            yield Placement()
        else:
            yield Placement(f" of {member.size}")
