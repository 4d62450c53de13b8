"""What the user asked of `mpidbg run`, and what comes of one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model import Job
from ..model.suppressions import Suppressions
from ..output import Reports
from ..report.suppression_file import bundled_suppressions
from ..snapshot.control_block import SitePattern

STALL_SECONDS = 30.0
TRACE_LIMIT = 1 << 30  # bytes for each rank


class StopAt(NamedTuple):
    rank: int
    call: int  # its number in the rank's trace


@dataclass(frozen=True)
class Steering:
    """Folders are absolute."""

    trace: str | None = None
    trace_limit: int = TRACE_LIMIT
    replay: str | None = None
    stop_at: StopAt | None = None
    seed: int | None = None  # to shuffle with
    choices: str | None = None  # that guide the shuffling
    sync_collectives: bool = False


@dataclass
class RunOptions:
    command: Sequence[str]
    level: str = "check"
    mpicc: str | None = None
    reports: Reports = field(default_factory=Reports)
    suppressions: Suppressions = field(default_factory=bundled_suppressions)
    timeout: float | None = None
    stall_after: float = STALL_SECONDS
    sync_sends: bool = False
    hold: bool = False
    stop_on_error: bool = False
    keep_going: bool = False
    watch_sites: Sequence[SitePattern] = ()
    watch_size: int | None = None
    report_folder: str = "."
    scripts: Sequence[str] = ()
    cores: bool = False
    redzones: bool = False
    no_aslr: bool = False
    leaks: bool = False
    nans: bool = False
    all_traps: bool = False
    uninitialized: bool = False
    held_start: bool = False  # for a debugger that is about to attach
    repeat: int | None = None
    steering: Steering = field(default_factory=Steering)
    defers_saving: bool = False  # its reports, to which a later run may add


class Outcome(NamedTuple):
    """Of one run."""

    status: int  # negative for a signal
    jobs: Sequence[Job] = ()
    was_signalled: bool = False  # by the user, who wants no more runs
    save: Callable[[], None] = lambda: None  # writes its reports, if that was put off


RunOnce = Callable[[RunOptions], Outcome]
