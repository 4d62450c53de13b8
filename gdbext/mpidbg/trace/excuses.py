"""Data that differs between any two runs, such as timings, and so is set aside."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import islice

from ..model import Site
from ..model.ownership import is_fortran
from ..phrases import short_site
from ..snapshot.control_block import SitePattern
from .events import Event
from .kernel import events_of
from .places import Places, own_frames
from .rank_file import Shape

TIMINGS = "hold times that the program has measured"
SHARES = "depend on the number of ranks"

_LONGEST_RUN = 1e6  # seconds, for a trace that does not say
_SIBLINGS = 3  # excused calls that make their function one for statistics
_MOST_SHOWN = 3
_MOST_ZEROS = 1000


def _is_on_clock_grid(seconds: float, slack: float) -> bool:
    """A clock counts nanoseconds. Its readings as doubles lie on a coarse binary grid instead."""
    ticks = seconds * 1e9
    return abs(ticks - round(ticks)) <= 1e-3 + ticks * slack < 0.1 or (seconds * 2**34).is_integer()


def _is_round(seconds: float) -> bool:
    return float(f"{seconds:.3g}") == seconds or (seconds * 2**20).is_integer()


def are_durations(a: Event, b: Event, longest: float) -> bool:
    """Whether all that differs looks like differences of a clock's readings, or their mean."""
    if any((one.own.content, one.own.width) != ("reals", 8) for one in (a, b)):
        return False
    slack, size = 1e-15 if a.is_whole else 2.0**-36, max(a.trace.size, b.trace.size)
    longest *= size if a.is_whole else a.amount // 8
    pairs = [(float(x), float(y)) for x, y in zip(a.values, b.values) if x != y]
    return bool(pairs) and all(
        all(
            0 <= one <= longest
            and (_is_on_clock_grid(one, slack) or _is_on_clock_grid(one * size, slack))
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
        self._excused: dict[Hashable, tuple[str, Site]] = {}
        self._functions: Counter[tuple[Hashable, str]] = Counter()
        self._longest = max(trace.run.seconds or _LONGEST_RUN for trace in places.traces)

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
        for run, event in enumerate((a, b)):
            site = self._places.site(run, event.own)
            self._excused[self._places.key(run, event.own)] = reason, site
        return True

    def excuse(self, a: Event, b: Event) -> bool:
        """Sets their place aside if it has a timing, or its function is full of such."""
        if _has_agreed_before(a):
            return False
        if are_durations(a, b, self._longest):
            return self.add(a, b, TIMINGS)
        function = self._function(a)
        for reason in (TIMINGS, SHARES) if function and a.own.op != "none" else ():
            if self._functions[function, reason] >= _SIBLINGS:
                return self.add(a, b, reason)
        return False

    def notes(self) -> list[str]:
        notes = []
        for reason in TIMINGS, SHARES:
            sites = [site for why, site in self._excused.values() if why == reason]
            if lines := [*dict.fromkeys(map(short_site, sites))]:
                more = f" and {len(lines) - _MOST_SHOWN} more" if lines[_MOST_SHOWN:] else ""
                shown = ", ".join(lines[:_MOST_SHOWN])
                notes.append(f"set aside, since they seem to {reason}: {shown}{more}")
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
