"""What can be asked of a gdb: the user's own, or one that runs hidden behind a pipe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..model.answers import Answer, Part
from ..model.crash import StackVariable
from ..model.motion import Halt
from ..read.processes.activity import progress_of
from ..read.processes.discovery import RankProcess
from ..read.processes.incidents import RawFrame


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

    def dump_cores(self, targets: Sequence[Target], folder: str) -> None: ...

    def execute(self, targets: Sequence[Target], command: str) -> dict[int, Answer]: ...

    def parts(self, targets: Sequence[Target], path: Sequence[int]) -> dict[int, list[Part]]:
        """Looks further into the values that the latest execute() printed."""

    def add_breakpoint(
        self, targets: Sequence[Target], number: int, location: str, condition: str
    ) -> str | None:
        """Where it is: empty while no code there is loaded, and None without a rank here."""

    def delete_breakpoints(self, targets: Sequence[Target], numbers: Sequence[int]) -> None: ...

    def begin(self, targets: Sequence[Target], action: str) -> None:
        """Gives the ranks a goal, such as the next line, in place of all earlier goals."""

    def advance(self, targets: Sequence[Target], seconds: float) -> dict[int, Halt]:
        """Runs the ranks towards their goals for a while, and says where each now is."""

    def close(self) -> None: ...
