"""Finds where each rank first differs between two runs of one size, and where that began."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Literal, NamedTuple

from ..errors import MpidbgError
from ..model.calls import traits_of
from .events import Event
from .excuses import Excuses
from .kernel import ClaimStruct, Cursor, PartingStruct, Role, library, players_of, role_struct
from .places import Places
from .rank_file import Mark, RankTrace, Shape

Difference = Literal["end", "call", "amount", "contents", "match"]
Ranks = Mapping[int, RankTrace]

_DIFFERENCES: tuple[Difference | None, ...] = None, "end", "call", "amount", "contents"


class Parting(NamedTuple):
    """A rank's first difference."""

    rank: int
    difference: Difference
    a: Event
    b: Event
    distance: float = 0  # relative, of contents


def is_choice(shape: Shape) -> bool:
    """An outcome that MPI was free to choose."""
    is_match = shape.step in ("received", "found") and bool(shape.marks & Mark.WILDCARD)
    return is_match or shape.step == "pick"


def _depends_on_timing(trace: RankTrace) -> bool:
    """Whether it is up to timing which call completes a request."""
    return any(shape.marks & Mark.POLLS or shape.step == "pick" for shape in trace.shapes)


def _is_deed(shape: Shape, depends_on_timing: bool) -> bool:
    """What the program does, as opposed to when its requests happen to complete."""
    traits = traits_of(shape.call)
    if shape.step == "result":  # that of any other collective is only a copy of what was given
        is_copy = shape.marks & Mark.JOINS and shape.op == "none"
        return not is_copy and not (depends_on_timing and shape.marks & Mark.REQUEST)
    if traits.kind in ("wait_all", "wait_any", "poll") and shape.step == "call":
        return not depends_on_timing
    return shape.is_posting


class Comparison:
    """Of one job. Deeds and choices are each compared in their own order."""

    def __init__(
        self, a: Ranks, b: Ranks, places: Places, excuses: Excuses, tolerance: float
    ) -> None:
        self._pairs = {rank: (a[rank], b[rank]) for rank in sorted(a.keys() & b.keys())}
        self._a, self._places, self._excuses, self._tolerance = a, places, excuses, tolerance
        self._deeds: dict[int, list[Cursor]] = {}
        self._behaviours: dict[Hashable, int] = {}

    def _behaviour(self, shape: Shape) -> int:
        family = traits_of(shape.call).family
        key = shape.step, family, shape.op, shape.comm_size, shape.marks & ~Mark.DATA
        return self._behaviours.setdefault(key, len(self._behaviours) + 1)

    def _cursors(self, rank: int, is_wanted: Callable[[Shape], bool]) -> list[Cursor]:
        def role(run: int, shape: Shape) -> Role:
            if not is_wanted(shape):
                return Role(0)
            if is_choice(shape):  # a message's length is its sender's affair
                return Role(self._behaviour(shape), is_ignored=shape.step != "pick")
            is_ignored = self._excuses.covers(run, shape)
            return Role(self._behaviour(shape), self._places.number(run, shape), is_ignored)

        a, b = self._pairs[rank]
        return [Cursor(a, lambda shape: role(0, shape)), Cursor(b, lambda shape: role(1, shape))]

    def _next(self, rank: int, a: Cursor, b: Cursor) -> Parting | None:
        found = PartingStruct()
        number = library().compare(a.state, b.state, self._tolerance, ctypes.byref(found))
        if not (difference := _DIFFERENCES[number]):
            return None
        parting = Parting(rank, difference, a.event(found.a), b.event(found.b), found.distance)
        if found.first_a.position and not self._is_excused(parting):
            return Parting(rank, "call", a.event(found.first_a), b.event(found.first_b))
        return parting

    def _is_excused(self, parting: Parting) -> bool:
        a, b = parting.a, parting.b
        return parting.difference == "contents" and (
            self._excuses.covers(0, a.own) or self._excuses.excuse(a, b)
        )

    def deeds(self) -> dict[int, Parting]:
        """What one rank shows to be a timing excuses the others, so they all take turns."""
        cursors = self._deeds
        for rank, pair in self._pairs.items():
            timing = any(map(_depends_on_timing, pair))
            cursors[rank] = self._cursors(rank, partial(_is_deed, depends_on_timing=timing))
        partings = {rank: self._next(rank, *pair) for rank, pair in cursors.items()}
        while excused := [r for r, one in partings.items() if one and self._is_excused(one)]:
            for rank in excused:
                for run, cursor in enumerate(cursors[rank]):
                    cursor.ignore(partial(self._excuses.covers, run))
                partings[rank] = self._next(rank, *cursors[rank])
        return {rank: parting for rank, parting in partings.items() if parting}

    def calls(self) -> int:
        """How many deeds() has gone through."""
        return sum(min(cursor.state.call for cursor in pair) for pair in self._deeds.values())

    def choices(self) -> dict[int, Parting]:
        partings = {}
        for rank, pair in self._pairs.items():
            if all(any(map(is_choice, trace.shapes)) for trace in pair):
                parting = self._next(rank, *self._cursors(rank, is_choice))
                if parting and parting.difference != "end":
                    partings[rank] = parting._replace(difference="match")
        return partings

    def origins(self, partings: Mapping[int, Parting]) -> list[Parting]:
        """Those that no other can have caused, by a chain of messages."""
        if len(partings) < 2:
            return [*partings.values()]
        players, _cursors = players_of(self._a)
        claims, kept = (ClaimStruct * len(players))(), []
        for rank, parting in partings.items():
            players[rank].stop = parting.a.position
            for run, event in enumerate((parting.a, parting.b)):
                if event.shape:
                    kept.append(role_struct(event.shape, Role(1)))
                    claims[rank].roles[run] = ctypes.addressof(kept[-1])
                    claims[rank].words[run][:] = event.words
        if not library().find_origins(players, len(players), claims):
            raise MpidbgError("there is not enough memory to order the differences")
        found = [one for rank, one in partings.items() if claims[rank].is_origin]
        # Results differ with what any member gave, which counting cannot always follow.
        given = [one for one in found if one.a.own.step != "result"]
        return given or found or [*partings.values()]
