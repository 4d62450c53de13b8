"""Brings the logs of a world's ranks to one judge, round by round."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import MpidbgError
from ..model.races import LogPiece, Races
from ..read.races.judge import Judge, Summary
from ..read.races.records import Line, Lines, lines_of, race_of

_log = logging.getLogger(__name__)

# We share a CPU with a rank. What that share cannot judge waits, and after a while is lost.
_SECONDS_IN_HAND, _SHARE = 0.1, 0.05
_MOST_WAITING_ROUNDS, _MOST_WAITING_BYTES = 30, 1 << 27
_MOST_DEBT = 0.5  # in seconds; beyond it, not even reading can be afforded
_IDLE_SECONDS = 0.25
_ROUNDS_TO_SETTLE = 6  # in which the judge finishes with all that the first has read
_MOST_RACES = 1024

Round = Mapping[int, LogPiece]  # by rank


class RaceFinder:
    def __init__(self, read: Callable[[Mapping[int, int]], Round]) -> None:
        self._read = read
        self._latest: dict[int, LogPiece] = {}  # of each rank, only its last action
        self._waiting: deque[Round] = deque()
        self._judge: Judge | None = None
        self._summary = Summary(0, 0, 0, 0)  # of that judge
        self._found: dict[tuple[Line, ...], Any] = {}
        self._unjudged = self._lost = 0  # by earlier judges
        self._problem = ""
        self._credit, self._credited_at = _SECONDS_IN_HAND, time.monotonic()
        self._next_reading = 0.0

    @property
    def count(self) -> int:
        return len(self._found)

    def _read_round(self) -> None:
        pieces = self._read({rank: piece.first for rank, piece in self._latest.items()})
        is_new = any(piece != self._latest.get(rank) for rank, piece in pieces.items())
        self._latest.update((rank, piece.last_action) for rank, piece in pieces.items())
        self._next_reading = time.monotonic() + (0 if is_new else _IDLE_SECONDS)
        if pieces and (is_new or (self._summary.unfinished and not self._waiting)):
            self._waiting.append(pieces)

    def _judge_round(self, skims: bool = False) -> None:
        pieces = self._waiting.popleft()
        try:
            self._judge = self._judge or Judge(max(piece.world_size for piece in pieces.values()))
        except (MpidbgError, OSError) as error:
            self._problem = str(error)
            self._waiting.clear()
            return
        goes_on = self._judge.take_round(pieces, skims)
        taken, self._summary = self._summary.races, self._judge.summary()
        for raw in map(self._judge.race, range(taken, self._summary.races)):
            if len(self._found) < _MOST_RACES:
                self._found.setdefault(lines_of(raw), raw)
        if not goes_on:
            _log.debug("the judge of races has run out of room, and starts again")
            self._lost = max(self._lost, self._summary.lost)
            self._unjudged += self._summary.unjudged + max(self._summary.unfinished, 1)
            self._judge, self._summary, self._latest = None, Summary(0, 0, 0, 0), {}
            self._waiting.clear()

    def _has_too_much(self) -> bool:
        size = sum(len(piece.data) for pieces in self._waiting for piece in pieces.values())
        return len(self._waiting) > _MOST_WAITING_ROUNDS or size > _MOST_WAITING_BYTES

    def follow(self) -> None:
        """Reads a round, and judges as many as it can afford. The ranks do not wait for it."""
        now, began = time.monotonic(), time.process_time()
        self._credit = min(self._credit + _SHARE * (now - self._credited_at), _SECONDS_IN_HAND)
        self._credited_at = now
        if self._problem or self._credit < -_MOST_DEBT:
            return
        if now >= self._next_reading:
            self._read_round()
        while self._waiting and time.process_time() - began < self._credit:
            self._judge_round()
        while self._has_too_much():
            self._judge_round(skims=True)
        self._credit -= time.process_time() - began

    def settle(self) -> None:
        """Judges all that the ranks have done up to now, whatever that costs."""
        for _ in range(0 if self._problem else _ROUNDS_TO_SETTLE):
            self._read_round()
            while self._waiting:
                self._judge_round()
            if self._problem or not self._summary.unfinished:
                break

    def races(self, look_up: Callable[[set[Line]], Lines]) -> Races:
        lines = look_up({line for some in self._found for line in some}) if self._found else {}
        return Races(
            [race_of(raw, lines) for raw in self._found.values()],
            max(self._lost, self._summary.lost),
            self._unjudged + self._summary.unjudged,
            self._problem,
        )
