"""Which checks saw all of a job, and where and why the others did not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

Check = Literal[
    "deadlocks",
    "messages",
    "collectives",
    "requests",
    "buffers",
    "variables",
    "epochs",
    "handles",
    "arguments",
    "threads",
    "races",
    "watch",
    "crashes",
    "lines",
    "nans",
    "uninitialized",
]
CoverageState = Literal["ran", "partial", "blind", "off"]

CHECKS: tuple[Check, ...] = get_args(Check)
# Each has an option of its name.
OPTIONAL_CHECKS: tuple[Check, ...] = "nans", "uninitialized"
# Nearly every program hides something from these, so only the report's coverage lists that.
SELDOM_WHOLE: frozenset[str] = frozenset({"variables"})


class BlindSpot(NamedTuple):
    """One cause that hid something from some checks."""

    checks: Sequence[Check]
    reason: str  # a clause, with the remedy if there is one
    ranks: Sequence[int] = ()  # empty where they are not known
    state: Literal["partial", "blind"] = "partial"  # "blind": these ranks got none of the check


class Coverage(NamedTuple):
    check: str
    state: CoverageState
    ranks: Sequence[int]
    reason: str = ""
