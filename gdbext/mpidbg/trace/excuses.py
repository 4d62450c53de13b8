"""Data that differs between any two runs, such as timings, and so is set aside."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice

from ..model.ownership import is_fortran
from ..phrases import short_site
from ..snapshot.control_block import SitePattern
from .events import Event, changed_unit
from .kernel import events_of
from .places import Places, own_frames
from .rank_file import Mark, Shape

TIMINGS = "be times that the program has measured"
SHARES = "depend on the number of ranks"

_LONGEST_RUN = 1e6  # seconds, for a trace that does not say
_MOST_TIMERS = 64  # in one reduction
_SHORTEST_INTERVAL = 1e-7  # seconds, on average, in a timer that adds up many
_SIBLINGS = 3  # excused calls that make their function one for statistics
_MOST_SHOWN = 3
_MOST_ZEROS = 1000


def listed(lines: Iterable[str]) -> str:
    distinct = [*dict.fromkeys(lines)]
    more = f" and {len(distinct) - _MOST_SHOWN} more" if distinct[_MOST_SHOWN:] else ""
    return ", ".join(distinct[:_MOST_SHOWN]) + more


def _is_on_clock_grid(seconds: float, slack: float, intervals: int, run_seconds: float) -> bool:
    """Whether it is whole nanoseconds, but for rounding. Where that hides them, any number is.

    `slack` is its own relative error. Each of the intervals that a timer adds up is also rounded,
    to the last bit of the clock's readings. If those count from long ago, the sum shows that bit.
    """
    grain = max(math.ulp(run_seconds), 1 / seconds.as_integer_ratio()[1])
    drift = grain * math.sqrt(min(intervals, seconds / _SHORTEST_INTERVAL))
    is_whole = abs(math.remainder(seconds, 1e-9)) <= 1e-12 + seconds * slack + drift
    return is_whole and not 0 < seconds < 1e-9


def _is_round(seconds: float) -> bool:
    return (
        math.isclose(float(f"{seconds:.3g}"), seconds, rel_tol=1e-12)
        or (seconds * 2**16).is_integer()
    )


def are_durations(a: Event, b: Event, run_seconds: float) -> bool:
    """Whether all that differs looks like differences of a clock's readings, or their mean."""
    if any((one.own.content, one.own.width) != ("reals", 8) for one in (a, b)):
        return False
    is_table = a.own.marks & Mark.JOINS and a.amount <= 8 * _MOST_TIMERS
    if not a.is_whole and (not is_table or changed_unit(a, b) is not None):
        return False
    slack, size = 2.0**-51 if a.is_whole else 2.0**-36, max(a.trace.size, b.trace.size)
    longest = run_seconds or _LONGEST_RUN
    intervals = max(a.call_number, b.call_number) * size  # at most, if they are around MPI calls
    # A sum of the ranks' times can exceed the run, but their mean cannot.
    longest_mean = longest if a.is_whole else longest * (a.amount // 8)
    longest_sum = longest * size if a.is_whole else longest_mean
    pairs = [(float(x), float(y)) for x, y in zip(a.values, b.values) if x != y]
    return bool(pairs) and all(
        all(
            (0 <= one <= longest_sum and _is_on_clock_grid(one, slack, intervals, run_seconds))
            or (
                0 <= one <= longest_mean
                and _is_on_clock_grid(one * size, slack, intervals, run_seconds)
            )
            for one in pair
        )
        and not all(map(_is_round, pair))
        and not math.isclose(*pair, rel_tol=1e-9)
        for pair in pairs
    )


def _has_agreed_before(event: Event) -> bool:
    """A timing differs the first time that it is not zero."""
    earlier = islice(events_of(event.trace, lambda shape: shape == event.own), _MOST_ZEROS)
    return any(any(one.data) for one in earlier if one.position < event.position)


class Excuses:
    def __init__(self, places: Places, ignored: Sequence[SitePattern]) -> None:
        self._places, self._ignored = places, ignored
        self._excused: set[Hashable] = set()
        self._shown: dict[str, dict[str, str]] = {TIMINGS: {}, SHARES: {}}  # by reason and line
        self._functions: Counter[tuple[Hashable, str]] = Counter()
        seconds = [trace.run.seconds or 0 for trace in places.traces]
        self._run_seconds = max(seconds) if all(seconds) else 0

    def covers(self, run: int, shape: Shape) -> bool:
        site = self._places.site(run, shape)
        is_asked = any(pattern.matches(site) for pattern in self._ignored)
        return is_asked or self._places.key(run, shape) in self._excused

    def _function(self, event: Event) -> Hashable:
        """None for the main program, which does all kinds of things."""
        frames = own_frames(self._places.site(0, event.own))
        # A Fortran program is called by a main() of the compiler's.
        outermost = 2 if frames and is_fortran(frames[0].file) else 1
        return next((f.function for f in reversed(frames[outermost:]) if f.function), None)

    def add(self, a: Event, b: Event, reason: str) -> bool:
        self._functions[self._function(a), reason] += 1
        self._excused.update(self._places.key(run, one.own) for run, one in enumerate((a, b)))
        values = " against ".join(", ".join(map(one.number_text, one.values)) for one in (a, b))
        line = short_site(self._places.site(1, b.own))
        self._shown[reason].setdefault(line, f"{line} ({values})" if reason == SHARES else line)
        return True

    def excuse(self, a: Event, b: Event) -> bool:
        """Sets their place aside if it has a timing, or its function is full of such."""
        if _has_agreed_before(a):
            return False
        if are_durations(a, b, self._run_seconds):
            return self.add(a, b, TIMINGS)
        function = self._function(a)
        for reason in (TIMINGS, SHARES) if function and a.own.op != "none" else ():
            if self._functions[function, reason] >= _SIBLINGS:
                return self.add(a, b, reason)
        return False

    def notes(self) -> list[str]:
        notes = [
            f"differences are set aside where they seem to {reason}: {listed(lines.values())}"
            for reason, lines in self._shown.items()
            if lines
        ]
        unused = [
            pattern
            for pattern in self._ignored
            if not any(
                map(pattern.matches, (s for t in self._places.traces for s in t.sites.values()))
            )
        ]
        return notes + [
            f"no call comes from {pattern}, so nothing was ignored there" for pattern in unused
        ]
