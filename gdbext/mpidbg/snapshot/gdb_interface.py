"""What can be asked of a gdb: the user's own, or one that runs hidden behind a pipe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..model.array_layout import ArrayLayout
from ..model.crash import StackVariable
from ..model.values import Name, Values
from ..read.processes.activity import progress_of
from ..read.processes.discovery import RankProcess
from ..read.processes.incidents import RawFrame
from ..wire import MethodCall


class Target(NamedTuple):
    """What a debugger needs to know of a rank."""

    rank: int
    pid: int
    tid: int  # of the thread that speaks for it
    core: str | None = None
    program: str | None = None  # of the core, if it is still as it was
    crash_place: tuple[int, int] | None = None  # pc and sp


class GdbStacks(NamedTuple):
    """What a debugger saw of a rank."""

    stacks: Mapping[int, Sequence[RawFrame]]  # by thread
    locals: dict[str, str]  # these three are of its crash
    instruction: str
    variables: Sequence[StackVariable] = ()
    system_calls: Mapping[int, str] = {}  # by thread; see Thread.system_call


def target_of(process: RankProcess) -> Target:
    progress, fault, core = progress_of(process.state), process.fault, process.core
    inside = progress.inside if progress else []
    tid = inside[0] if inside and process.pid not in inside else process.pid
    programs = (
        (i.elf.path for i in core.images() if i.elf and i.module == core.program) if core else ()
    )
    return Target(
        process.rank,
        process.pid,
        fault.tid if fault else tid,
        os.path.abspath(core.path) if core else None,
        next(iter(programs), None),
        fault.place if fault else None,
    )


class Gdb(Protocol):
    """Results for several ranks are keyed by rank. commands/service.py does the work."""

    def read_stacks(
        self, targets: Sequence[Target], attach: bool
    ) -> tuple[dict[int, GdbStacks], list[str]]:
        """Also returns why any rank could not be attached. Those that were stay stopped."""

    def evaluate(self, targets: Sequence[Target], expression: str) -> Any:
        """The value in the one rank given. If that is running, it stops for just this long."""

    def read_variables(
        self, targets: Sequence[Target], wanted: Sequence[Name], with_all: bool, attach: bool
    ) -> dict[int, Values]:
        """Of the ranks that could be attached, which stay stopped."""

    def locate_array(self, targets: Sequence[Target], expression: str) -> ArrayLayout:
        """As evaluate(), for an array."""

    def dump_cores(self, targets: Sequence[Target], folder: str) -> None: ...

    def run(self, targets: Sequence[Target], module: str, call: MethodCall) -> list[Any]:
        """Calls a function of a module of commands/ in each gdb, with the targets that it has."""

    def close(self) -> None: ...
