"""memcheck's text: tells its lines from all else, mends them, and sorts them by process."""

from __future__ import annotations

import re
from collections import Counter, deque

from ..model import Log, Process
from .grammar import Headline, StackLine, parse_line
from .prefixes import label_of
from .remarks import note_banner, note_summary
from .reports import ReportBuilder, Sink

# ==pid==, perhaps with --time-stamp's time. Lines of --pid-- and **pid** are never errors.
_MARK = re.compile(r"==(?:[\d:.]{8,23} )?(\d{1,9})==(?=\s|$)")
_TORN_MARK = re.compile(r"==?[\d:. ]{0,32}=?=?$")
_RECOUNT = re.compile(r"(\d{1,18}) ?errors ?in ?context")
_PID_OF_RANK = re.compile(r"valgrind MPI wrappers +(\d{1,9}): Active")
# Where a C++ name that was broken had a space, and needs it.
_ENDS_WORD = re.compile(r"(\b(void|bool|char|int|long|float|double|auto|const|operator)|[>&*,])$")
_LONGEST_TEXT = 8192


def _join(start: str, rest: str) -> str:
    is_spaced = _ENDS_WORD.search(start[-9:]) and not rest.startswith("::")
    return f"{start} {rest}" if is_spaced else start + rest


def _unquoted(line: str, prefix: str) -> str:
    """Takes off no more quoting than the line before had, since C++ names hold `>` too."""
    if prefix and line.startswith(prefix):
        line = line[len(prefix) :]
    else:
        for _ in range(min(prefix.count(">"), 20)):
            line = line.lstrip().removeprefix(">")
    return " ".join(line.split())


class _Writer:
    """One process, and its latest line for as long as that may yet go on."""

    def __init__(self, builder: ReportBuilder) -> None:
        self.builder = builder
        self.labels: Counter[int | None] = Counter()
        self.held: str | None = None
        self._joined = ""

    def start(self, text: str, line_before: str) -> None:
        if self.held is not None:
            self.settle()
        line = parse_line(text)
        if line is None:
            self.held = self._joined = text
            return
        is_orphan = isinstance(line, StackLine) and line.is_first and not self.builder.awaits_stack
        if is_orphan and line_before:
            # An excerpt often starts just after the first line's mark.
            headline = parse_line(" ".join(line_before.lstrip("> ").split())[:_LONGEST_TEXT])
            if isinstance(headline, Headline):
                self.builder.add(headline)
        self.builder.add(line)

    def complete(self, rest: str, adjacent: bool) -> bool:
        """Whether this text makes a whole line of the one that is held."""
        if self.held is None or len(self._joined) + len(rest) > _LONGEST_TEXT:
            return False
        if self.held.endswith("???") and not rest.startswith(("(in", "(within")):
            return False  # the frame of unloaded code is whole as it is
        joined = _join(self._joined, rest)
        line = parse_line(joined) or parse_line(_join(self.held, rest))
        if line is not None:
            self.held = None
            self.builder.add(line)
        elif adjacent:
            self._joined = joined
        return line is not None

    def settle(self) -> None:
        text, self.held = self.held, None
        if text is None:
            return
        # What was joined to it may be the program's output, so that counts only for plain forms.
        if line := parse_line(self._joined if self._joined.endswith("???") else text, whole=False):
            self.builder.add(line)
        elif match := _RECOUNT.match(self._joined):
            self.builder.close()
            self.builder.recount = int(match[1])
        elif note_summary(self.builder.process, self._joined) or not text:
            self.builder.close()
        else:
            note_banner(self.builder.process, text)


class TextReader:
    def __init__(self, log: Log, sink: Sink) -> None:
        self._log = log
        self._sink = sink
        self._writers: dict[tuple[int | None, int], _Writer] = {}
        self._by_pid: dict[int, _Writer] = {}
        self._tagged = False
        self._latest: _Writer | None = None
        self._prefix = ""  # of the latest line with a mark
        self._line_before = ""  # if it had no mark
        # Without tags, mpirun may put another rank's output into the middle of a line.
        self._torn: deque[_Writer] = deque(maxlen=8)
        self._torn_mark = ""

    def _writer(self, label: int | None, pid: int) -> _Writer:
        """Ranks on two nodes may share a pid, and the program's output may look like a label."""
        writer = self._writers.get((label, pid)) or self._writers.get((None, pid))
        if writer is None and label is None:
            writer = self._by_pid.get(pid)
        if writer is None:
            writer = _Writer(ReportBuilder(self._log, self._log.add_process(pid), self._sink))
            self._writers[label, pid] = self._by_pid[pid] = writer
        writer.labels[label] += 1
        return writer

    def feed(self, tag: int | None, line: str) -> bool:
        """Whether the line had valgrind's mark."""
        if self._torn_mark and not _MARK.match(line) and _MARK.match(self._torn_mark + line):
            line, self._torn_mark = self._torn_mark + line, ""
        parts = _MARK.split(line) if "==" in line else [line]
        if len(parts) == 1:
            self._feed_other(tag, line)
            return False
        self._prefix = parts[0]
        if self._prefix:
            if torn := _TORN_MARK.search(self._prefix[-40:]):
                self._torn_mark = torn[0]
            elif self._latest and self._latest.held is not None:
                # A mail program may have filled the lines.
                self._continue(" ".join(self._prefix.lstrip("> ").split()))
        self._tagged |= tag is not None
        label = label_of(self._prefix) if tag is None else tag
        for position in range(1, len(parts), 2):
            if position > 1 and self._latest and self._latest.held is not None:
                self._torn.append(self._latest)
            before, self._latest = self._latest, self._writer(label, int(parts[position]))
            if self._latest in self._torn:
                self._torn.remove(self._latest)
                if before and position == 1 and not (self._prefix or self._line_before):
                    self._spliced(before, self._latest)
            text = " ".join(parts[position + 1].split())
            self._latest.start(text[:_LONGEST_TEXT], self._line_before)
            self._line_before = ""
        return True

    def _spliced(self, before: _Writer, torn: _Writer) -> None:
        """The rest of a torn line never came alone, so it ended the line before, torn as well."""
        if before is not torn:
            for writer in before, torn:
                writer.settle()
                writer.builder.doubt_latest_frame()
            self._torn.append(before)

    def _continue(self, rest: str) -> None:
        if not rest:
            return
        for writer in self._torn:
            if writer.complete(rest, adjacent=False):
                self._torn.remove(writer)
                return
        if self._latest:
            self._latest.complete(rest, adjacent=True)

    def _feed_other(self, tag: int | None, line: str) -> None:
        self._line_before = line
        if "wrappers" in line and (match := _PID_OF_RANK.search(line)):
            rank = label_of(line[: match.start()]) if tag is None else tag
            if rank is not None:
                self._log.ranks_by_pid[int(match[1])] = rank
        elif self._torn or (self._latest and self._latest.held is not None):
            self._continue(_unquoted(line, self._prefix))

    def finish(self) -> None:
        labelled: list[Process] = []
        for writer in self._writers.values():
            writer.settle()
            writer.builder.close(cut=True)
            ((label, lines),) = writer.labels.most_common(1)
            if label is not None and 2 * lines > sum(writer.labels.values()):
                writer.builder.process.rank = label
                labelled.append(writer.builder.process)
        # One label on the whole job is no rank: ctest puts the test's number there.
        is_shared = len({process.rank for process in labelled}) == 1 and not self._tagged
        if is_shared and len(labelled) > 1 and sum(p.started for p in labelled) != 1:
            for process in labelled:
                process.rank = None
