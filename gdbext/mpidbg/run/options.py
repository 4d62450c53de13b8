"""What the user asked of `mpidbg run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.suppressions import Suppressions
from ..output import Reports
from ..report.suppression_file import bundled_suppressions
from ..snapshot.control_block import SitePattern

STALL_SECONDS = 30.0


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
