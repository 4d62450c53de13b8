"""What valgrind's memcheck said of the processes of a job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..model.code import NOWHERE, Site
from ..model.variants import MemcheckError

INVALID_ACCESS = ("read", "write", "jump", "unaddressable")
UNINITIALISED = ("use", "syscall", "check")

Region = Literal["unknown", "heap", "freed", "stack", "static", "wild"]
Remark = Literal["cut", "capped", "launcher", "unlisted leaks", "unlisted errors", "instruction"]


@dataclass(eq=False)
class Process:
    log: str
    log_number: int
    pid: int  # 0 in an excerpt of XML that lacks it
    rank: int | None = None  # if the log itself tells
    started: bool = False  # the log has its banner, so it is neither a fork nor an excerpt
    reports: int = 0
    lists_leaks: bool = False
    remarks: set[Remark] = field(default_factory=set)

    @property
    def order(self) -> tuple[int, int, int]:
        """Does not depend on how the lines of a log happened to interleave."""
        return self.log_number, self.pid, self.rank or 0


class Memory(NamedTuple):
    """What an address turned out to be."""

    region: Region = "unknown"
    description: str = ""
    address: int | None = None


@dataclass
class Report:
    """One error, leak record or fatal signal."""

    process: Process
    kind: MemcheckError
    headline: str
    subject: str = ""  # a system call's parameter, how a block was lost, or a signal's name
    position: int = 0  # among its process's reports
    site: Site = NOWHERE
    memory: Memory = field(default_factory=Memory)
    allocated: Site = NOWHERE
    freed: Site = NOWHERE
    local_to: Site = NOWHERE  # the function in whose stack frame the address lies
    origin: Site = NOWHERE
    origin_kind: str = ""  # such as "heap allocation"
    lost_bytes: int = 0
    recount: int = 0  # if not 0, this repeats an earlier report to say how often it happened
    cut: bool = False  # the log ends within it, or one of its lines is torn


@dataclass
class Log:
    """What a file held besides its reports."""

    name: str
    number: int
    processes: list[Process] = field(default_factory=list)
    ranks_by_pid: dict[int, int] = field(default_factory=dict)  # from lines not valgrind's own
    empty: bool = False
    unread: int = 0  # stacks under a heading that we do not know, and broken XML elements
    mixed: bool = False  # it holds the XML of several processes at once, with no prefixes

    def add_process(self, pid: int) -> Process:
        self.processes.append(Process(self.name, self.number, pid))
        return self.processes[-1]
