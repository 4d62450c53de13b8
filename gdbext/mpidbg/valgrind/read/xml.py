"""memcheck's XML, an element at a time.

A log is seldom one whole document: a killed rank leaves it open, and a launcher mixes several with
the program's output. So each element of interest is cut out and parsed alone. The parser never
sees a document type, which leaves it no entity to expand or fetch.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from ...errors import UsageError
from ...model import Frame
from ..model import Log, Report
from .grammar import Headline, StackLine, parse_line
from .remarks import note_banner
from .reports import ReportBuilder, Sink
from .stacks import make_frame

_START = re.compile(
    r"<(/?valgrindoutput|error|fatal_signal|errorcounts|pid|tool|preamble|logfilequalifier)"
    r"(?:\s[^<>]{0,500})?>"
)
_LONGEST_TAG = 520
_LARGEST_ELEMENT = 4 << 20
_LONGEST_TEXT = 8192
_BETWEEN_ELEMENTS = re.compile(
    r"(</\w+|<(error\w*|fatal_signal|preamble|stack|frame|xwhat|pair))>\s*$"
)
_RANK_VARIABLE = re.compile(r"(?!.*(LOCAL|NODE))\w*(RANK|RANKID|PROCID|ALPS_APP_PE|MP_CHILD)$")


def starts_xml(text: str) -> bool:
    return _START.search(text) is not None


def _parse(text: str) -> tuple[Element, bool]:
    """As much of the element as makes sense, and whether that is all of it."""
    tree = TreeBuilder()
    holder = tree.start("holder", {})
    parser = XMLParser(target=tree)
    try:
        parser.feed(text)
        parser.close()
    except ParseError:
        return holder[0] if len(holder) else holder, False
    return holder[0], True


def _words(text: str | None) -> str:
    return " ".join((text or "").split())[:_LONGEST_TEXT]


def _number(text: str | None) -> int | None:
    digits = _words(text)
    return int(digits) if re.fullmatch(r"[0-9]{1,18}", digits) else None


def _frame(element: Element) -> Frame:
    ip, function, folder, file, line, module = (
        _words(element.findtext(tag)) for tag in ("ip", "fn", "dir", "file", "line", "obj")
    )
    address = int(ip, 16) if re.fullmatch(r"0x[0-9a-fA-F]{1,16}", ip) else 0
    path = os.path.normpath(os.path.join(folder, file)) if file else None
    return make_frame(address, function, path, _number(line), module or None)


class XmlReader:
    """For the lines of one rank, or for those that name none."""

    def __init__(self, log: Log, rank: int | None, sink: Sink) -> None:
        self._log = log
        self._rank = rank
        self._sink = sink
        self._builder: ReportBuilder | None = None
        self._is_open = False
        self._banner: list[str] = []
        self._by_number: dict[str, Report] = {}  # for the counts at the end
        self._tag = ""  # of the element that is being gathered
        self._pieces: list[str] = []
        self._size = 0
        self._tail = ""  # of a line so long that it came in pieces

    def feed(self, line: str) -> None:
        text, self._tail = self._tail + line, ""
        if not text.endswith("\n"):
            start = text.rfind("<", -_LONGEST_TAG)
            if start >= 0 and ">" not in text[start:]:
                text, self._tail = text[:start], text[start:]
        if self._tag and self._is_foreign(text):
            return
        position = 0
        while True:
            match = _START.search(text, position)
            if self._tag:
                self._gather(text[position : match.start() if match else len(text)])
            if not match:
                return
            self._end_element(cut=False)
            self._start(match[1])
            position = match.end()

    def _is_foreign(self, text: str) -> bool:
        """The program's output, between two lines of an element."""
        if text.lstrip().startswith("<"):
            return False
        return bool(_BETWEEN_ELEMENTS.search("".join(self._pieces[-2:])[-40:]))

    def _start(self, tag: str) -> None:
        if tag == "valgrindoutput":
            self._builder, self._is_open, self._banner, self._by_number = None, True, [], {}
        elif tag == "/valgrindoutput":
            self._log.mixed |= not self._is_open and len(self._log.processes) > 1
            self._is_open = False
            if self._builder:
                self._builder.process.remarks.discard("cut")
        else:
            self._tag, self._pieces, self._size = tag, [f"<{tag}>"], 0

    def _gather(self, text: str) -> None:
        inside, end, _ = text.partition(f"</{self._tag}>")
        self._pieces.append(inside + end)
        self._size += len(inside)
        if end or self._size > _LARGEST_ELEMENT:
            self._end_element(cut=False)

    def _end_element(self, cut: bool) -> None:
        if not self._tag:
            return
        element, is_whole = _parse("".join(self._pieces))
        self._tag, self._pieces = "", []
        if element.tag in ("error", "fatal_signal"):
            is_known = self._report(element, is_whole)
            is_valgrinds = is_known or self._is_open
            self._log.unread += is_valgrinds and not cut and not (is_known and is_whole)
        elif is_whole and self._is_open:
            self._describe(element)

    def _process(self, pid: int = 0) -> ReportBuilder:
        if self._builder is None or pid:
            process = self._log.add_process(pid)
            process.rank = self._rank
            for line in self._banner:
                note_banner(process, line)
            if self._is_open:
                process.remarks.add("cut")
            self._builder = ReportBuilder(self._log, process, self._sink)
        return self._builder

    def _describe(self, element: Element) -> None:
        if element.tag == "preamble":
            self._banner = [_words(line.text) for line in element]
        elif element.tag == "pid":
            self._process(_number(element.text) or 0)
        elif element.tag == "tool" and _words(element.text) != "memcheck":
            tool = _words(element.text)[:40]
            raise UsageError(f"it is {tool}'s output; only memcheck's can be read")
        elif element.tag == "logfilequalifier":
            rank = _number(element.findtext("value"))
            if rank is not None and _RANK_VARIABLE.match(_words(element.findtext("var"))):
                self._process().process.rank = rank
        elif element.tag == "errorcounts":
            for pair in element:
                report = self._by_number.pop(_words(pair.findtext("unique")), None)
                if report and (count := _number(pair.findtext("count"))):
                    self._sink(replace(report, recount=count))

    def _report(self, element: Element, is_whole: bool) -> bool:
        """Whether it was of a known kind."""
        title = element.findtext("what") or element.findtext("xwhat/text")
        if name := _words(element.findtext("signame")):
            title = f"Process terminating with default action of signal 0 ({name})"
        headline = parse_line(_words(title))
        if not isinstance(headline, Headline):
            return False
        builder = self._process()
        builder.add(headline)
        for part in element.iter():
            if part.tag == "stack":
                for position, frame in enumerate(part.iterfind("frame")):
                    builder.add(StackLine(_frame(frame), position == 0))
            elif part.tag in ("auxwhat", "what", "text"):
                line = parse_line(_words(part.text))
                if line and not isinstance(line, (Headline, StackLine)):
                    builder.add(line)
        report = builder.close(cut=not is_whole)
        if report and report.kind != "leak":
            self._by_number[_words(element.findtext("unique"))] = report
        return True

    def finish(self) -> None:
        self._end_element(cut=True)
