"""The values of the program's variables, as texts that are equal if the values are."""

from __future__ import annotations

import re
from typing import NamedTuple

UNSHOWN = "\0"  # what follows it in a text only tells that value from others

_RANK_NAME = re.compile(
    r"\w*rank(_?(id|world))?\d?|me|iam|(my|i|this)_?(id|pe|proc|node|task)|(pe|proc|task)(_?id)?",
    re.IGNORECASE,
)


class Name(NamedTuple):
    """Of a variable, or of a part of one."""

    expression: str  # as the program would write it
    function: str = ""  # that it is local to

    @property
    def first_word(self) -> str:
        return str([*re.findall(r"\w+", self.expression), ""][0])

    @property
    def last_word(self) -> str:
        return str(["", *re.findall(r"\w+", self.expression)][-1])

    @property
    def suggests_rank(self) -> bool:
        return bool(_RANK_NAME.fullmatch(self.last_word))


class Values(NamedTuple):
    """What was read of one rank."""

    texts: dict[Name, str]
    left_out: dict[str, list[str]]  # the expressions, by the reason


class Candidate(NamedTuple):
    """An expression that may have sent the ranks different ways."""

    name: Name  # with the function whose source has it
    tier: int  # the lowest is the likeliest
    used_at: str  # such as "solve.c:15"
    feeds: str = ""  # another candidate, which is computed from this one


class Held(NamedTuple):
    value: str
    ranks: list[int]


class Difference(NamedTuple):
    """A variable that is not the same on all ranks."""

    expression: str
    function: str
    values: list[Held]
    used_at: str = ""

    @property
    def ranks(self) -> list[int]:
        return sorted(rank for held in self.values for rank in held.ranks)
