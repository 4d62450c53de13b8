"""Brings the logs of a world's ranks to one judge, round by round."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import MpidbgError
from ..model.races import LogPiece, Races
from ..read.races.judge import Judge
from ..read.races.records import Line, Lines, lines_of, race_of

_log = logging.getLogger(__name__)

# We share a CPU with a rank. A job that logs more than this can judge is checked only in part.
_SECONDS_IN_HAND, _SHARE = 3.0, 0.05
_IDLE_SECONDS = 0.25
_ROUNDS_TO_SETTLE = 6  # in which the judge finishes with all that the first has read
_MOST_RACES = 1024


class RaceFinder:
    def __init__(self, read: Callable[[Sequence[int]], Mapping[int, LogPiece]]) -> None:
        self._read = read
        self._judge: Judge | None = None
        self._taken = 0  # of that judge's races
        self._found: dict[tuple[Line, ...], Any] = {}
        self._unjudged = self._lost = 0  # by earlier judges
        self._problem = ""
        self._credit, self._credited_at = _SECONDS_IN_HAND, time.monotonic()
        self._next_round = 0.0
        self._latest: object = None

    @property
    def count(self) -> int:
        return len(self._found)

    def _take_round(self) -> bool:
        """Returns whether another could find more, even if the ranks do nothing further."""
        pieces = self._read(self._judge.wants() if self._judge else ())
        if not pieces:
            return False
        try:
            self._judge = self._judge or Judge(max(piece.world_size for piece in pieces.values()))
        except (MpidbgError, OSError) as error:
            self._problem = str(error)
            return False
        goes_on, summary = self._judge.take_round(pieces), self._judge.summary()
        for raw in map(self._judge.race, range(self._taken, summary.races)):
            if len(self._found) < _MOST_RACES:
                self._found.setdefault(lines_of(raw), raw)
        self._taken = summary.races
        latest = [(piece.first, len(piece.data), piece.data[-256:]) for piece in pieces.values()]
        is_idle, self._latest = latest == self._latest and not summary.unfinished, latest
        self._next_round = time.monotonic() + (_IDLE_SECONDS if is_idle else 0)
        if not goes_on:
            _log.debug("the judge of races has run out of room, and starts again")
            self._lost = max(self._lost, summary.lost)
            self._unjudged += summary.unjudged + max(summary.unfinished, 1)
            self._judge, self._taken = None, 0
        return bool(summary.unfinished)

    def follow(self) -> None:
        """Takes a round if it can afford one. The ranks do not wait for it."""
        now = time.monotonic()
        self._credit = min(self._credit + _SHARE * (now - self._credited_at), _SECONDS_IN_HAND)
        self._credited_at = now
        if self._credit > 0 and now >= self._next_round and not self._problem:
            began = time.process_time()
            self._take_round()
            self._credit -= time.process_time() - began

    def settle(self, look_up: Callable[[set[Line]], Lines]) -> Races:
        """All the races up to now."""
        for _ in range(_ROUNDS_TO_SETTLE):
            if self._problem or not self._take_round():
                break
        lost, unjudged = self._judge.summary()[:2] if self._judge else (0, 0)
        lines = look_up({line for some in self._found for line in some}) if self._found else {}
        return Races(
            [race_of(raw, lines) for raw in self._found.values()],
            max(self._lost, lost),
            self._unjudged + unjudged,
            self._problem,
        )
