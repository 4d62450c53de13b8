"""The lines that memcheck writes, which its text and its XML have in common.

Every space in a pattern is optional, so that a wrapped line can be joined without knowing whether
the break took a space's place. That is also why the words are written out again from templates.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple, Union

from ...model import Frame
from ...model.variants import MemcheckError
from ..model import Memory, Region
from .stacks import make_frame

Role = Literal["site", "allocated", "freed", "origin"]


class Headline(NamedTuple):
    kind: MemcheckError
    text: str
    subject: str = ""
    lost_bytes: int = 0


class Heading(NamedTuple):
    """A further line of a report, and the role of the stack that follows it, if one does."""

    role: Role | None = None
    memory: Memory | None = None
    origin_kind: str = ""
    local_to: Frame | None = None


class StackLine(NamedTuple):
    frame: Frame
    is_first: bool


Line = Union[Headline, Heading, StackLine]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace(" ", " ?").replace("NUMBER", r"\d[\d,]{0,25}"), re.ASCII)


_UNSET = r"uninitiali[sz]ed"
_PARAMETER = r"Syscall param (?P<subject>.{1,80}?)"
_HEADLINE_FORMS: list[tuple[MemcheckError, str, str]] = [
    ("read", r"Invalid read of size (\d+)", r"invalid read of size \1"),
    ("write", r"Invalid write of size (\d+)", r"invalid write of size \1"),
    ("jump", r"Jump to the invalid address", "jump to an invalid address"),
    ("free", r"Invalid free\(\)", "invalid free, delete or realloc"),
    ("free", r"Mismatched free\(\)", "mismatched free, delete or delete[]"),
    ("free", r"Mismatched \S{1,20} (size|alignment)", r"deallocation with the wrong \1"),
    ("overlap", r"Source and destination overlap in (\w+)\(", r"overlapping buffers in \1"),
    (
        "argument",
        r"Argument '(\w+)' of function (\w+?) has a fishy .{0,30}value: (-?\d+)",
        r"fishy \1 for \2: \3",
    ),
    ("argument", r"Invalid (alignment|size) value", r"invalid \1 for an allocation"),
    ("argument", r"(\w+\(\)) (?:invalid size value|with size 0)", r"\1 with a size of 0"),
    ("argument", r"Illegal memory pool address", "illegal memory pool address"),
    ("use", r"Conditional jump or move dep", "conditional jump depends on an uninitialised value"),
    ("use", rf"Use of {_UNSET} value of size (\d+)", r"use of an uninitialised value of size \1"),
    (
        "syscall",
        rf"{_PARAMETER} (?:points to|contains) {_UNSET}",
        r"uninitialised bytes in system call \1",
    ),
    (
        "unaddressable",
        rf"{_PARAMETER} (?:points to|contains) unaddressable",
        r"unaddressable bytes in system call \1",
    ),
    ("check", rf"(?i:{_UNSET}) byte\(s\) found during", "uninitialised bytes in a buffer"),
    ("unaddressable", r"Unaddressable byte\(s\) found during", "unaddressable bytes in a buffer"),
    (
        "leak",
        r"(?P<bytes>NUMBER) (?:\(NUMBER direct, NUMBER indirect\))? bytes in NUMBER blocks are"
        r" (?P<subject>definitely|indirectly|possibly|still) (lost|reachable)",
        r"\1 bytes \2 \3",
    ),
    (
        "signal",
        r"Process terminating with default action of signal \d+ \((?P<subject>\w+)\)",
        r"killed by \1",
    ),
]
_HEADLINES = [(kind, _pattern(form), words) for kind, form, words in _HEADLINE_FORMS]

_BLOCK = r"(NUMBER) bytes (inside|after|before) an?"
_ADDRESS_FORMS: list[tuple[Region, Role | None, str, str]] = [
    (
        "freed",
        "freed",
        rf"{_BLOCK} .{{0,80}}?size (NUMBER) free'd",
        r"\1 bytes \2 a freed block of \3",
    ),
    (
        "heap",
        "allocated",
        rf"{_BLOCK} .{{0,80}}?size (NUMBER) (?:alloc'd|client-defined)",
        r"\1 bytes \2 a block of \3",
    ),
    ("unknown", None, rf"{_BLOCK} .{{0,80}}?in arena", "between the heap's blocks"),
    ("static", None, r'(NUMBER) bytes inside data symbol "(.{1,200})"', r"\1 bytes inside \2"),
    ("stack", None, r"on thread .{0,40}?(\d+)'s stack", r"on the stack of thread \1"),
    ("unknown", None, r"just below the stack", "just below the stack pointer"),
    ("wild", None, r"not stack'd", "neither on a stack nor in a known block"),
    ("unknown", None, r"(?:in|NUMBER bytes after) .{0,300}segment", "in no known block"),
]
_ADDRESSES = [(region, role, _pattern(form), words) for region, role, form, words in _ADDRESS_FORMS]
_ADDRESS = _pattern(r"Address 0x([\da-fA-F]{1,16}) is (.*)")
_VARIABLE = _pattern(r"Location 0x([\da-fA-F]{1,16}) is (NUMBER) bytes? inside (.+)")
_ALLOCATED = _pattern(r"Block was alloc'd at")
_ORIGIN = _pattern(rf"(?i:{_UNSET}) value was created by a (heap|stack|client)")
_LOCAL_TO = _pattern(r"in frame #\d+, created by (.+?) \(([^():]*):(\d{0,9})\)$")

_FRAME = _pattern(r"(at|by) 0x([\da-fA-F]{1,16}): (.*)")
_IN_MODULE = _pattern(r"\((?:with)?in ([^(/]{0,40}/.*)\)$")
_IN_SOURCE = re.compile(r"\(([^()]+):(\d{1,9})\)$", re.ASCII)
# Signs that a frame's line has run into another's.
_SPLICED = re.compile(r"0x[\da-fA-F]+:|==\d|\d==|\(in /.*\(")


def _stack_line(match: re.Match[str], whole: bool) -> StackLine | None:
    rest = "" if _SPLICED.search(match[3]) else match[3]
    file = line = module = None
    if place := _IN_SOURCE.search(rest):
        file, line = place[1], int(place[2])
    elif place := _IN_MODULE.search(rest):
        module = place[1]
    elif whole:
        return None
    function = rest[: place.start()].strip() if place else rest.partition(" (")[0]
    if function.startswith("???") and function != "???":
        if whole:
            return None  # the program's output was joined to it
        function = "???"
    return StackLine(make_frame(int(match[2], 16), function, file, line, module), match[1] == "at")


def _headline(text: str) -> Headline | None:
    for kind, pattern, words in _HEADLINES:
        if match := pattern.match(text):
            fields = match.groupdict()
            lost = int(fields.get("bytes", "0").replace(",", ""))
            return Headline(kind, match.expand(words), fields.get("subject", ""), lost)
    return None


def _heading(text: str) -> Heading | None:
    if address := _ADDRESS.match(text):
        for region, role, pattern, words in _ADDRESSES:
            if match := pattern.match(address[2]):
                return Heading(role, Memory(region, match.expand(words), int(address[1], 16)))
    elif match := _VARIABLE.match(text):
        words = f"{match[2]} bytes inside {match[3].rstrip(',')}"
        return Heading(memory=Memory("static", words, int(match[1], 16)))
    elif match := _ORIGIN.match(text):
        kind = "client request" if match[1] == "client" else f"{match[1]} allocation"
        return Heading("origin", origin_kind=kind)
    elif match := _LOCAL_TO.match(text):
        file, line = (match[2], int(match[3])) if match[3] else (None, None)
        return Heading(local_to=make_frame(0, match[1].strip(), file, line, None))
    return Heading("allocated") if _ALLOCATED.match(text) else None


@lru_cache(maxsize=1 << 14)
def parse_line(text: str, whole: bool = True) -> Line | None:
    """Takes text with single spaces. Unless it must be whole, a frame may lack its place."""
    if match := _FRAME.match(text):
        return _stack_line(match, whole)
    return _headline(text) or _heading(text)
