"""Turns what the judge has found into the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...model import Run, Site
from ...model.code import NOWHERE
from ...model.contract import CONSTANTS, layout, names_of
from ...model.races import Race, RacingAccess
from ..rank.names import op_name


class Line(NamedTuple):
    """By the numbers that only the rank's own state explains."""

    rank: int
    site: int
    call: int = 0


Lines = Mapping[Line, tuple[Site, str]]  # with the call's name


def _sides(raw: Any) -> Iterator[tuple[Any, Line]]:
    for action, rank in zip(
        layout("action").unpack_all(raw.actions), memoryview(raw.ranks).cast("i")
    ):
        yield action, Line(rank, action.site, action.call)


def _making(raw: Any) -> Line:
    return Line(layout("action").unpack(raw.actions).peer, raw.made, raw.made_by)


def lines_of(raw: Any) -> tuple[Line, ...]:
    """Those of its two accesses, and the one that made their window."""
    return *sorted(line for _, line in _sides(raw)), _making(raw)


def _access(action: Any, line: Line, lines: Lines) -> RacingAccess:
    site, call = lines.get(line, (NOWHERE, ""))
    is_locked, is_exclusive = (action.flags & CONSTANTS[f"IS_{f}"] for f in ("LOCKED", "EXCLUSIVE"))
    return RacingAccess(
        line.rank,
        names_of("access")[action.access],
        call,
        site,
        Run(action.offset, action.length, action.stride, action.count),
        "exclusive" if is_exclusive else "shared" if is_locked else None,
        op_name(action.op),
        action.content,
        action.position,
    )


def race_of(raw: Any, lines: Lines) -> Race:
    first = layout("action").unpack(raw.actions)
    return Race(
        [_access(action, line, lines) for action, line in _sides(raw)],
        first.object,
        None if first.peer == CONSTANTS["EVERY_RANK"] else first.peer,
        range(raw.low, raw.high),
        *lines.get(_making(raw), (NOWHERE, "")),
        names_of("offence").get(first.content, "?")
        if first.kind == CONSTANTS["ACTION_OFFENCE"]
        else "",
    )
