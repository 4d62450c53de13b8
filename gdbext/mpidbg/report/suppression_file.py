"""Reads suppression files, adds to them, and says what they did. docs/ci.md has the format."""

from __future__ import annotations

import fcntl
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TextIO

from .. import analysis  # noqa: F401 (a check may declare its kind in its own file)
from ..errors import MpidbgError, UsageError
from ..model import Finding, Job
from ..model.kinds import REGISTRY
from ..model.suppressions import KEYS, Entry, Pattern, Suppressions
from ..phrases import describe_site, hint
from ..render.terminal import as_text, shorten

BUNDLED = str(Path(__file__).with_name("libraries.supp"))
LARGEST_FILE = 1 << 22
_LONGEST_ENTRY = 2000
_MOST_LINES_NAMED = 12

_WORD = re.compile(
    r"""\#.*
    | (?P<key>[a-z]+) \s* [:=](?!:) \s*
      (?: ["“](?P<double>[^"”]*)["”] | '(?P<single>[^']*)' | (?P<bare>[^\s\#]*) )
    | (?P<word>[^\s\#]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_FINGERPRINT = re.compile(r"[0-9a-f]{16}")
_HEADING = [
    "# Findings that `mpidbg run --suppressions FILE` sets aside, one to a line.",
    "# A fingerprint holds until a statement that it blames is changed, or moves to another",
    "# function or file. Patterns may take its place, as in: request-leak file:legacy/*.f90",
]


def _quoted(word: str) -> str:
    return repr(shorten(word, 60))


def kind_named(word: str) -> str:
    """As it is copied from a report, or typed from memory."""
    return word.strip("[]:,").lower().replace("_", "-")


def _pattern(key: str, glob: str) -> Pattern:
    if key not in KEYS:
        keys = f"the keys are {', '.join(KEYS)}"
        raise ValueError(f"there is no key {_quoted(key)}; {hint(key, KEYS, keys)}")
    if not glob.strip():
        raise ValueError(f"a pattern must follow {key}:")
    if key == "file" and re.search(r":\d+$", glob):
        raise ValueError("a line number would not survive an edit; use function: or source:")
    variants = [variant for kind in REGISTRY.values() for variant in kind.variants]
    pattern = Pattern.of(key, glob)
    if key == "variant" and not any(map(pattern.regex.match, variants)):
        advice = hint(glob, variants, "`mpidbg explain KIND` lists them")
        raise ValueError(f"there is no variant {_quoted(glob)}; {advice}")
    return pattern


def _unknown(word: str, is_first: bool) -> ValueError:
    if re.fullmatch(r"(0x)?[0-9a-f]{6,}", word, re.IGNORECASE):
        return ValueError(f"{_quoted(word)} is no fingerprint, which is 16 hexadecimal digits")
    if word == "{":
        return ValueError("this is valgrind's format; give that file to valgrind itself")
    if source := re.fullmatch(r"([\w*/.-]+\.\w+)(:\d+)?", word):
        return ValueError(f"{_quoted(word)} has no key; did you mean file:{source[1]}?")
    if is_first:
        advice = hint(kind_named(word), REGISTRY, "`mpidbg explain` lists the kinds")
        return ValueError(f"{_quoted(word)} is no kind of finding; {advice}")
    return ValueError(
        f"{_quoted(word)} is neither a fingerprint nor a KEY:PATTERN;"
        " write a function as function:NAME, quote a pattern that has spaces,"
        " and start a comment with #"
    )


def _entry(path: str, number: int, line: str) -> Entry | None:
    if len(line.partition("#")[0].rstrip()) > _LONGEST_ENTRY:
        raise ValueError(f"it is past the limit of {_LONGEST_ENTRY:,} characters for an entry")
    first, colon, rest = line.partition(": ")
    if colon and kind_named(first.strip()) in REGISTRY:  # it only looks like a key
        line = f"{first} {rest}"
    words = [match for match in _WORD.finditer(line) if not match[0].startswith("#")]
    kind, fingerprint, patterns, is_everywhere = None, None, [], False
    for match in words:
        key, is_first = (match["key"] or "").lower(), match is words[0]
        word = match["word"] or match["double"] or match["single"] or match["bare"] or ""
        if key and (match["bare"] or "").startswith(('"', "“", "'")):
            raise ValueError(f"the quote after {key}: is never closed")
        if match["bare"] and key != "source":
            word = word.rstrip(",;")
        if key and key not in ("kind", "fingerprint"):
            patterns.append(_pattern(key, word))
        elif _FINGERPRINT.fullmatch(word.lower()) and not fingerprint:
            fingerprint = word.lower()
        elif kind_named(word) in REGISTRY and not kind:
            kind = kind_named(word)
        elif word == "*":
            is_everywhere = True
        elif _FINGERPRINT.fullmatch(word.lower()) or kind_named(word) in REGISTRY:
            raise ValueError(f"{_quoted(word)} starts another entry; give it a line of its own")
        else:
            raise _unknown(word, is_first)
    if words and not (fingerprint or patterns or (kind and is_everywhere)):
        whole = f", or * for every {kind}" if kind else ""
        raise ValueError(f"add a fingerprint or a pattern{whole}")
    return Entry(path, number, kind, fingerprint, patterns) if words else None


def _entries(path: str, file: TextIO) -> Iterator[Entry]:
    text = file.read(LARGEST_FILE + 1)
    if len(text) > LARGEST_FILE:
        raise UsageError(f"{path} is past the limit of 4 MiB for a suppression file")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text; save the suppressions in that encoding")
    # Files that were joined have a byte-order mark at the start of each.
    for number, line in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        try:
            if entry := _entry(path, number, line):
                yield entry
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None


def read_entries(path: str) -> list[Entry]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return list(_entries(path, file))
    except OSError as error:
        where = os.path.abspath(path)  # a test runner may have changed the folder
        raise UsageError(f"cannot read the suppressions {where}: {error.strerror}") from None


def load_suppressions(paths: Iterable[str]) -> Suppressions:
    files = {os.path.realpath(path): path for path in (*paths, BUNDLED)}
    return Suppressions(entry for path in files.values() for entry in read_entries(path))


@cache
def bundled_suppressions() -> Suppressions:
    return load_suppressions([])


def unused_notes(suppressions: Suppressions, findings: Iterable[Finding]) -> Iterator[str]:
    lines: dict[str, list[str]] = {}
    for entry in suppressions.unused(findings):
        if entry.path != BUNDLED:
            lines.setdefault(entry.path, []).append(str(entry.line))
    for path, numbers in lines.items():
        more = len(numbers) - _MOST_LINES_NAMED
        named = ", ".join(numbers[:_MOST_LINES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        entries = "the entries on lines" if len(numbers) > 1 else "the entry on line"
        yield f"{path}: nothing matched {entries} {named}"


def apply_suppressions(
    suppressions: Suppressions, jobs: Sequence[Job], used_elsewhere: Collection[str] = ()
) -> None:
    """To jobs that were analysed without them. The last job gets the notes on unused entries."""
    for job in jobs:
        job.findings, suppressed = suppressions.split(job.findings)
        job.suppressed += suppressed
    if jobs:
        own = Suppressions(one for one in suppressions.entries if one.path not in used_elsewhere)
        jobs[-1].notes += unused_notes(own, (f for job in jobs for f in job.suppressed))


def _entry_lines(finding: Finding) -> Iterator[str]:
    yield ""
    yield f"# {finding.severity}: {finding.message}"
    frames = [where.site.where for where in finding.blamed]
    for where, frame in zip(finding.blamed, frames):
        text = shorten((frame and frame.text) or "", 90)
        yield f"#   {where.role}  {describe_site(where.site)}    {text}"
    if not (frames and all(frame and frame.text for frame in frames)):
        yield "# The source was not at hand, so this also covers other lines of those functions."
    yield f"{finding.kind} {finding.fingerprint}"


def add_entries(path: str, jobs: Iterable[Job]) -> int:
    """Adds the errors and warnings that the file does not cover yet, and returns their number.

    It only appends, under a lock, since users edit the file and the tests of a suite share it.
    """
    findings = {f.fingerprint: f for job in jobs for f in job.findings if f.severity != "note"}
    try:
        is_file = not os.path.exists(path) or os.path.isfile(path)
        with open(
            path,
            "a+" if is_file else "a",
            encoding="utf-8",
            errors="replace",
            opener=lambda name, flags: os.open(name, flags, 0o600),
        ) as file:
            fresh, heading = list(findings.values()), _HEADING
            if is_file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.seek(0)
                fresh, _ = Suppressions(_entries(path, file)).split(fresh)
                heading = [] if file.seek(0, os.SEEK_END) else heading
            file.write(as_text([*heading, *(line for f in fresh for line in _entry_lines(f))]))
    except OSError as error:
        raise MpidbgError(f"cannot write {path}: {error.strerror}; choose another place") from error
    return len(fresh)
