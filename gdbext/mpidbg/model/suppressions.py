"""The findings that a user already knows of, and wants set aside."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .code import Frame, Site
from .findings import Finding

_ARGUMENTS = re.compile(r"<[^<>]*>|\([^()]*\)")  # of a template or a function


def _shown_frames(site: Site) -> Sequence[Frame]:
    """The line that a finding shows, and the libraries through which that line called MPI."""
    frames = site.stack[: site.stack.index(site.where) + 1] if site.where else ()
    return [frame for frame in frames if frame.owner != "mpi" or frame is site.where]


def _names(frame: Frame) -> Iterator[str]:
    """With and without what C++ and Fortran add to the name that the source has."""
    name, removed = frame.function or "", 1
    yield name
    while removed:
        name, removed = _ARGUMENTS.subn("", name)
    parts = name.rpartition(" ")[2].split("::")
    yield from ("::".join(parts[start:]) for start in range(len(parts)))
    yield name.rpartition("_MOD_")[2].removesuffix("_")


def _tails(path: str | None) -> Iterator[str]:
    parts = os.path.normpath(path).split("/") if path else []
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _of_frames(
    texts: Callable[[Frame], Iterable[str]], frames: Callable[[Site], Iterable[Frame]]
) -> Callable[[Finding], Iterable[str]]:
    return lambda finding: (
        text for where in finding.blamed for frame in frames(where.site) for text in texts(frame)
    )


def _unspaced(text: str | None) -> str:
    return "".join((text or "").split())


# The texts of a finding, one of which a pattern with that key must fit.
KEYS: dict[str, Callable[[Finding], Iterable[str]]] = {
    "function": _of_frames(_names, _shown_frames),
    "file": _of_frames(lambda frame: _tails(frame.file), _shown_frames),
    "library": _of_frames(lambda frame: _tails(frame.module), _shown_frames),
    "source": _of_frames(lambda frame: [_unspaced(frame.text)], _shown_frames),
    "caller": _of_frames(_names, iter),
    "variant": lambda finding: [finding.variant],
}


class Pattern(NamedTuple):
    key: str
    regex: re.Pattern[str]

    @classmethod
    def of(cls, key: str, glob: str) -> Pattern:
        if key == "source":
            glob = f"*{_unspaced(glob)}*"
        elif key in ("file", "library"):
            glob = os.path.expanduser(glob)
            glob = os.path.normpath(f"{glob}*" if glob.endswith("/") else glob)
        # Brackets are common in source text, so only * and ? are special.
        regex = fnmatch.translate(glob.removesuffix("()").replace("[", "[[]"))
        return cls(key, re.compile(regex, re.IGNORECASE))

    def fits(self, finding: Finding) -> bool:
        return any(text and self.regex.match(text) for text in KEYS[self.key](finding))


class Entry(NamedTuple):
    """One line of a suppression file. A finding must meet all that it says."""

    path: str
    line: int
    kind: str | None
    fingerprint: str | None
    patterns: Sequence[Pattern]

    def covers(self, finding: Finding) -> bool:
        return (
            self.kind in (None, finding.kind)
            and (not self.fingerprint or self.fingerprint == finding.fingerprint)
            and all(pattern.fits(finding) for pattern in self.patterns)
        )


class Suppressions:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        self._by_fingerprint: dict[str | None, list[Entry]] = {None: []}
        for entry in self.entries:
            self._by_fingerprint.setdefault(entry.fingerprint, []).append(entry)

    def covering(self, finding: Finding) -> Iterator[Entry]:
        exact = self._by_fingerprint.get(finding.fingerprint, [])
        return (entry for entry in (*exact, *self._by_fingerprint[None]) if entry.covers(finding))

    def cover(self, finding: Finding) -> bool:
        return any(self.covering(finding))

    def split(self, findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding]]:
        """Those to show, and those to set aside, which then name their entry."""
        shown, suppressed = [], []
        for finding in findings:
            if entry := next(self.covering(finding), None):
                suppressed.append(replace(finding, suppressed_by=f"{entry.path}:{entry.line}"))
            else:
                shown.append(finding)
        return shown, suppressed

    def unused(self, findings: Iterable[Finding]) -> list[Entry]:
        used = {id(entry) for finding in findings for entry in self.covering(finding)}
        return [entry for entry in self.entries if id(entry) not in used]
