"""Prints each note and blind spot once, over all the jobs of a command."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..model import Job
from ..model.coverage import SELDOM_WHOLE
from ..output import warn
from ..phrases import ALREADY_DEBUGGED
from ..render.findings import note_lines


def blind_spots_of(job: Job) -> dict[str, str]:
    """The reasons, each by what stays the same in it while its counts grow."""
    told = (entry for entry in job.coverage if entry.check not in SELDOM_WHOLE)
    reasons = (entry.reason for entry in told if entry.state in ("partial", "blind"))
    return {re.sub(r"\d[\d,]*", "", reason): reason for reason in reasons}


class Notes:
    def __init__(self, is_for_debugger: bool) -> None:
        self._is_for_debugger = is_for_debugger
        self._lines: set[str] = set()
        self.blind_spots: set[str] = set()

    def tell(self, notes: Iterable[str]) -> None:
        fresh = [note for note in notes if note not in self._lines]
        if self._is_for_debugger:  # it is no news that the user's gdb has the ranks
            fresh = [note for note in fresh if ALREADY_DEBUGGED not in note]
        self._lines.update(fresh)
        warn(note_lines(fresh))

    def tell_blind_spots(self, job: Job) -> None:
        for cause, reason in blind_spots_of(job).items():
            lines = [note for note in job.notes if note.endswith(reason)]
            if cause in self.blind_spots:
                self._lines.update(lines)
            self.blind_spots.add(cause)
            self.tell(lines)
