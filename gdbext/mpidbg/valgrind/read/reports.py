"""Puts one process's lines together into reports."""

from __future__ import annotations

from collections.abc import Callable

from ...model import Frame
from ..model import Log, Process, Report
from .grammar import Heading, Headline, Line, Role, StackLine
from .stacks import lone_site, make_frame, make_site

Sink = Callable[[Report], None]

_MOST_FRAMES = 500  # valgrind's own limit


class ReportBuilder:
    def __init__(self, log: Log, process: Process, sink: Sink) -> None:
        self.process = process
        self.recount = 0  # for the next report
        self._log = log
        self._sink = sink
        self._report: Report | None = None
        self._stacks: dict[Role, list[Frame]] = {}
        self._role: Role | None = None  # of the stack that is being read
        self._local_to: Frame | None = None

    @property
    def awaits_stack(self) -> bool:
        return self._role is not None and not self._stacks[self._role]

    def add(self, line: Line) -> None:
        if isinstance(line, StackLine):
            self._add_frame(line)
        elif isinstance(line, Headline):
            self.close()
            self._report = Report(self.process, line.kind, line.text, line.subject)
            self._report.lost_bytes = line.lost_bytes
            self._report.recount, self.recount = self.recount, 0
            self._open("site")
        elif self._report:
            self._add_heading(self._report, line)

    def _open(self, role: Role | None) -> None:
        # A second stack in one role is that of another report, whose headline was lost.
        self._role = None if role in self._stacks else role
        if self._role:
            self._stacks[self._role] = []

    def _add_frame(self, line: StackLine) -> None:
        if line.is_first and not self.awaits_stack:
            self._log.unread += 1
            self.close()
        elif self._role and len(self._stacks[self._role]) < _MOST_FRAMES:
            self._stacks[self._role].append(line.frame)

    def _add_heading(self, report: Report, heading: Heading) -> None:
        if heading.memory and report.memory.address is None:
            report.memory = heading.memory
        report.origin_kind = report.origin_kind or heading.origin_kind
        self._local_to = self._local_to or heading.local_to
        self._open(heading.role)

    def doubt_latest_frame(self) -> None:
        """Its line was torn, so its name and place may be another process's."""
        if self._report and self._role and (frames := self._stacks[self._role]):
            frames[-1] = make_frame(frames[-1].offset, None, None, None, None)
            self._report.cut = True

    def close(self, cut: bool = False) -> Report | None:
        report = self._report
        if report is None:
            return None
        report.cut |= cut
        for role, frames in self._stacks.items():
            if role == "origin" and len(frames) == 1 and report.origin_kind.startswith("stack"):
                report.origin = lone_site(frames[0], report.site)
            else:
                setattr(report, role, make_site(tuple(frames), cut and role == self._role))
        if self._local_to:
            report.local_to = lone_site(self._local_to, report.site)
        report.position = self.process.reports
        self.process.reports += not report.recount
        self.process.lists_leaks |= report.kind == "leak"
        self._report, self._stacks, self._role, self._local_to = None, {}, None, None
        self._sink(report)
        return report
